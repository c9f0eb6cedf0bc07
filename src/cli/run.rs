//! `driftwatch run`: the daemon.

use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};

use super::{Done, Mapped, Sources};
use crate::config::{CommitWhen, Flags, Settings};
use crate::kafka::Consuming;
use crate::pipeline::Pipeline;
use crate::schema::{Catalog, Directory};
use crate::state::State;
use crate::text::printable;
use crate::{http, logging};

const RELOAD_CHECK: Duration = Duration::from_secs(1);
/// Beyond `drain_timeout`, should the consumer be stuck in a call to an absent broker.
const TIME_TO_EXIT: Duration = Duration::from_secs(4);
/// As much as the main thread has, on which `scan` judges the same deeply nested outputs.
const STACK_BYTES: usize = 8 << 20;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Bootstrap servers, separated by commas [default: localhost:9092]
    #[arg(long)]
    brokers: Option<String>,
    /// Topic to consume; may be repeated [default: extraction-results]
    #[arg(long = "topic", value_name = "TOPIC", value_delimiter = ',')]
    topics: Vec<String>,
    /// Consumer group, which replicas share [default: driftwatch]
    #[arg(long)]
    group: Option<String>,
    /// Address to serve on [default: 127.0.0.1:9746]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Where a new group starts: earliest, latest, or a time back from now [default: 1h]
    #[arg(long, value_name = "START")]
    from: Option<String>,
    #[command(flatten)]
    mapped: Mapped,
    /// A librdkafka property; may be repeated
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    kafka: Vec<String>,
}

pub(super) fn run(arguments: Arguments) -> Result<Done> {
    let Arguments { sources, brokers, topics, group, listen, from, mapped, kafka } = arguments;
    let given = [("brokers", brokers), ("group", group), ("listen", listen), ("from", from)];
    let mut values: Vec<_> = given.into_iter().filter_map(|(key, value)| Some((key, value?.into()))).collect();
    values.extend((!topics.is_empty()).then(|| ("topics", topics.into())));
    let settings = sources.settings(Flags { values, kafka, mapping: mapped.mapping, file: None })?;
    let (directory, catalog) = settings.schemas.as_deref().map(Directory::open).transpose()?.unzip();
    let listener = listen_on(&settings)?;
    serve(settings, listener, catalog.unwrap_or_default(), directory)
}

pub(super) fn listen_on(settings: &Settings) -> Result<TcpListener> {
    TcpListener::bind(settings.listen)
        .with_context(|| format!("cannot listen on {}; --listen picks another address", settings.listen))
}

/// Consumes and serves until a signal says to stop.
pub(super) fn serve(
    settings: Settings,
    listener: TcpListener,
    catalog: Catalog,
    directory: Option<Directory>,
) -> Result<Done> {
    logging::start(&settings);
    let schemas = catalog.iter().count();
    let pipeline = Pipeline::new(&settings, catalog)?;
    let state = Arc::new(State::new(settings, pipeline));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let [mut terminate, mut interrupt, mut hang_up] =
            [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?];
        let consuming = Consuming::open(&state)?;
        let settings = &state.settings;
        let (brokers, topics, group) = (&settings.brokers, settings.topics.join(","), &settings.group);
        info!(brokers, topics, group, schemas, "listening on http://{}", listener.local_addr()?);
        listener.set_nonblocking(true)?;
        tokio::spawn(http::serve(tokio::net::TcpListener::from_std(listener)?, Arc::clone(&state)));

        let (report, mut finished) = tokio::sync::oneshot::channel();
        spawn("consumer", move || _ = report.send(consuming.run()))?;
        let (ask_to_reload, asked) = channel();
        if let Some(directory) = directory {
            let state = Arc::clone(&state);
            spawn("schemas", move || keep_loaded(directory, &asked, &state))?;
        }
        // Unlike an error at the start, this is not the configuration's fault, and a restart may mend it.
        let ended = |result: Result<Result<()>, _>| {
            let result = result.unwrap_or_else(|_| Err(anyhow!("the consumer stopped on a fault")));
            Ok(result.inspect_err(|error| error!("{error:#}")).map_or(Done::Fails, |()| Done::Passes))
        };
        loop {
            tokio::select! {
                result = &mut finished => return ended(result),
                _ = hang_up.recv() => ask_to_reload.send(()).unwrap_or_default(),
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
            }
        }
        state.stopping.store(true, Ordering::Relaxed);
        if settings.commit_when == CommitWhen::Scraped && state.scrapes.lock().last_scrape().is_some() {
            info!("stopping once Prometheus has the last counts; Ctrl-C again stops at once");
        }
        tokio::select! {
            result = finished => return ended(result),
            () = tokio::time::sleep(settings.drain_timeout + TIME_TO_EXIT) => warn!("Kafka did not answer in time"),
            _ = interrupt.recv() => {}
        }
        Ok(Done::Passes)
    });
    // A response to a stuck client is not waited for.
    runtime.shutdown_background();
    result
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(work).map(drop)
}

/// Compiles on its own thread, so that consumption stops only for the swap.
fn keep_loaded(mut directory: Directory, asked: &Receiver<()>, state: &State) {
    loop {
        match asked.recv_timeout(RELOAD_CHECK) {
            Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) if !directory.has_changed() => continue,
            _ => {}
        }
        let failure = match directory.reload() {
            Ok(catalog) => {
                info!(schemas = catalog.iter().count(), "reloaded the schemas");
                state.counting.lock().pipeline.tally.replace_catalog(catalog);
                None
            }
            Err(error) => Some(printable(&format!("{error:#}"))),
        };
        if let Some(failure) = &failure {
            error!("the schemas did not reload, and the last good set stays in use: {failure}");
        }
        state.health.lock().reload_error = failure;
    }
}
