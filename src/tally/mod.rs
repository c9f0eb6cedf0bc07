//! Verdicts into counts by cohort, within limits.

mod budget;
mod cohort;
mod counts;
mod metric;
mod notes;
mod recent;
mod snapshot;

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use strum::IntoEnumIterator;

use crate::config::Limits;
use crate::event::{Event, Rejection};
use crate::json::same_text;
use crate::judge::{Basis, Verdict};
use crate::schema::{Catalog, Discovery, Fields, OVERFLOW, Plan};

use budget::{Account, Budget, COHORT_SERIES, Limit};
use cohort::{Cohort, Known, Occasion};
use counts::Counts;

pub use counts::Series;
pub use metric::{Buckets, Metric};
pub use notes::{EVENTS_TO_RECUR, Example, Notes, Origin};
pub use recent::Recent;
pub use snapshot::{Labels, Sheet, Snapshot, Values};

/// Past the limit of unknown schemas, one that keeps coming still gets a place: a flood of one-off names is not it.
const EVENTS_FOR_A_PLACE: u32 = 100;
const WAITING_NAMES: usize = 50_000;
/// Overflow cohorts keep this many environments apart, so that staging's flood does not show as production's.
const OVERFLOW_ENVIRONMENTS: usize = 8;

#[derive(Clone, Copy)]
pub struct CohortId(usize);

/// What a snapshot holds besides the counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Counts,
    Quantiles,
    Notes,
}

pub struct Tally {
    limits: Limits,
    catalog: Catalog,
    cohorts: Vec<Cohort>,
    by_labels: HashTable<usize>,
    /// Account numbers, by schema and version.
    versions: HashMap<Box<str>, HashMap<Box<str>, usize>>,
    unknown_versions: usize,
    waiting_names: HashMap<u64, u32>,
    hasher: RandomState,
    budget: Budget,
    daemon: Counts,
    rejections: Notes,
    processed: u64,
    sequence: u64,
    cohorts_made: u64,
    series_expired: u64,
    last_event_ms: i64,
    now: Duration,
    slides: u128,
}

impl Tally {
    pub fn new(limits: Limits, catalog: Catalog) -> Self {
        let mut daemon = Counts::default();
        Rejection::iter().for_each(|rejection| _ = daemon.place(Metric::Messages, &[rejection.into()]));
        Self {
            limits,
            catalog,
            cohorts: Vec::new(),
            by_labels: HashTable::new(),
            versions: HashMap::default(),
            unknown_versions: 0,
            waiting_names: HashMap::default(),
            hasher: RandomState::default(),
            budget: Budget::new(limits.series),
            daemon,
            rejections: Notes::default(),
            processed: 0,
            sequence: 0,
            cohorts_made: 0,
            series_expired: 0,
            last_event_ms: 0,
            now: Duration::ZERO,
            slides: 0,
        }
    }

    /// The cohort that counts events with these labels: their own, or past a limit an overflow one.
    #[inline]
    pub fn cohort(&mut self, labels: [&str; 6]) -> CohortId {
        CohortId(self.find(labels).unwrap_or_else(|| self.admit(labels)))
    }

    #[inline]
    fn find(&self, labels: [&str; 6]) -> Option<usize> {
        let is_it =
            |index: &usize| self.cohorts[*index].labels.iter().zip(labels).all(|(own, label)| same_text(own, label));
        self.by_labels.find(self.hasher.hash_one(labels), is_it).copied()
    }

