//! The paths, and who may see each.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::{Snapshot, metrics, page};
use crate::coordinator::Coordinator;
use crate::error::Result;
use crate::listener::Services;

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Even markup that escaped its quoting could run and load nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Site {
    services: Arc<Services>,
    began: Instant,
}

pub fn all(services: Arc<Services>, began: Instant) -> Router {
    let asset = |kind, text: &'static str| get(([(header::CONTENT_TYPE, kind)], text));
    Router::new()
        .route("/", get(show_page))
        .route("/metrics", get(show_metrics))
        .route("/page.css", asset("text/css", include_str!("page.css")))
        .route(
            "/page.js",
            asset("text/javascript", include_str!("page.js")),
        )
        .route("/healthz", get(health).with_state(services.clone()))
        .layer(map_response(guarded))
        .with_state(Site { services, began })
}

pub fn health_only(services: Arc<Services>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .fallback((
            StatusCode::FORBIDDEN,
            "this server uses TLS; ask with https://\n",
        ))
        .with_state(services)
}

async fn guarded(response: Response) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}

fn coordinator(services: &Services) -> &Coordinator {
    services
        .coordinator
        .as_ref()
        .expect("only rank 0 serves HTTP")
}

async fn health(State(services): State<Arc<Services>>) -> (StatusCode, &'static str) {
    match coordinator(&services).pool.check_running() {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "ending\n"),
    }
}

async fn show_page(State(site): State<Site>, headers: HeaderMap) -> Response {
    if !site.admits(&headers) {
        return unauthorised(HTML, page::sign_in());
    }
    site.show(HTML, page::status).await
}

async fn show_metrics(State(site): State<Site>, headers: HeaderMap) -> Response {
    if !site.admits(&headers) {
        let advice = "send the connection file's token as 'Authorization: Bearer TOKEN'\n";
        return unauthorised(TEXT, advice.into());
    }
    site.show(METRICS, metrics::text).await
}

fn unauthorised(kind: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::WWW_AUTHENTICATE, "Bearer"),
    ];
    (StatusCode::UNAUTHORIZED, headers, body).into_response()
}

impl Site {
    fn admits(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION);
        let given = given.and_then(|value| value.to_str().ok()?.split_once(' '));
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && self.services.worker.identity.has_token(token.trim())
        })
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        let coordinator = coordinator(&self.services);
        Ok(Snapshot {
            status: coordinator.status().await?,
            activity: coordinator.activity(),
            uptime: self.began.elapsed(),
        })
    }

    async fn show(&self, kind: &'static str, render: fn(&Snapshot) -> String) -> Response {
        match self.snapshot().await {
            Ok(snapshot) => ([(header::CONTENT_TYPE, kind)], render(&snapshot)).into_response(),
            Err(error) => (StatusCode::SERVICE_UNAVAILABLE, error.message).into_response(),
        }
    }
}
