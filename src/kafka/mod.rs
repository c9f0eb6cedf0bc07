//! Kafka: the consumer group, commits, and the review topic.

mod client;
mod committer;
mod consumer;
mod context;
mod review;
mod start;
mod trouble;

pub use client::{create, producer_config};
pub use consumer::Consuming;
