//! What each path answers.

use std::io::{self, Write};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};

use super::body::{Afterwards, Streamed};
use super::{Connection, REQUEST_TIME, SCRAPER_IDLE_TIME};
use crate::delivery::Client;
use crate::report::{exposition, page};
use crate::state::{State, unix_now};
use crate::tally::Detail;

const SCRAPE_TIMEOUT: &str = "x-prometheus-scrape-timeout-seconds";
/// The consuming loop turns twenty times a second, and no call in it waits for nearly this long.
const STALLED_SECONDS: f64 = 60.0;
const HTML: &str = "text/html; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn respond(request: &Request<Incoming>, connection: &Connection) -> Response<Streamed> {
    let plain = |status, text| {
        let mut response =
            with_headers(Streamed::text(text, await_next_request(connection)), "text/plain; charset=utf-8");
        *response.status_mut() = status;
        response
    };
    let probe = |is_up, otherwise| {
        if is_up { plain(StatusCode::OK, "ok\n") } else { plain(StatusCode::SERVICE_UNAVAILABLE, otherwise) }
    };
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, "driftwatch is read-only\n");
        response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
        return response;
    }
    let health = &connection.state.health;
    match request.uri().path() {
        "/healthz" => probe(unix_now() - health.lock().last_poll < STALLED_SECONDS, "the consumer loop has stalled\n"),
        "/readyz" => {
            let stopping = connection.state.stopping.load(std::sync::atomic::Ordering::Relaxed);
            probe(health.lock().is_ready() || stopping, "not connected to Kafka, or not yet in the consumer group\n")
        }
        "/metrics" => match scraper(request, connection) {
            Some(client) => {
                let connection = connection.clone();
                streamed(request, METRICS, move |out| scrape(connection, client, out))
            }
            None => whole(request, connection, METRICS, |state, out| {
                exposition::write(&state.snapshot(Detail::Quantiles), Some(&state.health()), out)
            }),
        },
        "/" => {
            let mut query = form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
            let schema = query.find(|(key, _)| key == "schema").map(|(_, schema)| schema.into_owned());
            whole(request, connection, HTML, move |state, out| {
                out.write_all(status(state, schema.as_deref()).as_bytes())
            })
        }
        "/runbooks" => whole(request, connection, HTML, |_, out| out.write_all(page::runbooks().as_bytes())),
        _ => plain(StatusCode::NOT_FOUND, "not found; there are /, /metrics, /healthz, /readyz and /runbooks\n"),
    }
}

fn scraper(request: &Request<Incoming>, connection: &Connection) -> Option<Client> {
    let seconds = request.headers().get(SCRAPE_TIMEOUT).filter(|_| request.method() == Method::GET)?;
    let timeout = seconds.to_str().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    let timeout = timeout.unwrap_or(REQUEST_TIME).min(SCRAPER_IDLE_TIME);
    Some(Client { address: connection.peer.ip(), connection: connection.number, timeout })
}

fn scrape(connection: Connection, client: Client, out: &mut dyn Write) -> io::Result<Afterwards> {
    let (snapshot, receipt) = connection.state.begin_scrape(client);
    exposition::write(&snapshot, Some(&connection.state.health()), out)?;
    Ok(Box::new(move || {
        connection.allow(SCRAPER_IDLE_TIME);
        connection.state.scrapes.lock().complete(receipt, connection.state.uptime());
    }))
}

fn status(state: &State, schema: Option<&str>) -> String {
    // The history is copied first, so that no point of it is newer than the snapshot.
    let history = &state.history.lock().clone();
    let (snapshot, health) = (&state.snapshot(Detail::Notes), &state.health());
    let brokers = &state.settings.brokers;
    page::Status { snapshot, history, health, brokers, uptime: state.uptime(), unix_now: unix_now() }.render(schema)
}

fn await_next_request(connection: &Connection) -> Afterwards {
    let connection = connection.clone();
    Box::new(move || connection.allow(REQUEST_TIME))
}

/// A response that matters to nobody once it is sent.
fn whole(
    request: &Request<Incoming>,
    connection: &Connection,
    content_type: &'static str,
    write: impl FnOnce(&State, &mut dyn Write) -> io::Result<()> + Send + 'static,
) -> Response<Streamed> {
    let connection = connection.clone();
    streamed(request, content_type, move |out| write(&connection.state, out).map(|()| await_next_request(&connection)))
}

fn streamed(
    request: &Request<Incoming>,
    content_type: &'static str,
    write: impl FnOnce(&mut dyn Write) -> io::Result<Afterwards> + Send + 'static,
) -> Response<Streamed> {
    let accepted =
        request.headers().get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let gzip = accepted
        .split(',')
        .map(|coding| coding.replace(' ', ""))
        .any(|coding| coding.starts_with("gzip") && !coding.ends_with("q=0"));
    let mut response = with_headers(Streamed::new(gzip, write), content_type);
    if gzip {
        response.headers_mut().insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
    response
}

fn with_headers(body: Streamed, content_type: &'static str) -> Response<Streamed> {
    let mut response = Response::new(body);
    for (name, value) in [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'; img-src data:"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
