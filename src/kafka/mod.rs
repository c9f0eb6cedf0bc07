//! Kafka: the consumer group, commits, and the review topic.

mod client;
mod committer;
mod consumer;
mod context;
mod oidc;
mod review;
mod start;
mod survey;
mod trouble;

pub use client::{consumer_config, create, producer_config};
pub use consumer::Consuming;
