//! The read-only HTTP side. No client, however slow, holds a lock or the consumer.

mod body;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};

use crate::state::State;

/// For a request to arrive, and for its response to be read.
const REQUEST_TIME: Duration = Duration::from_secs(10);
const RESPONSE_TIME: Duration = Duration::from_secs(60);
/// Prometheus keeps its connection between scrapes, and is known by it.
const SCRAPER_IDLE_TIME: Duration = Duration::from_mins(10);
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
struct Connection {
    state: Arc<State>,
    peer: SocketAddr,
    number: u64,
    deadline: watch::Sender<Instant>,
}

impl Connection {
    fn allow(&self, time: Duration) {
        self.deadline.send_replace(Instant::now() + time);
    }
}

pub async fn serve(listener: TcpListener, state: Arc<State>) {
    for number in 0.. {
        match listener.accept().await {
            Ok((stream, peer)) => {
                let deadline = watch::Sender::new(Instant::now() + REQUEST_TIME);
                tokio::spawn(converse(stream, Connection { state: Arc::clone(&state), peer, number, deadline }));
            }
            // Out of file descriptors, until some connections time out.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(stream: TcpStream, connection: Connection) {
    _ = stream.set_nodelay(true);
    let mut deadline = connection.deadline.subscribe();
    let overdue = async {
        loop {
            let due = *deadline.borrow_and_update();
            if timeout_at(due, deadline.changed()).await.is_err() {
                break;
            }
        }
    };
    let service = service_fn(|request| {
        connection.allow(RESPONSE_TIME);
        std::future::ready(Ok::<_, std::convert::Infallible>(routes::respond(&request, &connection)))
    });
    let mut builder = http1::Builder::new();
    tokio::select! {
        _ = builder.max_buf_size(BUFFER_BYTES).serve_connection(TokioIo::new(stream), service) => {}
        () = overdue => {}
    }
    connection.state.scrapes.lock().disconnected(connection.number);
}
