//! `driftwatch scan`: the daemon's judging, over files.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Done, Mapped, Sources, catalog};
use crate::config::{Flags, Settings};
use crate::event::Records;
use crate::pipeline::{Message, Pipeline};
use crate::report::backfill::Backfill;
use crate::report::{exposition, json, ledger, table};
use crate::tally::Detail;
use crate::text::printable;

/// The rest are only counted.
const BAD_LINES_NAMED: u64 = 100;
const LONG_FILE_BYTES: u64 = 8 << 20;

#[derive(Args)]
pub struct Arguments {
    /// JSON Lines, a JSON array or pretty-printed events, plain or gzip; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    mapped: Mapped,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// For a person, worst first
    Table,
    /// All counts, by cohort
    Json,
    /// What /metrics would serve
    Prometheus,
    /// One JSON row for each event
    Ledger,
    /// Timestamped counters, for `promtool tsdb create-blocks-from openmetrics`
    Openmetrics,
}

struct Scan<'a> {
    settings: Settings,
    format: Format,
    pipeline: Pipeline,
    backfill: Backfill,
    events: u64,
    timed: u64,
    bad_lines: u64,
    out: &'a mut dyn Write,
}

pub(super) fn run(arguments: Arguments, out: &mut dyn Write) -> Result<Done> {
    let Arguments { mut files, sources, mapped, format } = arguments;
    if files.is_empty() {
        ensure!(!io::stdin().is_terminal(), "name a file of events, or pipe them in");
        files.push("-".into());
    }
    let settings = sources.settings(Flags { mapping: mapped.mapping, ..Flags::default() })?;
    let pipeline = Pipeline::new(&settings, catalog(&settings)?)?;
    let mut scan =
        Scan { settings, format, pipeline, backfill: Backfill::default(), events: 0, timed: 0, bad_lines: 0, out };
    // One file that cannot be read to its end costs no other its place in the report.
    let mut failure = None;
    for file in &files {
        if let Err(error) = scan.read(file)? {
            failure.replace(error).inspect(|earlier| eprintln!("driftwatch: {}", printable(&format!("{earlier:#}"))));
        }
    }
    if scan.bad_lines > BAD_LINES_NAMED {
        eprintln!("... and {} more that are no event", scan.bad_lines - BAD_LINES_NAMED);
    }
    let nothing_usable = scan.events == 0 && scan.bad_lines > 0;
    if failure.is_none() || scan.events > 0 {
        scan.report()?;
    }
    failure.map_or(Ok(()), Err)?;
    ensure!(!nothing_usable, "nothing in the input is an event");
    Ok(Done::Passes)
}

impl Scan<'_> {
    /// The outer error is of the output, and the inner one of this input.
    fn read(&mut self, path: &Path) -> io::Result<Result<()>> {
        let name = if path == "-" { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let unreadable = |error: io::Error| Ok(Err(error).with_context(|| format!("cannot read {name}")));
        let opened =
            open(path).and_then(|(input, bar)| Ok((Records::new(input, self.settings.limits.message_bytes)?, bar)));
        let (mut records, bar) = match opened {
            Ok(opened) => opened,
            Err(error) => return unreadable(error),
        };
        loop {
            let (line, bytes) = match records.next_record() {
                Ok(Some(record)) => record,
                Ok(None) => return Ok(Ok(())),
                Err(error) => return unreadable(error),
            };
            let counted = self.pipeline.process(&Message::bare(bytes), |judged| {
                self.events += 1;
                self.timed += u64::from(judged.event.timestamp_ms.is_some());
                match self.format {
                    Format::Ledger => {
                        self.out.write_all(&ledger::Row::new(judged, self.settings.ledger_content).to_json())?;
                        self.out.write_all(b"\n")?;
                    }
                    Format::Openmetrics => {
                        self.backfill.account(judged.tally.values(judged.cohort), judged.event.timestamp_ms)
                    }
                    Format::Table | Format::Json | Format::Prometheus => {}
                }
                io::Result::Ok(())
            });
            counted.unwrap_or_else(|rejection| {
                self.bad_lines += 1;
                if self.bad_lines <= BAD_LINES_NAMED {
                    bar.suspend(|| eprintln!("{name}, line {line}: no event: {rejection}"));
                }
                Ok(())
            })?;
        }
    }

    fn report(mut self) -> Result<()> {
        self.pipeline.tally.settle_candidates();
        let snapshot = self.pipeline.tally.snapshot(Detail::Quantiles);
        match self.format {
            Format::Table if self.events == 0 => writeln!(self.out, "No events.")?,
            Format::Table => table::write(&snapshot, self.out)?,
            Format::Json => writeln!(self.out, "{:#}", json::document(&snapshot))?,
            Format::Prometheus => exposition::write(&snapshot, None, self.out)?,
            Format::Ledger => {}
            Format::Openmetrics => {
                ensure!(
                    self.timed > 0,
                    "no event has a `timestamp`; if the time is elsewhere, use --map timestamp=SOURCE"
                );
                if self.timed < self.events {
                    eprintln!("{} events have no `timestamp`, and are left out", self.events - self.timed);
                }
                self.backfill.write(&snapshot, self.out)?;
            }
        }
        Ok(self.out.flush()?)
    }
}

/// The bar shows only on a terminal.
fn open(path: &Path) -> io::Result<(Box<dyn Read>, ProgressBar)> {
    if path == "-" {
        return Ok((Box::new(io::stdin()), ProgressBar::hidden()));
    }
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let style =
        ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left").map_err(io::Error::other)?;
    let bar = if size < LONG_FILE_BYTES { ProgressBar::hidden() } else { ProgressBar::new(size) };
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    Ok((Box::new(bar.wrap_read(file)), bar))
}
