//! How far each partition has been counted, delivered and committed.

use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PartitionId {
    pub topic: Arc<str>,
    pub number: i32,
}

/// For each partition, the offset of the next message.
pub type Offsets = Vec<(PartitionId, i64)>;

#[derive(Clone, Debug)]
pub struct Partition {
    pub id: PartitionId,
    pub owned: bool,
    /// Messages not yet consumed, once the broker has said where the partition ends.
    pub lag: Option<i64>,
    /// Where the broker last said that it ends, when asked apart from a fetch.
    pub surveyed_end: Option<i64>,
    /// The broker did not have the next offset, and the client started over from the oldest.
    pub was_reset: bool,
    counted: i64,
    /// What is below this is with Prometheus, or was never this replica's to count.
    delivered: i64,
    committed: Option<i64>,
}

impl Partition {
    pub fn counted(&self) -> i64 {
        self.counted
    }

    pub fn is_delivered(&self) -> bool {
        self.delivered >= self.counted
    }

    pub fn is_committed(&self) -> bool {
        self.committed >= Some(self.counted)
    }

    pub fn uncommitted(&self) -> i64 {
        (self.counted - self.committed.unwrap_or(self.delivered)).max(0)
    }

    /// Moves on to an offset, and gives how many before it retention deleted unread. Other gaps, which
    /// compaction and transactions leave, are no loss.
    #[inline]
    pub fn reach(&mut self, offset: i64) -> u64 {
        if offset < self.counted {
            // The log is shorter than it was: the topic was made anew, or truncated.
            (self.delivered, self.committed) = (self.delivered.min(offset), None);
        }
        let gap = offset - std::mem::replace(&mut self.counted, offset);
        if std::mem::take(&mut self.was_reset) { gap.max(0) as u64 } else { 0 }
    }

    #[inline]
    pub fn count_one(&mut self) {
        self.counted += 1;
    }
}

/// A partition is remembered after it is revoked, so that one which comes back is not counted twice.
#[derive(Default)]
pub struct Progress {
    partitions: Vec<Partition>,
    last_used: usize,
}

impl Progress {
    /// Takes a partition whose group has `committed`, or else starts at `start`. Gives the offset to read from.
    pub fn assign(&mut self, id: PartitionId, committed: Option<i64>, start: i64) -> i64 {
        let earlier = self.partitions.iter().position(|known| known.id == id).map(|at| self.partitions.swap_remove(at));
        // If the group's offset has gone back, the topic was made anew or someone wants it read again.
        let earlier = earlier.filter(|earlier| earlier.committed <= committed);
        let (counted, delivered) = match (earlier, committed) {
            (Some(earlier), _) => {
                (earlier.counted.max(committed.unwrap_or(0)), earlier.delivered.max(committed.unwrap_or(0)))
            }
            (None, committed) => (committed.unwrap_or(start), committed.unwrap_or(start)),
        };
        self.partitions.push(Partition {
            id,
            owned: true,
            lag: None,
            surveyed_end: None,
            was_reset: false,
            counted,
            delivered,
            committed,
        });
        counted
    }

    pub fn revoke(&mut self, revoked: &[PartitionId]) {
        self.partitions.iter_mut().filter(|known| revoked.contains(&known.id)).for_each(|known| known.owned = false);
    }

    pub fn owned(&self) -> impl Iterator<Item = &Partition> {
        self.partitions.iter().filter(|partition| partition.owned)
    }

    pub fn owned_mut(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.partitions.iter_mut().filter(|partition| partition.owned)
    }

    /// None if it is not owned.
    #[inline]
    pub fn partition(&mut self, topic: &str, number: i32) -> Option<&mut Partition> {
        let is_it = |partition: &Partition| partition.id.number == number && *partition.id.topic == *topic;
        if !self.partitions.get(self.last_used).is_some_and(is_it) {
            self.last_used = self.partitions.iter().position(is_it)?;
        }
        Some(&mut self.partitions[self.last_used]).filter(|partition| partition.owned)
    }

    /// The offsets behind the counts, to be read together with them.
    pub fn counted(&self) -> Offsets {
        self.partitions.iter().map(|partition| (partition.id.clone(), partition.counted)).collect()
    }

    pub fn deliver(&mut self, offsets: &Offsets) {
        self.update(offsets, |partition, offset| partition.delivered = partition.delivered.max(offset));
    }

    /// What may be committed and is not yet. A new group's start is among it, so that a restart does not move it.
    pub fn due(&self) -> Offsets {
        let due = self.owned().filter(|partition| partition.committed < Some(partition.delivered));
        due.map(|partition| (partition.id.clone(), partition.delivered)).collect()
    }

    pub fn commit(&mut self, offsets: &Offsets) {
        self.update(offsets, |partition, offset| partition.committed = partition.committed.max(Some(offset)));
    }

    /// An offset past what is counted is from before the log was made anew.
    fn update(&mut self, offsets: &Offsets, change: impl Fn(&mut Partition, i64)) {
        let offsets: foldhash::HashMap<&PartitionId, i64> = offsets.iter().map(|(id, offset)| (id, *offset)).collect();
        for partition in &mut self.partitions {
            if let Some(offset) = offsets.get(&partition.id).filter(|offset| **offset <= partition.counted) {
                change(partition, *offset);
            }
        }
    }
}
