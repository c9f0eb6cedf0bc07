//! Commits offsets, one request at a time and in order.
//!
//! The client reports the result of a synchronous commit only, and that can block for most of a minute while there is
//! no coordinator. So it is made on a thread of its own.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::error::KafkaResult;

use super::context::{Consumer, partition_list};
use crate::delivery::Offsets;

const RETRY_AFTER: Duration = Duration::from_millis(250);

pub(super) struct Committer {
    requests: Sender<Offsets>,
    results: Receiver<KafkaResult<Offsets>>,
    busy: bool,
    not_before: Instant,
}

impl Committer {
    pub fn start(consumer: Arc<Consumer>) -> Self {
        let ((requests, queue), (report, results)) = (channel::<Offsets>(), channel());
        std::thread::spawn(move || {
            for offsets in queue {
                let list = partition_list(offsets.iter().map(|(id, offset)| (id, Offset::Offset(*offset))));
                _ = report.send(consumer.commit(&list, CommitMode::Sync).map(|()| offsets));
            }
        });
        Self { requests, results, busy: false, not_before: Instant::now() }
    }

    /// Starts a commit, unless one is under way or has just failed.
    pub fn offer(&mut self, offsets: Offsets) {
        if !offsets.is_empty() && !self.busy && Instant::now() >= self.not_before {
            self.busy = self.requests.send(offsets).is_ok();
        }
    }

    pub fn finished(&mut self) -> Option<KafkaResult<Offsets>> {
        let result = self.results.try_recv().ok()?;
        self.busy = false;
        if result.is_err() {
            self.not_before = Instant::now() + RETRY_AFTER;
        }
        Some(result)
    }
}
