//! librdkafka's callbacks. They only leave notices, which the consuming loop acts on between messages.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use serde::Deserialize;

use super::trouble::Reporter;
use crate::delivery::PartitionId;

pub(super) type Consumer = BaseConsumer<Context>;

pub(super) enum Notice {
    /// The group waits until the loop has answered these two.
    Assigned(Vec<PartitionId>),
    Revoked(Vec<PartitionId>),
    /// The log line, which names the partition.
    OffsetReset(String),
    Statistics(Statistics),
}

#[derive(Deserialize)]
pub(super) struct Statistics {
    brokers: HashMap<String, Broker>,
    topics: HashMap<String, Topic>,
    cgrp: Group,
}

#[derive(Deserialize)]
struct Group {
    state: String,
}

#[derive(Deserialize)]
struct Broker {
    state: String,
}

#[derive(Deserialize)]
struct Topic {
    partitions: HashMap<i32, Watermarks>,
}

/// Each is negative until it is known.
#[derive(Deserialize)]
pub(super) struct Watermarks {
    pub lo_offset: i64,
    pub hi_offset: i64,
    /// Unlike the count, it moves past transaction markers.
    pub app_offset: i64,
}

impl Statistics {
    pub fn is_connected(&self) -> bool {
        self.brokers.values().any(|broker| broker.state == "UP")
    }

    pub fn has_coordinator(&self) -> bool {
        self.cgrp.state == "up"
    }

    pub fn watermarks(&self, id: &PartitionId) -> Option<&Watermarks> {
        self.topics.get(&*id.topic)?.partitions.get(&id.number)
    }
}

pub(super) struct Context {
    pub reporter: Reporter,
    notices: Mutex<Vec<Notice>>,
    has_notices: AtomicBool,
}

impl Context {
    pub fn new(reporter: Reporter) -> Self {
        Self { reporter, notices: Mutex::default(), has_notices: AtomicBool::new(false) }
    }

    fn leave(&self, notice: Notice) {
        self.notices.lock().push(notice);
        self.has_notices.store(true, Ordering::Relaxed);
    }

    #[inline]
    pub fn has_notices(&self) -> bool {
        self.has_notices.load(Ordering::Relaxed)
    }

    pub fn take_notices(&self) -> Vec<Notice> {
        self.has_notices.store(false, Ordering::Relaxed);
        std::mem::take(&mut self.notices.lock())
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.reporter.token()
    }

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "OFFSET" && matches!(level, RDKafkaLogLevel::Warning) && message.contains("offset reset") {
            self.leave(Notice::OffsetReset(message.into()));
        }
        self.reporter.log(level, facility, message);
    }

    fn stats_raw(&self, statistics: &[u8]) {
        match serde_json::from_slice(statistics) {
            Ok(statistics) => self.leave(Notice::Statistics(statistics)),
            Err(error) => self.reporter.warn("statistics", &format!("cannot read the client's statistics: {error}")),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.reporter.error(&error, reason);
    }
}

impl ConsumerContext for Context {
    fn rebalance(&self, _: &Consumer, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let elements = partitions.elements();
        let ids =
            elements.iter().map(|one| PartitionId { topic: one.topic().into(), number: one.partition() }).collect();
        let assigned = kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        self.leave(if assigned { Notice::Assigned(ids) } else { Notice::Revoked(ids) });
    }
}

pub(super) fn partition_list<'a>(
    partitions: impl IntoIterator<Item = (&'a PartitionId, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (id, offset) in partitions {
        list.add_partition(&id.topic, id.number).set_offset(offset).expect("an offset that is not negative");
    }
    list
}
