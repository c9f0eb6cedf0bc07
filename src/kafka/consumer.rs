//! The consuming loop: counts messages, and between them answers the group, commits, and keeps the clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use rdkafka::consumer::{Consumer as _, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message as _, Offset};
use strum::IntoEnumIterator;
use tracing::{info, warn};

use super::client::{broker_assigns, consumer_config, create};
use super::committer::Committer;
use super::context::{Consumer, Context, Notice, Statistics, partition_list};
use super::review::Review;
use super::trouble::{Reporter, Trouble};
use super::{start, survey};
use crate::config::{CommitWhen, Start};
use crate::delivery::{Partition, PartitionId};
use crate::judge::Decision;
use crate::logging::Throttle;
use crate::pipeline::Message;
use crate::report::ledger::Row;
use crate::state::{Checkpoint, Counting, State, unix_now};
use crate::tally::{Detail, Metric, Origin, Tally};

const TICK: Duration = Duration::from_millis(50);
const BATCH: usize = 32;
/// With `commit_when = "counted"`.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);
const LOOK_UP_AGAIN: Duration = Duration::from_millis(500);
/// After the wait for a scrape, for the commit and then for leaving the group. Together they are under 5 s.
const TIME_TO_COMMIT: Duration = Duration::from_secs(2);
const TIME_TO_CLOSE: Duration = Duration::from_millis(1500);

enum Rebalance {
    Assign(Vec<PartitionId>),
    /// With when the wait for a last scrape began.
    Revoke(Vec<PartitionId>, Duration),
}

pub struct Consuming {
    state: Arc<State>,
    consumer: Arc<Consumer>,
    committer: Committer,
    review: Option<Review>,
    rebalances: VecDeque<Rebalance>,
    /// Delivered, but for review rows that are still on their way.
    checkpoint: Option<Checkpoint>,
    next_checkpoint: Duration,
    next_look_up: Duration,
    delivered_sequence: u64,
    /// The time of the oldest message that a new group reads; None for all.
    from_ms: Option<i64>,
    paused: bool,
    stopping_since: Option<Duration>,
    closing_since: Option<Duration>,
    throttle: Throttle,
}

impl Consuming {
    pub fn open(state: &Arc<State>) -> Result<Self> {
        let settings = &state.settings;
        let review = settings.review_topic.as_deref().map(|topic| Review::open(topic, state)).transpose()?;
        let consumer: Arc<Consumer> =
            Arc::new(create(&consumer_config(settings)?, Context::new(Reporter::new(state)), settings)?);
        // Dropping a consumer can block without limit. The loop closes it, and the end of the process frees it.
        std::mem::forget(Arc::clone(&consumer));
        consumer.subscribe(&settings.topics.iter().map(String::as_str).collect::<Vec<_>>())?;

        survey::start(Arc::clone(&consumer), Arc::clone(state));

        let tally = &mut state.counting.lock().pipeline.tally;
        Trouble::iter().for_each(|trouble| tally.count(Metric::KafkaErrors, &[trouble.into()], 0));
        for metric in [Metric::CommitFailures, Metric::SkippedOffsets, Metric::ReviewRows] {
            tally.count(metric, &[], 0);
        }
        Ok(Self {
            state: Arc::clone(state),
            committer: Committer::start(Arc::clone(&consumer)),
            consumer,
            review,
            rebalances: VecDeque::new(),
            checkpoint: None,
            next_checkpoint: Duration::ZERO,
            next_look_up: Duration::ZERO,
            delivered_sequence: 0,
            from_ms: match settings.from {
                Start::Earliest => None,
                Start::Back(back) => Some(((unix_now() - back.as_secs_f64()) * 1e3) as i64),
            },
            paused: false,
            stopping_since: None,
            closing_since: None,
            throttle: Throttle::default(),
        })
    }

    /// Returns once it has been told to stop and has drained.
    pub fn run(mut self) -> Result<()> {
        let consumer = Arc::clone(&self.consumer);
        let mut next_tick = Duration::ZERO;
        loop {
            // Only the first poll waits, so that the clock is read once for each batch and not for each message.
            for wait in [TICK].into_iter().chain([Duration::ZERO; BATCH]) {
                if !self.poll(&consumer, wait)? {
                    break;
                }
            }
            let now = self.state.uptime();
            if now >= next_tick {
                next_tick = now + TICK;
                if self.tick(now) {
                    return Ok(());
                }
            }
        }
    }