    #[cold]
    fn admit(&mut self, mut labels: [&str; 6]) -> usize {
        for label in labels.iter_mut().filter(|label| label.len() > self.limits.label_bytes) {
            *label = OVERFLOW;
            self.budget.overflow(Limit::LabelBytes, 1);
        }
        if !self.has_place(labels[0], labels[1]) {
            self.budget.overflow(Limit::UnknownSchemas, 1);
            // A rollout that ran ahead of its file is still told by its schema's name.
            if !self.catalog.has_schema(labels[0]) {
                labels[0] = OVERFLOW;
            }
            labels[1] = OVERFLOW;
        }
        if let Some(index) = self.find(labels) {
            return index;
        }
        let account = self.account(labels[0], labels[1]);
        let cohorts = self.budget.accounts[account].cohorts;
        let too_many = cohorts >= self.limits.cohorts_per_version;
        if too_many || (cohorts > 0 && self.budget.room(account) < COHORT_SERIES) {
            self.budget.overflow(if too_many { Limit::CohortsPerVersion } else { Limit::Series }, 1);
            labels = [labels[0], labels[1], OVERFLOW, OVERFLOW, labels[4], OVERFLOW];
            if self.find(labels).is_none() {
                let environments = &mut self.budget.accounts[account].overflow_environments;
                *environments += 1;
                if *environments > OVERFLOW_ENVIRONMENTS {
                    labels[4] = OVERFLOW;
                }
            }
        }
        self.find(labels).unwrap_or_else(|| {
            self.cohorts_made += 1;
            self.enter(Cohort::new(self.cohorts_made, labels, Known::new(self.catalog.plan(labels[0], labels[1]))))
        })
    }

    fn has_place(&mut self, schema: &str, version: &str) -> bool {
        let limit = self.limits.unknown_schemas;
        if self.unknown_versions < limit
            || self.catalog.plan(schema, version).is_some()
            || self.versions.get(schema).is_some_and(|versions| versions.contains_key(version))
        {
            return true;
        }
        if self.waiting_names.len() >= WAITING_NAMES {
            self.waiting_names.retain(|_, events| std::mem::replace(events, *events - 1) > 1);
        }
        let events = self.waiting_names.entry(self.hasher.hash_one((schema, version))).or_default();
        *events = EVENTS_FOR_A_PLACE.min(*events + 1);
        *events == EVENTS_FOR_A_PLACE && self.unknown_versions < 2 * limit
    }

    fn account(&mut self, schema: &str, version: &str) -> usize {
        if let Some(account) = self.versions.get(schema).and_then(|versions| versions.get(version)) {
            return *account;
        }
        let has_file = self.catalog.plan(schema, version).is_some();
        self.unknown_versions += usize::from(!has_file);
        self.versions.entry(schema.into()).or_default().insert(version.into(), self.budget.accounts.len());
        self.budget.accounts.push(Account::new(has_file));
        self.budget.accounts.len() - 1
    }

    fn enter(&mut self, mut cohort: Cohort) -> usize {
        let account = self.account(&cohort.labels[0], &cohort.labels[1]);
        cohort.counters.account = account;
        self.budget.accounts[account].cohorts += 1;
        self.budget.charge(account, 0, cohort.charge());
        self.cohorts.push(cohort);
        let hash = |index: &usize| self.hasher.hash_one(self.cohorts[*index].labels.each_ref().map(|label| &**label));
        let index = self.cohorts.len() - 1;
        self.by_labels.insert_unique(hash(&index), index, hash);
        index
    }

    /// Draws up the index and the accounts again, after cohorts have gone or changed their plans.
    fn rebuild(&mut self) {
        self.by_labels.clear();
        self.versions.clear();
        self.budget.clear();
        self.unknown_versions = 0;
        std::mem::take(&mut self.cohorts).into_iter().for_each(|cohort| _ = self.enter(cohort));
    }

