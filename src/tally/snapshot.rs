//! A copy of the counts at one moment. It is cheap to take: only the numbers are copied.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::counts::Series;
use super::metric::Metric;
use super::notes::Notes;
use super::recent::Recent;

/// In the order of [`crate::event::COHORT_LABELS`].
pub type Labels = [CompactString; 6];

/// One cohort's counts, or with no labels the daemon's own.
#[derive(Clone)]
pub struct Sheet {
    /// Never used again, even by a cohort that expires and comes back.
    pub id: u64,
    pub labels: Option<Arc<Labels>>,
    pub series: Arc<Vec<Series>>,
    pub values: Vec<u64>,
    pub recent: Recent,
    pub notes: Notes,
}

impl Sheet {
    pub fn numbers(&self, series: &Series) -> &[u64] {
        &self.values[series.at as usize..][..series.metric.width()]
    }

    pub fn of(&self, metric: Metric) -> impl Iterator<Item = &Series> {
        self.series.iter().filter(move |series| series.metric == metric)
    }
}

#[derive(Clone, Default)]
pub struct Snapshot {
    /// The daemon's first.
    pub sheets: Vec<Sheet>,
    /// How many series there have ever been. An older snapshot with the same number lacks none of these.
    pub births: u64,
    pub schemas_loaded: usize,
    pub last_event_ms: i64,
}

/// The numbers of a snapshot alone, by sheet.
#[derive(Default)]
pub struct Values(HashMap<u64, Vec<u64>>);

impl Values {
    /// 0 for a series that did not exist yet.
    pub fn get(&self, sheet: u64, at: u32) -> u64 {
        self.0.get(&sheet).and_then(|values| values.get(at as usize)).copied().unwrap_or(0)
    }
}

impl Snapshot {
    pub fn cohorts(&self) -> impl Iterator<Item = (&Labels, &Sheet)> {
        self.sheets.iter().filter_map(|sheet| Some((&**sheet.labels.as_ref()?, sheet)))
    }

    pub fn values(&self) -> Values {
        Values(self.sheets.iter().map(|sheet| (sheet.id, sheet.values.clone())).collect())
    }

    /// Takes older numbers, with the series that are newer than those at 0.
    pub fn rewind(&mut self, older: &Values) {
        for sheet in &mut self.sheets {
            let length = sheet.values.len();
            sheet.values.clear();
            sheet.values.extend(older.0.get(&sheet.id).into_iter().flatten());
            sheet.values.resize(length, 0);
        }
    }
}
