//! What the consuming thread and the HTTP side share. A lock is held only to count one message or to copy numbers.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use crate::config::Settings;
use crate::delivery::{Client, Offsets, Progress, Receipt, Scrapes};
use crate::pipeline::Pipeline;
use crate::report::{Health, History};
use crate::tally::{Detail, Snapshot, Values};

/// The counts and what lies behind them, which change together.
pub struct Counting {
    pub pipeline: Pipeline,
    pub progress: Progress,
    /// How many rows have been handed to the review topic.
    pub review_rows: u64,
}

impl Counting {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            offsets: self.progress.counted(),
            review_rows: self.review_rows,
            sequence: self.pipeline.tally.sequence(),
        }
    }
}

/// What is done once the counts of one moment have been delivered.
#[derive(Clone, Default)]
pub struct Checkpoint {
    pub offsets: Offsets,
    pub review_rows: u64,
    pub sequence: u64,
}

pub type Moment = (Values, Checkpoint);

pub struct State {
    pub settings: Settings,
    pub counting: Mutex<Counting>,
    pub scrapes: Mutex<Scrapes<Moment>>,
    pub history: Mutex<History>,
    pub health: Mutex<Health>,
    pub stopping: AtomicBool,
    started: Instant,
}

impl State {
    pub fn new(settings: Settings, pipeline: Pipeline) -> Self {
        let now = unix_now();
        Self {
            counting: Mutex::new(Counting { pipeline, progress: Progress::default(), review_rows: 0 }),
            scrapes: Mutex::default(),
            history: Mutex::new(History::new(settings.recent_window)),
            health: Mutex::new(Health { last_poll: now, last_commit: now, ..Health::default() }),
            stopping: AtomicBool::new(false),
            started: Instant::now(),
            settings,
        }
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn snapshot(&self, detail: Detail) -> Snapshot {
        self.counting.lock().pipeline.tally.snapshot(detail)
    }

    /// What a Prometheus server is to be served.
    pub fn begin_scrape(&self, client: Client) -> (Snapshot, Receipt<Moment>) {
        // Taken first, so that snapshots enter in the order in which they were read.
        let mut scrapes = self.scrapes.lock();
        let (mut snapshot, checkpoint) = {
            let mut counting = self.counting.lock();
            (counting.pipeline.tally.snapshot(Detail::Quantiles), counting.checkpoint())
        };
        let receipt = scrapes.begin(client, self.uptime(), snapshot.births, (snapshot.values(), checkpoint));
        drop(scrapes);
        snapshot.rewind(&receipt.snapshot().0);
        (snapshot, receipt)
    }

    pub fn health(&self) -> Health {
        let last_scrape = self.scrapes.lock().last_scrape();
        let owned = self.counting.lock().progress.owned().cloned().collect();
        let last_scrape = last_scrape.map(|time| unix_now() - self.uptime().saturating_sub(time).as_secs_f64());
        Health { last_scrape, owned, ..self.health.lock().clone() }
    }
}

pub fn unix_now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
