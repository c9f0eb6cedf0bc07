//! Logs on standard error, with repeats throttled.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use tracing::Level;

use crate::config::{LogFormat, LogLevel, Settings};

const QUIET_TIME: Duration = Duration::from_secs(30);

pub fn start(settings: &Settings) {
    let level = match settings.log_level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let logs = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
    match settings.log_format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

/// Lets one line of each kind through now and then.
#[derive(Default)]
pub struct Throttle(HashMap<String, (Instant, u64)>);

impl Throttle {
    /// If a line of this kind is due, how many were held back since the last.
    pub fn admit(&mut self, kind: &str) -> Option<u64> {
        match self.0.get_mut(kind) {
            Some((last, held_back)) if last.elapsed() < QUIET_TIME => {
                *held_back += 1;
                None
            }
            _ => Some(self.0.insert(kind.into(), (Instant::now(), 0)).map_or(0, |(_, held_back)| held_back)),
        }
    }
}
