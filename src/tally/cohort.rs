//! One cohort: a verdict into its counters.

use std::sync::Arc;
use std::time::Duration;

use strum::{EnumCount, IntoEnumIterator};

use super::budget::{Budget, COHORT_SERIES, Limit};
use super::counts::{Counts, Shortcuts};
use super::metric::{Metric, RATIO_PARTS};
use super::notes::{Example, Notes, Origin};
use super::recent::Recent;
use super::snapshot::Labels;
use crate::event::Event;
use crate::judge::{Basis, CheckResult, Decision, Facts, Outcome, Verdict};
use crate::schema::{Check, Discovery, FieldId, Fields, OVERFLOW, Plan, SlotKind, State};

/// What a discovered field is charged while its counts are held back.
const DISCOVERED_FIELD_SERIES: usize = 3;

/// Numbers for the shortcuts of the series that nearly every event moves.
const OUTCOMES: u32 = 0;
const FACTS: u32 = OUTCOMES + Outcome::COUNT as u32;
const DECISIONS: u32 = FACTS + Facts::COUNT as u32;
const TOKENS: u32 = DECISIONS + Decision::COUNT as u32;
const RATIO: u32 = TOKENS + 1;
const LATENCY: u32 = RATIO + 1;

pub(super) enum Known {
    Schema(Arc<Plan>),
    Discovered(Box<Discovery>),
}

impl Known {
    pub fn new(plan: Option<&Arc<Plan>>) -> Self {
        plan.map_or_else(|| Self::Discovered(Box::default()), |plan| Self::Schema(Arc::clone(plan)))
    }

    pub fn fields(&self) -> &Fields {
        match self {
            Self::Schema(plan) => &plan.fields,
            Self::Discovered(discovery) => &discovery.fields,
        }
    }

    fn may_label(&self, field: FieldId) -> bool {
        match self {
            Self::Schema(_) => true,
            Self::Discovered(discovery) => discovery.is_admitted(field),
        }
    }
}

/// When and where an event was met.
#[derive(Clone, Copy)]
pub(super) struct Occasion<'a> {
    pub now: Duration,
    pub sequence: u64,
    pub origin: Option<Origin<'a>>,
}

pub(super) struct Cohort {
    pub id: u64,
    pub labels: Arc<Labels>,
    pub known: Known,
    pub counters: Counters,
    pub recent: Recent,
    pub last_seen: Duration,
    pub last_sequence: u64,
}

#[derive(Default)]
pub(super) struct Counters {
    pub account: usize,
    pub shown: Counts,
    pub notes: Notes,
    /// The counts of discovered fields that may not be labels yet.
    held: Counts,
    common: Shortcuts,
    field_series: usize,
    discovered: usize,
}

impl Cohort {
    pub fn new(id: u64, labels: [&str; 6], known: Known) -> Self {
        let (labels, counters) = (Arc::new(labels.map(Into::into)), Counters::default());
        Self { id, labels, known, counters, recent: Recent::default(), last_seen: Duration::MAX, last_sequence: 0 }
    }

    /// What it costs of the series limit.
    pub fn charge(&self) -> usize {
        COHORT_SERIES + self.counters.field_series + self.counters.discovered * DISCOVERED_FIELD_SERIES
    }

    /// Series are kept by name, so counts stay with their fields however the slots move.
    pub fn replan(&mut self, plan: Option<&Arc<Plan>>) {
        if plan.is_none() && matches!(self.known, Known::Discovered(_)) {
            return;
        }
        self.known = Known::new(plan);
        let counters = &mut self.counters;
        counters.discovered = 0;
        counters.shown.shortcuts = Default::default();
        // The file now vouches for the fields that it declares.
        let held = std::mem::take(&mut counters.held);
        for series in held.series.iter().filter(|series| self.known.fields().id(series.label(0)).is_some()) {
            let labels: Vec<&str> = series.labels.iter().map(|label| &**label).collect();
            counters.field_series += usize::from(counters.shown.find(series.metric, &labels).is_none());
            counters.shown.add(series.metric, &labels, held.values[series.at as usize]);
        }
    }

