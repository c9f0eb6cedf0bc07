//! An event is done when it has been scraped: which snapshot to serve, and which offsets may be committed.
//! No I/O and no clock, so that it can be simulated.

mod progress;
mod scrapes;

pub use progress::{Offsets, Partition, PartitionId, Progress};
pub use scrapes::{Client, Receipt, Scrapes};
