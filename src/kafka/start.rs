//! Where newly assigned partitions start: at the group's offsets, or else as `from` says.

use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::context::{Consumer, partition_list};
use crate::delivery::PartitionId;

pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

/// For each partition, what the group has committed and where to start without that. `from_ms` is None for the oldest.
pub(super) fn look_up(
    consumer: &Consumer,
    assigned: &[PartitionId],
    from_ms: Option<i64>,
) -> KafkaResult<Vec<(Option<i64>, i64)>> {
    let all: Vec<&PartitionId> = assigned.iter().collect();
    let committed = ask(&all, Offset::Invalid, |list| consumer.committed_offsets(list, TIMEOUT))?;
    let new: Vec<&PartitionId> =
        all.iter().zip(&committed).filter(|(_, offset)| offset.is_none()).map(|(id, _)| *id).collect();
    let at_time = |time| at_time(consumer, &new, time);
    // The end is asked for first: what is produced between the two questions is then not skipped.
    let otherwise = at_time(if from_ms.is_some() { Offset::End } else { Offset::Beginning })?;
    let timed = from_ms.map_or_else(|| Ok(otherwise.clone()), |ms| at_time(Offset::Offset(ms.max(0))))?;
    let mut starts = timed.into_iter().zip(otherwise).map(|(timed, otherwise)| timed.or(otherwise));
    let unknown = KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable);
    let with_start = |committed: Option<i64>| Some((committed, committed.or_else(|| starts.next().flatten())?));
    committed.into_iter().map(with_start).collect::<Option<_>>().ok_or(unknown)
}

pub(super) fn at_time(consumer: &Consumer, partitions: &[&PartitionId], time: Offset) -> KafkaResult<Vec<Option<i64>>> {
    ask(partitions, time, |list| consumer.offsets_for_times(list, TIMEOUT))
}

fn ask(
    partitions: &[&PartitionId],
    question: Offset,
    request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> KafkaResult<Vec<Option<i64>>> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let answers = request(partition_list(partitions.iter().map(|id| (*id, question))))?;
    let answer = |id: &&PartitionId| {
        let Some(answer) = answers.find_partition(&id.topic, id.number) else { return Ok(None) };
        answer.error()?;
        Ok(if let Offset::Offset(offset) = answer.offset() { Some(offset) } else { None })
    };
    partitions.iter().map(answer).collect()
}