    #[inline]
    pub fn basis(&mut self, budget: &mut Budget, max_discovered: usize) -> Basis<'_> {
        match &mut self.known {
            Known::Schema(plan) => Basis::Schema(plan),
            Known::Discovered(discovery) => {
                if discovery.begin_event() {
                    self.counters.settle(discovery, budget);
                }
                let room = budget.room(self.counters.account) / DISCOVERED_FIELD_SERIES;
                discovery.capacity = max_discovered.min(discovery.size() + room);
                Basis::Discovered(discovery)
            }
        }
    }

    pub fn settle_candidates(&mut self, decide: fn(&mut Discovery), budget: &mut Budget) {
        if let Known::Discovered(discovery) = &mut self.known {
            decide(discovery);
            self.counters.settle(discovery, budget);
        }
    }

    pub fn record(&mut self, event: &Event<'_>, verdict: &Verdict, occasion: Occasion<'_>, budget: &mut Budget) {
        // The clock moves in ticks. One event a tick is kept as the example of its nulls and the like.
        let sampled = std::mem::replace(&mut self.last_seen, occasion.now) != occasion.now;
        self.last_sequence = occasion.sequence;
        let mut missed = Vec::new();
        if let Known::Discovered(discovery) = &mut self.known {
            self.counters.settle(discovery, budget);
            self.counters.shown.add(Metric::MissingSchema, &[], 1);
            missed = std::mem::take(&mut discovery.missed);
        }
        let (known, counters) = (&self.known, &mut self.counters);
        let mut recorder = Recorder { known, counters, budget, event, occasion, example: None };
        missed.into_iter().for_each(|(slot, count)| recorder.slot(slot, count));
        recorder.result(verdict);
        recorder.observations(verdict, sampled);
        recorder.findings(verdict);
        if let Some(tokens) = event.reply.output_tokens {
            self.recent.record(tokens);
        }
    }
}

impl Counters {
    /// Catches up with discovery: shows the counts of admitted fields, and sends those of dropped ones to the overflow.
    fn settle(&mut self, discovery: &mut Discovery, budget: &mut Budget) {
        let before = std::mem::replace(&mut self.discovered, discovery.size());
        budget.charge(self.account, before * DISCOVERED_FIELD_SERIES, self.discovered * DISCOVERED_FIELD_SERIES);
        if !std::mem::take(&mut discovery.changed) {
            return;
        }
        self.shown.shortcuts = Default::default();
        let held = std::mem::take(&mut self.held);
        for series in held.series.iter() {
            let mut labels: Vec<&str> = series.labels.iter().map(|label| &**label).collect();
            let count = held.values[series.at as usize];
            match discovery.fields.id(labels[0]) {
                Some(field) if discovery.is_admitted(field) => _ = self.show(series.metric, &labels, count, budget),
                Some(_) => _ = self.held.add(series.metric, &labels, count),
                // What turned out to be no field was not missing either.
                None if series.metric == Metric::FieldValues && labels[1] == <&str>::from(State::Missing) => {}
                None => {
                    labels[0] = OVERFLOW;
                    self.show(series.metric, &labels, count, budget);
                }
            }
        }
    }

    /// A field whose nulls are shown without its values would seem to be always null.
    fn completes_a_rate(&self, metric: Metric, labels: &[&str]) -> bool {
        let is_shown = |state: State| self.shown.find(metric, &[labels[0], state.into()]).is_some();
        metric == Metric::FieldValues && labels[1] == <&str>::from(State::Value) && State::iter().any(is_shown)
    }