    #[inline]
    pub fn basis(&mut self, cohort: CohortId) -> Basis<'_> {
        self.cohorts[cohort.0].basis(&mut self.budget, self.limits.discovered_fields)
    }

    pub fn fields(&self, cohort: CohortId) -> (&Fields, Option<&Plan>) {
        let known = &self.cohorts[cohort.0].known;
        (known.fields(), if let Known::Schema(plan) = known { Some(plan) } else { None })
    }

    /// The cohort's sheet id and its numbers.
    pub fn values(&self, cohort: CohortId) -> (u64, &[u64]) {
        (self.cohorts[cohort.0].id, &self.cohorts[cohort.0].counters.shown.values)
    }

    #[inline]
    pub fn record(
        &mut self,
        cohort: CohortId,
        event: &Event<'_>,
        verdict: &Verdict,
        origin: Option<Origin<'_>>,
        time_ms: Option<i64>,
    ) {
        self.processed += 1;
        self.sequence += 1;
        self.last_event_ms = self.last_event_ms.max(time_ms.unwrap_or(0));
        let occasion = Occasion { now: self.now, sequence: self.sequence, origin };
        self.cohorts[cohort.0].record(event, verdict, occasion, &mut self.budget);
    }

    pub fn reject(&mut self, rejection: Rejection, origin: Option<Origin<'_>>) {
        self.sequence += 1;
        let at = self.daemon.add(Metric::Messages, &[rejection.into()], 1);
        if let Some(origin) = origin {
            self.rejections.add_example(at, &Example::new(self.sequence, "", origin));
        }
    }

    /// How many messages it has been given.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// One of the daemon's own counters. Adding 0 makes it known.
    pub fn count(&mut self, metric: Metric, labels: &[&str], count: u64) {
        self.daemon.add(metric, labels, count);
    }

    pub fn replace_catalog(&mut self, catalog: Catalog) {
        self.catalog = catalog;
        for cohort in &mut self.cohorts {
            cohort.replan(self.catalog.plan(&cohort.labels[0], &cohort.labels[1]));
        }
        self.rebuild();
    }

    /// At the end of a file, names the discovered fields that had too few events to recur. After a flood, their counts
    /// go to the overflow instead.
    pub fn settle_candidates(&mut self) {
        let is_flooded = self.budget.overflows.iter().any(|count| *count > 0);
        let decide = if is_flooded { Discovery::drop_candidates } else { Discovery::admit_all };
        self.cohorts.iter_mut().for_each(|cohort| cohort.settle_candidates(decide, &mut self.budget));
    }

    /// Moves the clock, slides the windows, and drops idle cohorts whose counts are within the first `delivered` messages.
    pub fn tick(&mut self, now: Duration, window: Duration, delivered: u64) {
        self.now = now;
        let slides = now.as_millis() * u128::from(recent::SLICES) / window.as_millis();
        for _ in 0..(slides - std::mem::replace(&mut self.slides, slides)).min(recent::SLICES.into()) {
            self.cohorts.iter_mut().for_each(|cohort| cohort.recent.slide());
        }
        let idle = self.limits.idle_expiry;
        let expired =
            |cohort: &mut Cohort| now.saturating_sub(cohort.last_seen) > idle && cohort.last_sequence <= delivered;
        let series: usize = self.cohorts.extract_if(.., expired).map(|cohort| cohort.counters.shown.series.len()).sum();
        if series > 0 {
            self.series_expired += series as u64;
            self.rebuild();
        }
    }

    pub fn snapshot(&mut self, detail: Detail) -> Snapshot {
        let overflows =
            Limit::iter().map(|limit| (Metric::LimitOverflows, limit.into(), self.budget.overflows[limit as usize]));
        for (metric, label, total) in overflows.chain([(Metric::Messages, "processed", self.processed)]) {
            let at = self.daemon.place(metric, &[label]);
            self.daemon.values[at as usize] = total;
        }
        let sheet = |id, labels, counts: &Counts, recent: Option<&Recent>, notes: &Notes| Sheet {
            id,
            labels,
            series: Arc::clone(&counts.series),
            values: counts.values.clone(),
            recent: recent.filter(|_| detail >= Detail::Quantiles).cloned().unwrap_or_default(),
            notes: if detail >= Detail::Notes { notes.clone() } else { Notes::default() },
        };
        let cohorts = self.cohorts.iter().map(|cohort| {
            let counters = &cohort.counters;
            sheet(cohort.id, Some(Arc::clone(&cohort.labels)), &counters.shown, Some(&cohort.recent), &counters.notes)
        });
        let sheets: Vec<Sheet> =
            [sheet(0, None, &self.daemon, None, &self.rejections)].into_iter().chain(cohorts).collect();
        Snapshot {
            births: self.series_expired + sheets.iter().map(|sheet| sheet.series.len() as u64).sum::<u64>(),
            sheets,
            schemas_loaded: self.catalog.iter().count(),
            last_event_ms: self.last_event_ms,
        }
    }
}
