//! Exact drift metrics for LLM structured extraction, from Kafka to Prometheus.
//!
//! The library exists for the binary, its tests and its benchmarks; it is not a stable interface.
//! Each module imports only from those above it, in the order that docs/architecture.md gives.

#![forbid(unsafe_code)]

pub mod cli;
pub mod config;
pub mod delivery;
pub mod demo;
pub mod event;
mod http;
pub mod json;
pub mod judge;
pub mod kafka;
pub mod lint;
mod logging;
pub mod pipeline;
pub mod report;
pub mod schema;
pub mod state;
pub mod tally;
mod text;

/// It replaces `malloc` for librdkafka too. With glibc's, an event from Kafka takes more CPU.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
