//! The one path from bytes to tally, which `run`, `demo`, `scan` and `test` share.

use anyhow::Result;

use crate::config::Settings;
use crate::event::{Event, Headers, Mapping, Reader, Rejection};
use crate::judge::{Judge, Verdict};
use crate::schema::Catalog;
use crate::tally::{CohortId, Origin, Tally};

pub struct Message<'a> {
    pub bytes: &'a [u8],
    pub headers: Headers<'a>,
    pub origin: Option<Origin<'a>>,
    /// Kafka's own.
    pub timestamp_ms: Option<i64>,
}

impl<'a> Message<'a> {
    /// One that does not come from Kafka.
    pub fn bare(bytes: &'a [u8]) -> Self {
        Self { bytes, headers: &|_| None, origin: None, timestamp_ms: None }
    }
}

/// An event that has just been counted.
pub struct Judged<'a> {
    pub event: &'a Event<'a>,
    pub verdict: &'a Verdict,
    pub origin: Option<Origin<'a>>,
    pub cohort: CohortId,
    pub tally: &'a Tally,
}

pub struct Pipeline {
    reader: Reader,
    judge: Judge,
    pub tally: Tally,
}

impl Pipeline {
    pub fn new(settings: &Settings, catalog: Catalog) -> Result<Self> {
        let reader =
            Reader::new(Mapping::new(&settings.mapping)?, settings.environment.clone(), settings.limits.message_bytes);
        Ok(Self { reader, judge: Judge::default(), tally: Tally::new(settings.limits, catalog) })
    }

    /// Counts the message, as an event or as a rejection.
    pub fn process<T>(&mut self, message: &Message<'_>, then: impl FnOnce(&Judged<'_>) -> T) -> Result<T, Rejection> {
        let Self { reader, judge, tally } = self;
        let origin = message.origin;
        let counted = reader.read(message.bytes, message.headers, |event| {
            let cohort = tally.cohort(event.labels());
            let verdict = judge.judge(event, &mut tally.basis(cohort));
            // One event dated in the future must not stay the newest for good.
            let time_ms = event.timestamp_ms.into_iter().chain(message.timestamp_ms).min();
            tally.record(cohort, event, verdict, origin, time_ms);
            then(&Judged { event, verdict, origin, cohort, tally })
        });
        counted.inspect_err(|rejection| tally.reject(*rejection, origin))
    }
}
