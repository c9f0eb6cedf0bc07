//! The delivery protocol under thousands of seeded schedules of joins, stops, kills, lost scrapes and failed commits.
//!
//! A series is the list of the messages that it has counted, so that what Prometheus can compute is known exactly:
//! all that a series gained after the first sample which that server has of it.

use std::collections::HashMap;
use std::time::Duration;

use driftwatch::delivery::{Client, Offsets, PartitionId, Progress, Scrapes};
use fastrand::Rng;

const PARTITIONS: usize = 3;
/// In steps of a second. Each partition gains one message a step.
const INTERVAL: u64 = 5;
const STEPS: u64 = 150;
const STEPS_TO_SETTLE: u64 = 80;

type Message = (usize, i64);
/// Each series' value, and the offsets behind them.
type Snapshot = (Vec<usize>, Offsets);

#[derive(Default)]
struct Replica {
    number: u64,
    started: u64,
    progress: Progress,
    scrapes: Scrapes<Snapshot>,
    series: Vec<(i64, Vec<Message>)>,
    /// The partitions that it is giving up, and since when.
    draining: Option<(Vec<usize>, Duration)>,
    stopping: bool,
}

fn id(partition: usize) -> PartitionId {
    PartitionId { topic: "t".into(), number: partition as i32 }
}

#[derive(Default)]
struct World {
    replicas: Vec<Replica>,
    made: u64,
    committed: [Option<i64>; PARTITIONS],
    /// For each server: the last value that it stored of each replica's series, and how often it saw each message.
    stored: [HashMap<(u64, usize), usize>; 2],
    seen: [HashMap<Message, u64>; 2],
    kills: u64,
}

impl World {
    fn owner(&self, partition: usize) -> Option<usize> {
        self.replicas.iter().position(|replica| replica.progress.owned().any(|owned| owned.id == id(partition)))
    }

    fn disturb(&mut self, random: &mut Rng, step: u64, may_kill: bool) {
        let chosen = random.usize(..self.replicas.len().max(1));
        let count = self.replicas.len();
        match (random.u8(..40), self.replicas.get_mut(chosen)) {
            (0 | 1, _) if count < 3 => self.join(step),
            (2, Some(_)) if may_kill => {
                self.replicas.remove(chosen);
                self.kills += 1;
            }
            (change @ 3..6, Some(replica)) if replica.draining.is_none() => {
                replica.stopping = change == 3;
                let partitions = (0..PARTITIONS).filter(|_| replica.stopping || random.bool()).collect();
                replica.draining = Some((partitions, Duration::from_secs(step - replica.started)));
            }
            _ => {}
        }
    }

    fn join(&mut self, step: u64) {
        self.made += 1;
        self.replicas.push(Replica { number: self.made, started: step, ..Replica::default() });
    }

    fn step(&mut self, random: &mut Rng, step: u64, phases: &[u64], losing: bool) {
        if self.replicas.iter().all(|replica| replica.stopping) {
            self.join(step);
        }
        for partition in 0..PARTITIONS {
            let chosen = random.usize(..self.replicas.len());
            if self.owner(partition).is_none() && self.replicas[chosen].draining.is_none() {
                self.replicas[chosen].progress.assign(id(partition), self.committed[partition], 0);
            }
        }
        for position in 0..self.replicas.len() {
            self.consume(position, step.min(STEPS) as i64);
            for (server, phase) in phases.iter().enumerate() {
                if (step + phase + self.replicas[position].number).is_multiple_of(INTERVAL) {
                    self.scrape(position, server, step, losing && random.u8(..6) == 0);
                }
            }
            self.commit(position, step, losing && random.u8(..4) == 0);
        }
        self.replicas.retain(|replica| !replica.stopping || replica.draining.is_some());
    }

    fn consume(&mut self, position: usize, end: i64) {
        let Replica { progress, series, draining: None, .. } = &mut self.replicas[position] else { return };
        for partition in progress.owned_mut() {
            for offset in partition.counted()..end {
                partition.count_one();
                // New series never stop coming.
                let name = offset / 4;
                if series.iter().all(|(known, _)| *known != name) {
                    series.push((name, Vec::new()));
                }
                series
                    .iter_mut()
                    .find(|(known, _)| *known == name)
                    .unwrap()
                    .1
                    .push((partition.id.number as usize, offset));
            }
        }
    }

    fn scrape(&mut self, position: usize, server: usize, step: u64, lost: bool) {
        let replica = &mut self.replicas[position];
        let now = Duration::from_secs(step - replica.started);
        let client = Client {
            address: [127, 0, 0, 1].into(),
            connection: server as u64,
            timeout: Duration::from_secs(INTERVAL),
        };
        let current = (replica.series.iter().map(|(_, messages)| messages.len()).collect(), replica.progress.counted());
        let receipt = replica.scrapes.begin(client, now, replica.series.len() as u64, current);
        if lost {
            return;
        }
        for (number, (_, messages)) in replica.series.iter().enumerate() {
            let value = receipt.snapshot().0.get(number).copied().unwrap_or(0);
            let before = self.stored[server].insert((replica.number, number), value).unwrap_or(value);
            assert!(before <= value, "a counter went back");
            messages[before..value].iter().for_each(|message| *self.seen[server].entry(*message).or_default() += 1);
        }
        replica.scrapes.complete(receipt, now);
    }