    /// Counts a series that is by field. None if it went to the overflow.
    fn show(&mut self, metric: Metric, labels: &[&str], count: u64, budget: &mut Budget) -> Option<u32> {
        let limit = match self.shown.find(metric, labels) {
            _ if labels[0] == OVERFLOW => Limit::DiscoveredFields,
            Some(at) => {
                self.shown.values[at as usize] += count;
                return Some(at);
            }
            None if budget.room(self.account) == 0 && !self.completes_a_rate(metric, labels) => Limit::Series,
            None => {
                self.field_series += 1;
                budget.charge(self.account, 0, 1);
                return Some(self.shown.add(metric, labels, count));
            }
        };
        let mut labels = smallvec::SmallVec::<[&str; 3]>::from_slice(labels);
        labels[..if metric == Metric::EnumValues { 2 } else { 1 }].fill(OVERFLOW);
        self.shown.add(metric, &labels, count);
        budget.overflow(limit, count);
        None
    }
}

struct Recorder<'r, 'a> {
    known: &'r Known,
    counters: &'r mut Counters,
    budget: &'r mut Budget,
    event: &'r Event<'a>,
    occasion: Occasion<'r>,
    example: Option<Arc<Example>>,
}

impl Recorder<'_, '_> {
    fn result(&mut self, verdict: &Verdict) {
        let (event, outcome) = (self.event, verdict.outcome.into());
        *self.common(OUTCOMES + verdict.outcome as u32, Metric::Results, &[outcome], 0) += 1;
        *self.common(FACTS + verdict.facts as u32, Metric::FactVerdicts, &[verdict.facts.into()], 0) += 1;
        *self.common(DECISIONS + verdict.decision as u32, Metric::Decisions, &[verdict.decision.into()], 0) += 1;
        if let Some(cause) = verdict.cause {
            self.count_with_example(Metric::FailureCauses, &[outcome, cause]);
        }
        if let Some(rejected_by) = verdict.rejected_only_by {
            self.count_with_example(Metric::Disagreements, &[rejected_by.into()]);
        }
        event.anomalies.iter().for_each(|anomaly| self.count_with_example(Metric::Anomalies, &[anomaly.into()]));

        let repair = &event.repair;
        if repair.retries > 0 {
            self.count_with_example(
                Metric::Repairs,
                &[if verdict.outcome.is_failure() { "failed" } else { "succeeded" }],
            );
            let multiple = u64::from(repair.retries > 1);
            let totals = [
                (Metric::RepairRetries, repair.retries),
                (Metric::MultipleRetries, multiple),
                (Metric::WastedTokens, repair.wasted_tokens),
            ];
            for (metric, count) in totals.into_iter().filter(|(_, count)| *count > 0) {
                self.counters.shown.add(metric, &[], count);
            }
        }
        if let Some(tokens) = event.reply.output_tokens {
            self.measure(TOKENS, Metric::OutputTokens, &[], tokens);
            if let Some(budget) = event.budget {
                self.measure(RATIO, Metric::BudgetRatio, &[], (tokens * RATIO_PARTS).div_ceil(budget));
            }
        }
        if let Some(ms) = event.latency_ms {
            let (number, repaired) = if repair.retries > 0 { (LATENCY + 1, "true") } else { (LATENCY, "false") };
            self.measure(number, Metric::Latency, &[repaired], (ms * 1e3 + 0.5) as u64);
        }
    }

    fn observations(&mut self, verdict: &Verdict, sampled: bool) {
        for slot in &verdict.slots {
            let shown = &mut self.counters.shown;
            match shown.shortcuts.slots.get(*slot) {
                Some(at) => shown.values[at as usize] += 1,
                None => self.slot(*slot, 1),
            }
        }
        for (slot, value) in &verdict.unlisted {
            if let Some(at) = self.counters.shown.shortcuts.slots.get(*slot) {
                self.counters.notes.add_unlisted(at, value);
                self.note(Some(at));
            }
        }
        if sampled && self.occasion.origin.is_some() {
            let slots = &self.known.fields().slots;
            let is_notable = |slot: &&u32| {
                !matches!(slots[**slot as usize].kind, SlotKind::State(State::Value) | SlotKind::Member(_))
            };
            verdict
                .slots
                .iter()
                .filter(is_notable)
                .for_each(|slot| self.note(self.counters.shown.shortcuts.slots.get(*slot)));
        }
    }