    /// True if there was a message.
    #[inline]
    fn poll(&mut self, consumer: &Consumer, wait: Duration) -> Result<bool> {
        // While the review topic catches up, what is fetched can wait in the client's queue.
        if !self.paused && self.review.as_ref().is_some_and(Review::is_full) {
            std::thread::sleep(wait / 10);
            return Ok(false);
        }
        let polled = consumer.poll(wait);
        if consumer.context().has_notices() {
            consumer.context().take_notices().into_iter().for_each(|notice| self.heed(notice));
        }
        match &polled {
            Some(Ok(message)) => self.count(message),
            Some(Err(KafkaError::MessageConsumptionFatal(code))) => bail!("the Kafka client cannot go on: {code}"),
            // The context has reported any other error.
            Some(Err(_)) | None => {}
        }
        Ok(matches!(polled, Some(Ok(_))))
    }

    #[inline]
    fn count(&mut self, message: &BorrowedMessage<'_>) {
        let origin = Origin { topic: message.topic(), partition: message.partition(), offset: message.offset() };
        let mut counting = self.state.counting.lock();
        let Counting { pipeline, progress, review_rows } = &mut *counting;
        let Some(partition) = progress.partition(origin.topic, origin.partition) else { return };
        reach(partition, origin.offset, &mut pipeline.tally);
        partition.count_one();

        let headers = |name: &str| {
            let header = message.headers()?.iter().filter(|header| header.key == name).last()?;
            str::from_utf8(header.value?).ok()
        };
        let (bytes, timestamp_ms) = (message.payload().unwrap_or_default(), message.timestamp().to_millis());
        let counted =
            pipeline.process(&Message { bytes, headers: &headers, origin: Some(origin), timestamp_ms }, |judged| {
                if let Some(review) = self.review.as_ref().filter(|_| judged.verdict.decision != Decision::Accept) {
                    let row = Row::new(judged, self.state.settings.ledger_content);
                    review.send(*review_rows, row.id.map(str::to_owned), row.to_json());
                    *review_rows += 1;
                }
            });
        drop(counting);
        if let Err(rejection) = counted
            && let Some(repeats) = self.throttle.admit(rejection.into())
        {
            let (Origin { topic, partition, offset }, repeats) = (origin, (repeats > 0).then_some(repeats));
            warn!(
                topic,
                partition,
                offset,
                result = <&str>::from(rejection),
                repeats,
                "passed over a message: {rejection}"
            );
        }
    }

    fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Assigned(partitions) => self.rebalances.push_back(Rebalance::Assign(partitions)),
            Notice::Revoked(partitions) => {
                self.rebalances.push_back(Rebalance::Revoke(partitions, self.state.uptime()))
            }
            Notice::OffsetReset(line) => {
                for partition in self.state.counting.lock().progress.owned_mut() {
                    let name = format!("{} [{}]:", partition.id.topic, partition.id.number);
                    partition.was_reset |= line.starts_with(&name) || line.contains(&format!(" {name}"));
                }
            }
            Notice::Statistics(statistics) => self.read_statistics(&statistics),
        }
    }

    fn read_statistics(&self, statistics: &Statistics) {
        let mut counting = self.state.counting.lock();
        let Counting { pipeline, progress, .. } = &mut *counting;
        for partition in progress.owned_mut() {
            let Some(marks) = statistics.watermarks(&partition.id) else { continue };
            // Retention may have left no message that would show the gap.
            if partition.was_reset && marks.lo_offset > partition.counted() {
                reach(partition, marks.lo_offset, &mut pipeline.tally);
            }
            let end = partition.surveyed_end.max(Some(marks.hi_offset)).filter(|end| *end >= 0);
            partition.lag = end.map(|end| (end - partition.counted().max(marks.app_offset)).max(0));
        }
        let is_reading = progress.owned().any(|partition| partition.lag.is_some());
        drop(counting);
        let mut health = self.state.health.lock();
        health.connected = statistics.is_connected();
        // A broker that assigns says nothing to a replica for which it has no partition.
        health.joined |=
            broker_assigns(&self.state.settings) && statistics.has_coordinator() && health.kafka_error.is_none();
        if health.connected && is_reading && health.stalled_seconds == 0 {
            health.kafka_error = None;
        }
    }

    /// True when the consumer has closed.
    fn tick(&mut self, now: Duration) -> bool {
        let state = Arc::clone(&self.state);
        if self.stopping_since.is_none() && state.stopping.load(Ordering::Relaxed) {
            self.stopping_since = Some(now);
        }
        let standing = self.review.as_mut().map(Review::tend);
        let blocked = standing.as_ref().is_some_and(|standing| standing.blocked);
        self.set_paused(blocked || self.stopping_since.is_some());
        self.deliver(now, standing.as_ref().map_or(u64::MAX, |standing| standing.delivered));
        self.commit();
        while self.rebalance(now) {}

        let mut counting = state.counting.lock();
        let is_committed = counting.progress.owned().all(Partition::is_committed);
        let tally = &mut counting.pipeline.tally;
        tally.count(Metric::ReviewRows, &[], standing.map_or(0, |standing| standing.newly_acknowledged));
        tally.tick(now, state.settings.recent_window, self.delivered_sequence);
        let mut history = state.history.lock();
        if history.is_due(now) {
            history.add(now, tally.snapshot(Detail::Counts).values());
        }
        drop((history, counting));

        let mut health = state.health.lock();
        (health.last_poll, health.review_blocked) = (unix_now(), blocked);
        if is_committed {
            health.last_commit = health.last_poll;
        }
        drop(health);
        self.stop(now)
    }

    fn set_paused(&mut self, paused: bool) {
        if std::mem::replace(&mut self.paused, paused) != paused {
            self.apply_pause();
        }
    }

    fn apply_pause(&self) {
        let owned = partition_list(self.state.counting.lock().progress.owned().map(|one| (&one.id, Offset::Invalid)));
        self.report(
            "pause or resume",
            if self.paused { self.consumer.pause(&owned) } else { self.consumer.resume(&owned) },
        );
    }

    fn report<T>(&self, action: &str, result: KafkaResult<T>) -> Option<T> {
        let reporter = &self.consumer.context().reporter;
        result.inspect_err(|error| reporter.warn(action, &format!("cannot {action}: {error}"))).ok()
    }

    /// Marks as delivered the offsets whose counts have been scraped and whose review rows are acknowledged.
    fn deliver(&mut self, now: Duration, rows_delivered: u64) {
        let is_draining = self.stopping_since.is_some() || !self.rebalances.is_empty();
        if self.checkpoint.is_none() {
            self.checkpoint = match self.state.settings.commit_when {
                CommitWhen::Scraped => Some(self.state.scrapes.lock().scraped().1.clone()),
                CommitWhen::Counted if now >= self.next_checkpoint || is_draining => {
                    self.next_checkpoint = now + COMMIT_INTERVAL;
                    Some(self.state.counting.lock().checkpoint())
                }
                CommitWhen::Counted => None,
            };
        }
        if let Some(checkpoint) = self.checkpoint.take_if(|checkpoint| checkpoint.review_rows <= rows_delivered) {
            self.delivered_sequence = checkpoint.sequence;
            self.state.counting.lock().progress.deliver(&checkpoint.offsets);
        }
    }

    fn commit(&mut self) {
        match self.committer.finished().map(|result| self.report("commit offsets yet", result)) {
            Some(Some(offsets)) => {
                self.state.counting.lock().progress.commit(&offsets);
                self.state.health.lock().last_commit = unix_now();
            }
            Some(None) => self.state.counting.lock().pipeline.tally.count(Metric::CommitFailures, &[], 1),
            None => {}
        }
        // A lost assignment may already be another replica's.
        if self.closing_since.is_none() && !self.consumer.assignment_lost() {
            self.committer.offer(self.state.counting.lock().progress.due());
        }
    }

    /// Whether some partitions may be let go: their counts are scraped and committed, or the wait is over.
    fn has_drained(&self, chosen: &dyn Fn(&PartitionId) -> bool, since: Duration, now: Duration) -> bool {
        let settings = &self.state.settings;
        let scrapes = self.state.scrapes.lock();
        let patience = match settings.commit_when {
            // What nobody has scraped ends with the process, and is read again by the next.
            CommitWhen::Scraped if self.stopping_since.is_some() && scrapes.last_scrape().is_none() => since,
            CommitWhen::Scraped => scrapes.patience(since).clamp(since, since + settings.drain_timeout),
            CommitWhen::Counted => since + settings.drain_timeout.min(TIME_TO_COMMIT),
        };
        drop(scrapes);
        let counting = self.state.counting.lock();
        let waiting: Vec<&Partition> =
            counting.progress.owned().filter(|one| chosen(&one.id) && !one.is_committed()).collect();
        let is_over = now >= patience + TIME_TO_COMMIT || (now >= patience && counting.progress.due().is_empty());
        if is_over && !waiting.is_empty() {
            let messages: i64 = waiting.iter().map(|partition| partition.uncommitted()).sum();
            let why = if waiting.iter().all(|partition| partition.is_delivered()) { "committed" } else { "scraped" };
            warn!(messages, "some counts were not {why} in time; their messages will be read again");
        }
        is_over || waiting.is_empty()
    }

    /// Answers the oldest rebalance if it can. True if it did.
    fn rebalance(&mut self, now: Duration) -> bool {
        let cooperative = || matches!(self.consumer.rebalance_protocol(), RebalanceProtocol::Cooperative);
        match self.rebalances.front() {
            None => return false,
            Some(Rebalance::Assign(_)) if now < self.next_look_up => return false,
            Some(Rebalance::Assign(partitions)) => {
                // A consumer that is stopping has to accept the partitions, but reads none of them.
                let wanted = if self.stopping_since.is_some() { &[][..] } else { partitions };
                let starts = match start::look_up(&self.consumer, wanted, self.from_ms) {
                    Ok(starts) => starts,
                    Err(error) => {
                        self.consumer.context().reporter.error(&error, &format!("cannot find where to start: {error}"));
                        self.next_look_up = now + LOOK_UP_AGAIN;
                        return false;
                    }
                };
                let mut counting = self.state.counting.lock();
                let mut starts = starts.into_iter();
                let list = partition_list(partitions.iter().map(|id| {
                    let offset =
                        starts.next().map(|(committed, start)| counting.progress.assign(id.clone(), committed, start));
                    (id, offset.map_or(Offset::End, Offset::Offset))
                }));
                drop(counting);
                let assigned =
                    if cooperative() { self.consumer.incremental_assign(&list) } else { self.consumer.assign(&list) };
                self.report("take partitions", assigned);
                self.apply_pause();
                let mut health = self.state.health.lock();
                (health.joined, health.connected) = (true, true);
                info!(partitions = partitions.len(), "assigned");
            }
            Some(Rebalance::Revoke(partitions, since)) => {
                let at_once = self.closing_since.is_some() || self.consumer.assignment_lost();
                if !at_once && !self.has_drained(&|id| partitions.contains(id), *since, now) {
                    return false;
                }
                self.state.counting.lock().progress.revoke(partitions);
                let list = partition_list(partitions.iter().map(|id| (id, Offset::Invalid)));
                let revoked =
                    if cooperative() { self.consumer.incremental_unassign(&list) } else { self.consumer.unassign() };
                self.report("give up partitions", revoked);
                info!(partitions = partitions.len(), "revoked");
            }
        }
        self.rebalances.pop_front().is_some()
    }

    fn stop(&mut self, now: Duration) -> bool {
        if let Some(since) = self.closing_since {
            return self.consumer.closed() || now >= since + TIME_TO_CLOSE;
        }
        if self.stopping_since.is_some_and(|since| self.has_drained(&|_| true, since, now)) {
            self.closing_since = Some(now);
            self.report("leave the group", self.consumer.close_queue());
        }
        false
    }
}

#[inline]
fn reach(partition: &mut Partition, offset: i64, tally: &mut Tally) {
    let skipped = partition.reach(offset);
    if skipped > 0 {
        tally.count(Metric::SkippedOffsets, &[], skipped);
        let (topic, partition) = (&*partition.id.topic, partition.id.number);
        warn!(topic, partition, skipped, "retention deleted messages before they were read; going on from the oldest");
    }
}