    fn commit(&mut self, position: usize, step: u64, fails: bool) {
        let replica = &mut self.replicas[position];
        replica.progress.deliver(&replica.scrapes.scraped().1);
        if !fails {
            let due = replica.progress.due();
            due.iter().for_each(|(id, offset)| self.committed[id.number as usize] = Some(*offset));
            replica.progress.commit(&due);
        }
        let Some((partitions, since)) = &replica.draining else { return };
        let ids: Vec<PartitionId> = partitions.iter().copied().map(id).collect();
        let done = replica.progress.owned().all(|owned| !ids.contains(&owned.id) || owned.is_committed());
        if done || Duration::from_secs(step - replica.started) >= replica.scrapes.patience(*since) {
            replica.progress.revoke(&ids);
            replica.draining = None;
        }
    }
}

/// For each server, how many messages it lost and how many it counted twice; and the kills.
fn simulate(seed: u64, servers: usize, may_kill: bool, losing: bool) -> (Vec<(usize, u64)>, u64) {
    let random = &mut Rng::with_seed(seed);
    let phases: Vec<u64> = (0..servers).map(|_| random.u64(..INTERVAL)).collect();
    let mut world = World::default();
    for step in 0..STEPS + STEPS_TO_SETTLE {
        if step < STEPS {
            world.disturb(random, step, may_kill);
        }
        world.step(random, step, &phases, losing && step < STEPS);
    }
    assert_eq!(world.committed, [Some(STEPS as i64); PARTITIONS], "seed {seed}: commits fell behind for good");
    let tally = |seen: &HashMap<Message, u64>| {
        (STEPS as usize * PARTITIONS - seen.len(), seen.values().map(|times| times - 1).sum())
    };
    (world.seen[..servers].iter().map(tally).collect(), world.kills)
}

#[test]
fn joins_and_stops_lose_nothing_and_count_nothing_twice() {
    for seed in 0..1000 {
        let servers = 1 + seed as usize % 2;
        assert_eq!(simulate(seed, servers, false, false).0, vec![(0, 0); servers], "seed {seed}");
    }
}

#[test]
fn a_kill_loses_nothing_and_counts_at_most_four_intervals_twice() {
    for seed in 0..1000 {
        let (servers, kills) = simulate(seed, 1, true, false);
        assert!(
            servers[0].0 == 0 && servers[0].1 <= kills * 4 * INTERVAL * PARTITIONS as u64,
            "seed {seed}: {servers:?}, {kills} kills"
        );
    }
}

#[test]
fn kills_lose_nothing_on_a_pair_or_amid_lost_scrapes_and_failed_commits() {
    for seed in 0..1000 {
        let pair = seed % 2 == 0;
        let (servers, _) = simulate(seed, 1 + usize::from(pair), true, !pair);
        assert!(servers.iter().all(|(lost, _)| *lost == 0), "seed {seed}: {servers:?}");
    }
}

#[test]
fn a_scraper_that_is_slow_beside_its_time_out_gets_its_counts() {
    for reconnects in [false, true] {
        let mut scrapes = Scrapes::<u64>::default();
        let served = (1..=4).map(|turn| {
            let (now, connection) = (Duration::from_mins(5 * turn), if reconnects { turn } else { 0 });
            let client = Client { address: [127, 0, 0, 1].into(), connection, timeout: Duration::from_secs(1) };
            let receipt = scrapes.begin(client, now, 1, turn);
            let served = *receipt.snapshot();
            scrapes.complete(receipt, now);
            scrapes.disconnected(turn);
            served
        });
        assert_eq!(served.collect::<Vec<_>>(), [0, 0, 3, 4]);
    }
}

#[test]
fn a_server_that_returns_briefly_from_an_outage_does_not_hold_the_other_up_for_as_long() {
    let mut scrapes = Scrapes::<u64>::default();
    let mut scrape = |connection: u64, second: u64, births: u64| {
        let client = Client { address: [127, 0, 0, 1].into(), connection, timeout: Duration::from_secs(10) };
        let receipt = scrapes.begin(client, Duration::from_secs(second), births, second);
        let served = *receipt.snapshot();
        scrapes.complete(receipt, Duration::from_secs(second));
        served
    };
    for second in (0..4000).step_by(10) {
        if second <= 30 || second == 3600 {
            scrape(2, second, 1);
        }
        let served = scrape(1, second, if second > 3600 { 2 } else { 1 });
        assert!(second - served <= 30, "at {second} s the counts are those of {served} s");
    }
}
