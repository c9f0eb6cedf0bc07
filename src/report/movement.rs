//! Which rates moved within the history, and in which cohorts. It is a pointer for a person; the alerts do the paging.

use super::rates::{Group, Rate, Trend, share};
use crate::event::COHORT_LABELS;
use crate::tally::Labels;

/// In standard errors. Many rates and many split points are tried, so the bar is high.
const MOVED: f64 = 5.0;
const UNMOVED: f64 = 3.0;
const SMALLEST_MOVE: f64 = 0.02;
const FEWEST_OBSERVATIONS: u64 = 30;
/// Version, model, prompt and segment, by their place among the cohort labels.
const DIMENSIONS: [usize; 4] = [2, 3, 1, 5];

pub(super) struct Movement<'a> {
    /// The label and value of the cohorts that moved, if the others did not.
    pub only: Option<(usize, &'a str)>,
    pub trend: Trend,
    /// The point of the history from which it differs.
    pub split: usize,
    pub strength: f64,
}

impl Movement<'_> {
    pub fn includes(&self, labels: &Labels) -> bool {
        self.only.is_none_or(|(dimension, value)| &*labels[dimension] == value)
    }

    pub fn rose(&self) -> bool {
        share(self.trend.since(self.split)) > share(self.trend.until(self.split))
    }

    pub fn place(&self) -> Option<(&'static str, &str)> {
        self.only.map(|(dimension, value)| (COHORT_LABELS[dimension], value))
    }
}

pub(super) fn find<'a>(group: &Group<'a>, rate: &Rate<'_>) -> Option<Movement<'a>> {
    let (split, strength) =
        (0..rate.all.of.len()).map(|split| (split, score(&rate.all, split))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    if strength < UNMOVED {
        return None;
    }
    let mut best = Movement { only: None, trend: rate.all.clone(), split, strength };
    for dimension in DIMENSIONS {
        let values: std::collections::BTreeSet<&str> =
            group.cohorts.iter().map(|(labels, _)| &*labels[dimension]).collect();
        for value in values {
            let part = |inside: bool| {
                let cohorts = group.cohorts.iter().zip(&rate.by_cohort);
                Trend::sum(
                    cohorts.filter(|((labels, _), _)| (&*labels[dimension] == value) == inside).map(|(_, trend)| trend),
                )
            };
            let (mut inside, outside) = (part(true), part(false));
            // A cohort that is new has no past of its own, so it is held against everyone's.
            let is_new = inside.until(split).1 < FEWEST_OBSERVATIONS;
            if is_new {
                inside = inherit_past(&inside, &outside, split);
            }
            let strength = score(&inside, split);
            let explains = match outside.since(split).1 >= FEWEST_OBSERVATIONS {
                true => strength > best.strength && score(&outside, split) < UNMOVED,
                // A rollout that took over all the traffic leaves no others to compare.
                false => is_new && best.only.is_none(),
            };
            if explains {
                best = Movement { only: Some((dimension, value)), trend: inside, split, strength };
            }
        }
    }
    let size = (share(best.trend.since(split)) - share(best.trend.until(split))).abs();
    (best.strength >= MOVED && size >= SMALLEST_MOVE).then_some(best)
}

fn inherit_past(new: &Trend, others: &Trend, split: usize) -> Trend {
    let points = 0..new.of.len();
    let (hits, of) = points.map(|point| others.until(point.min(split))).unzip();
    Trend::sum([new, &Trend { hits, of }].into_iter())
}

/// The two-proportion z-score between all before the split and all after it.
fn score(trend: &Trend, split: usize) -> f64 {
    let (before, after) = (trend.until(split), trend.since(split));
    if before.1.min(after.1) < FEWEST_OBSERVATIONS {
        return 0.0;
    }
    // On the arcsine scale a few hits of a rare fault do not look certain.
    let angle = |counts| 2.0 * share(counts).min(1.0).sqrt().asin();
    (angle(after) - angle(before)).abs() / (1.0 / before.1 as f64 + 1.0 / after.1 as f64).sqrt()
}
