//! What each scraper has been shown, and so what the next may be served.
//!
//! `increase()` misses what a series holds at its first scrape. So a scraper is served the newest snapshot whose
//! series every recent scraper has been shown twice, and newer series at 0. One zero could be lost to a time-out.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

/// A scraper that has missed this many of its turns holds nothing up any more.
const MISSED_TURNS: u32 = 3;
const SHORTEST_SILENCE: Duration = Duration::from_secs(5);
/// Prometheus's queries look back no further, so a longer gap is an outage and no interval.
const LONGEST_INTERVAL: Duration = Duration::from_mins(5);
/// Two scrapes show new series at 0, a third has their counts, and two are to spare.
const TURNS_TO_DRAIN: u32 = 5;
/// A new replica waits this long for Prometheus to find it before it concludes that nobody scrapes.
const TIME_TO_BE_FOUND: Duration = Duration::from_mins(2);
const MAX_WAITING: usize = 8;
const MAX_SCRAPERS: usize = 64;

/// Prometheus keeps its connection open, which tells apart the two servers of a pair behind one address.
#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub address: IpAddr,
    pub connection: u64,
    pub timeout: Duration,
}

struct Taken<S> {
    number: u64,
    births: u64,
    snapshot: Arc<S>,
}

impl<S> Clone for Taken<S> {
    fn clone(&self) -> Self {
        Self { snapshot: Arc::clone(&self.snapshot), ..*self }
    }
}

/// To be handed back once the response has gone out in full.
pub struct Receipt<S> {
    client: Client,
    began: Duration,
    shown_births: u64,
    served: Taken<S>,
}

impl<S> Receipt<S> {
    /// The snapshot whose counts are to be served.
    pub fn snapshot(&self) -> &S {
        &self.served.snapshot
    }
}

struct Scraper<S> {
    client: Client,
    connected: bool,
    last_scrape: Duration,
    /// The last gaps between its scrapes, oldest first.
    gaps: [Option<Duration>; 4],
    /// The births that it has been shown at least twice, and at least once.
    shown: [u64; 2],
    served: Taken<S>,
}

impl<S> Scraper<S> {
    /// The second longest gap, since the longest may be an outage. Before its second scrape there is only its
    /// time-out to go by, which is often a sixth of the interval.
    fn interval(&self) -> Duration {
        let mut gaps = self.gaps;
        gaps.sort();
        let [.., second, longest] = gaps;
        second.or(longest).unwrap_or(self.client.timeout * 3).min(LONGEST_INTERVAL)
    }

    fn is_recent(&self, now: Duration) -> bool {
        now.saturating_sub(self.last_scrape) <= SHORTEST_SILENCE.max(self.interval() * MISSED_TURNS)
    }
}

pub struct Scrapes<S> {
    scrapers: Vec<Scraper<S>>,
    waiting: VecDeque<Taken<S>>,
    serving: Taken<S>,
    scraped: Taken<S>,
    taken: u64,
}

impl<S: Default> Default for Scrapes<S> {
    fn default() -> Self {
        let nothing = Taken { number: 0, births: 0, snapshot: Arc::default() };
        Self { scrapers: Vec::new(), waiting: VecDeque::new(), serving: nothing.clone(), scraped: nothing, taken: 0 }
    }
}

impl<S> Scrapes<S> {
    /// Starts a scrape with the current snapshot, in which `births` series have ever existed.
    pub fn begin(&mut self, client: Client, now: Duration, births: u64, current: S) -> Receipt<S> {
        self.taken += 1;
        if self.waiting.len() == MAX_WAITING || self.waiting.back().is_some_and(|last| last.births == births) {
            self.waiting.pop_back();
        }
        self.waiting.push_back(Taken { number: self.taken, births, snapshot: Arc::new(current) });
        let shown_twice = self.recent(now).map(|scraper| scraper.shown[0]).min().unwrap_or(0).max(self.serving.births);
        while let Some(next) = self.waiting.pop_front_if(|next| next.births <= shown_twice) {
            self.serving = next;
        }
        Receipt { client, began: now, shown_births: births, served: self.serving.clone() }
    }

    pub fn complete(&mut self, receipt: Receipt<S>, now: Duration) {
        let Receipt { client, began, shown_births, served } = receipt;
        if now.saturating_sub(began) > client.timeout {
            return;
        }

        let find = |same: &dyn Fn(&Scraper<S>) -> bool| self.scrapers.iter().rposition(same);
        let known = find(&|scraper| scraper.client.connection == client.connection)
            .or_else(|| find(&|scraper| !scraper.connected && scraper.client.address == client.address));
        let (gaps, shown_before) = match known.map(|position| self.scrapers.remove(position)) {
            Some(Scraper { gaps: [_, first, second, third], last_scrape, shown, .. }) => {
                ([first, second, third, Some(began.saturating_sub(last_scrape))], shown[1])
            }
            None => ([None; 4], served.births),
        };
        if self.scrapers.len() == MAX_SCRAPERS {
            self.scrapers.remove(0);
        }
        let shown = [shown_before.min(shown_births), shown_before.max(shown_births)];
        self.scrapers.push(Scraper { client, connected: true, last_scrape: began, gaps, shown, served });
        let oldest = self.recent(began).map(|scraper| &scraper.served).min_by_key(|served| served.number);
        if let Some(oldest) = oldest.filter(|oldest| oldest.number > self.scraped.number) {
            self.scraped = oldest.clone();
        }
    }

    /// The others are remembered too: one may only be slow, which its next scrape will show.
    fn recent(&self, now: Duration) -> impl Iterator<Item = &Scraper<S>> {
        self.scrapers.iter().filter(move |scraper| scraper.is_recent(now))
    }

    pub fn disconnected(&mut self, connection: u64) {
        for scraper in self.scrapers.iter_mut().filter(|scraper| scraper.client.connection == connection) {
            scraper.connected = false;
        }
    }

    /// The newest snapshot that every recent scraper has been served in full.
    pub fn scraped(&self) -> &Arc<S> {
        &self.scraped.snapshot
    }

    pub fn last_scrape(&self) -> Option<Duration> {
        self.scrapers.iter().map(|scraper| scraper.last_scrape).max()
    }

    /// Until when a wait for a last scrape that began at `since` makes sense. Times are from the start of the process.
    pub fn patience(&self, since: Duration) -> Duration {
        let longest = self.recent(since).chain(self.scrapers.last()).map(Scraper::interval).max();
        longest.map_or(TIME_TO_BE_FOUND, |interval| since + interval * TURNS_TO_DRAIN)
    }
}