    fn findings(&mut self, verdict: &Verdict) {
        let fields = self.known.fields();
        let path = |field: FieldId| &*fields[field].path;
        for violation in &verdict.violations {
            let at = self.by_field(violation.field, Metric::Violations, &[path(violation.field), violation.rule]);
            self.note(at);
        }
        for checked in &verdict.checks {
            // Nearly every event has one of these, so it has a shortcut too.
            let number = (checked.check == Check::Evidence)
                .then(|| checked.field * CheckResult::COUNT as u32 + checked.result as u32);
            let shown = &mut self.counters.shown;
            if let Some(at) = number
                .and_then(|number| shown.shortcuts.evidence.get(number))
                .filter(|_| !checked.result.needs_attention())
            {
                shown.values[at as usize] += 1;
                continue;
            }
            let labels = [path(checked.field), checked.check.name(), checked.result.into()];
            let at = self.by_field(checked.field, Metric::Checks, &labels);
            self.note(at.filter(|_| checked.result.needs_attention()));
            if let (Some(number), Some(at)) = (number, at) {
                self.counters.shown.shortcuts.evidence.set(number, at);
            }
        }
        for (field, change) in &verdict.repaired {
            let at = self.by_field(*field, Metric::RepairFields, &[path(*field), change.into()]);
            self.note(at);
        }
    }

    #[inline]
    fn common(&mut self, number: u32, metric: Metric, labels: &[&str], offset: usize) -> &mut u64 {
        let counters = &mut *self.counters;
        let at = counters.common.get(number).unwrap_or_else(|| {
            let at = counters.shown.place(metric, labels);
            counters.common.set(number, at);
            at
        });
        &mut counters.shown.values[at as usize + offset]
    }

    #[inline]
    fn measure(&mut self, number: u32, metric: Metric, labels: &[&str], value: u64) {
        let bounds = metric.buckets().map_or(&[][..], |buckets| &buckets.bounds);
        *self.common(number, metric, labels, bounds.partition_point(|bound| *bound < value)) += 1;
        let sum = self.common(number, metric, labels, bounds.len() + 1);
        *sum = sum.saturating_add(value);
    }

    fn count_with_example(&mut self, metric: Metric, labels: &[&str]) {
        let at = self.counters.shown.add(metric, labels, 1);
        self.note(Some(at));
    }

    fn by_field(&mut self, field: FieldId, metric: Metric, labels: &[&str]) -> Option<u32> {
        if self.known.may_label(field) {
            return self.counters.show(metric, labels, 1, self.budget);
        }
        self.counters.held.add(metric, labels, 1);
        None
    }

    /// A slot with no shortcut among the shown counts: its first time, or one that is held back or has no room.
    #[cold]
    fn slot(&mut self, number: u32, count: u64) {
        let counters = &mut *self.counters;
        if let Some(at) = counters.held.shortcuts.slots.get(number) {
            counters.held.values[at as usize] += count;
            return;
        }
        let fields = self.known.fields();
        let slot = &fields.slots[number as usize];
        let (metric, label) = match &slot.kind {
            SlotKind::State(state) => (Metric::FieldValues, state.into()),
            SlotKind::Member(member) => (Metric::EnumValues, &**member),
            SlotKind::Other(kind) => (Metric::EnumOther, kind.into()),
            SlotKind::Abstention(kind) => (Metric::Abstentions, kind.into()),
        };
        let labels = [&*fields[slot.field].path, label];
        if !self.known.may_label(slot.field) {
            let at = counters.held.add(metric, &labels, count);
            counters.held.shortcuts.slots.set(number, at);
        } else if let Some(at) = counters.show(metric, &labels, count, self.budget) {
            counters.shown.shortcuts.slots.set(number, at);
        }
    }

    /// Keeps this event as the latest example of a series.
    fn note(&mut self, at: Option<u32>) {
        if let (Some(at), Some(origin)) = (at, self.occasion.origin) {
            let id = self.event.id.as_deref().unwrap_or_default();
            let example = self.example.get_or_insert_with(|| Example::new(self.occasion.sequence, id, origin));
            self.counters.notes.add_example(at, example);
        }
    }
}
