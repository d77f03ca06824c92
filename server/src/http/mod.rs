//! `--http`: a health check for anyone, and metrics and a status page for holders of the token.

mod html;
mod metrics;
mod page;
mod routes;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::coordinator::Activity;
use crate::listener::Services;
use crate::wire::{Status, speaks_tls};

/// One more closes the oldest, so strangers can neither use up descriptors nor keep others out.
const MOST_LINKS: usize = 64;
/// For a link, which carries one request.
const LIFETIME: Duration = Duration::from_secs(10);

/// What the page and the metrics show.
struct Snapshot {
    status: Status,
    activity: Activity,
    uptime: Duration,
}

/// Call it on rank 0, once every worker has joined.
pub async fn serve(listener: std::net::TcpListener, services: Arc<Services>) {
    let listener = TcpListener::from_std(listener).expect("it is non-blocking");
    let all = routes::all(services.clone(), Instant::now());
    let mut links = VecDeque::<JoinHandle<_>>::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        links.retain(|link| !link.is_finished());
        if links.len() == MOST_LINKS {
            links.pop_front().inspect(|oldest| oldest.abort());
        }
        let visit = visit(stream, peer, services.clone(), all.clone());
        links.push_back(tokio::spawn(timeout(LIFETIME, visit)));
    }
}

/// A server with TLS speaks both HTTPS and HTTP on its port, but invites no token in the clear from
/// another host.
async fn visit(stream: TcpStream, peer: SocketAddr, services: Arc<Services>, all: Router) {
    match &services.tls {
        Some(acceptor) if speaks_tls(&stream).await => {
            if let Ok(stream) = acceptor.accept(stream).await {
                answer(stream, all).await;
            }
        }
        Some(_) if !peer.ip().to_canonical().is_loopback() => {
            answer(stream, routes::health_only(services)).await;
        }
        _ => answer(stream, all).await,
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut http = hyper::server::conn::http1::Builder::new();
    let http = http.keep_alive(false).half_close(true);
    _ = http
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes))
        .await;
}
