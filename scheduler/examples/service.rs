//! An HTTP service on loopback that solves sweeps with one shared scheduler.
//!
//! ```sh
//! cargo run --release -p clotilla --features metrics --example service -- [PORT [CONFIG.toml]]
//! curl -H 'X-Tenant: lab-a' --data-binary @examples/lorenz.toml 'http://127.0.0.1:8080/sweep?timeout=5'
//! curl http://127.0.0.1:8080/statistics
//! curl http://127.0.0.1:8080/metrics
//! curl http://127.0.0.1:8080/health
//! ```
//!
//! The service has no queue, timer or clean-up of its own. The scheduler bounds the work, and when a client
//! hangs up, axum drops the request's future, which cancels its sweep.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use clotilla::tenants::{Limit, Refusal};
use clotilla::{
    AnySweep, Config, Error, Health, Real, Scheduler, Shutdown, Snapshot, Status, Sweep, TrySubmitError,
};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

/// The longest that any sweep may run, and so the longest that a drain takes.
const MAX_TIMEOUT: Duration = Duration::from_secs(60);
/// The upper bounds of the histograms' buckets, in seconds.
const BUCKETS: [f64; 13] = [1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 60.0];

/// What the handlers of all requests share.
struct App {
    /// The scheduler, as the default tenant.
    scheduler: Scheduler,
    /// The scheduler as each tenant that the configuration lists, by name.
    tenants: HashMap<String, Scheduler>,
    prometheus: PrometheusHandle,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let port = arguments.next().map_or(Ok(8080), |port| port.parse())?;
    let config =
        arguments.next().map_or_else(|| Ok(Config::default().queued_tasks(64)), Config::from_path)?;
    let prometheus = PrometheusBuilder::new().set_buckets(&BUCKETS)?.install_recorder()?;
    tokio::spawn(sort_samples(prometheus.clone()));
    let scheduler = Scheduler::builder().config(config).start().await?;
    // Before any request, a snapshot has only the tenants that the configuration lists.
    let listed = scheduler.snapshot().await?.tenants.into_iter().map(|tenant| tenant.name);
    let tenants = listed.map(|name| (name.clone(), scheduler.tenant(name))).collect();

    let routes = Router::new()
        .route("/sweep", post(sweep))
        .route("/statistics", get(statistics))
        .route("/metrics", get(metrics))
        .route("/health", get(health))
        .with_state(Arc::new(App { scheduler: scheduler.clone(), tenants, prometheus }));
    let (listener, stop) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, stop_signal()?);
    println!("listening on http://{}", listener.local_addr()?);
    // Serving ends after the stop signal, once every request that had begun has its response.
    axum::serve(listener, routes).with_graceful_shutdown(stop).await?;
    scheduler.shutdown(Shutdown::Drain).await;
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The sweep's timeout in seconds.
    timeout: Option<f64>,
}

/// Solves the sweep file in the request's body, for the tenant that the header `X-Tenant` names.
async fn sweep(
    State(app): State<Arc<App>>,
    Query(options): Query<Options>,
    headers: HeaderMap,
    file: String,
) -> Result<Json<Value>, ErrorResponse> {
    // Every tenant gets a share, so all the names that the configuration does not list are one tenant. The
    // header is trusted: in production, a proxy that authenticates clients would set it.
    let name = headers.get("x-tenant").and_then(|name| str::from_utf8(name.as_bytes()).ok());
    let tenant = name.and_then(|name| app.tenants.get(name)).unwrap_or(&app.scheduler);
    let timeout = options.timeout.map_or(Ok(MAX_TIMEOUT), Duration::try_from_secs_f64);
    let timeout = timeout
        .map_err(|error| ErrorResponse::Failed(StatusCode::BAD_REQUEST, format!("timeout: {error}")))?
        .min(MAX_TIMEOUT);
    // Reading a file checks its model, which for a large one would hold up other requests on this thread.
    let read = tokio::task::spawn_blocking(move || AnySweep::from_toml(&file)).await;
    let read =
        read.map_err(|error| ErrorResponse::Failed(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
    match read?.map_err(Error::from)? {
        AnySweep::F32(sweep) => solve(tenant, sweep, timeout).await,
        AnySweep::F64(sweep) => solve(tenant, sweep, timeout).await,
    }
}

async fn solve<T: Real>(
    tenant: &Scheduler,
    sweep: Sweep<T>,
    timeout: Duration,
) -> Result<Json<Value>, ErrorResponse> {
    let task = tenant.try_submit(sweep.reduce()).map_err(|error| match (error, tenant.last_refusal()) {
        (TrySubmitError::Full(_), Some(refusal)) => ErrorResponse::Refused(refusal),
        _ => Error::ShutDown.into(),
    })?;
    let (statistics, report) = task.timeout(timeout).with_report().await?;
    let means = statistics.at_end().iter().map(|state| (state.name().into(), state.mean().into()));
    Ok(Json(json!({
        "members": statistics.member_count(),
        "ok": statistics.count(Status::Ok),
        "means": Map::from_iter(means),
        "report": report,
    })))
}

async fn statistics(State(app): State<Arc<App>>) -> Result<Json<Snapshot>, ErrorResponse> {
    Ok(Json(app.scheduler.snapshot().await?))
}

async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, ErrorResponse> {
    // A snapshot brings the gauges up to date, which are otherwise up to a second old.
    app.scheduler.snapshot().await?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], app.prometheus.render()))
}

/// Sorts the recorder's samples into their buckets. They would pile up if nobody asked for `/metrics`.
async fn sort_samples(prometheus: PrometheusHandle) {
    loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        prometheus.run_upkeep();
    }
}

/// Succeeds if the scheduler answers and any device takes work. A full queue is healthy.
async fn health(State(app): State<Arc<App>>) -> Result<(StatusCode, Json<Value>), ErrorResponse> {
    let devices = app.scheduler.snapshot().await?.devices;
    let is_healthy = devices.iter().any(|device| device.health == Health::Healthy);
    let devices = Map::from_iter(devices.into_iter().map(|device| (device.id, json!(device.health))));
    let status = if is_healthy { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Ok((status, Json(json!({"healthy": is_healthy, "devices": devices}))))
}

/// Why a request has no result.
enum ErrorResponse {
    /// An HTTP status, and the message to send with it.
    Failed(StatusCode, String),
    /// The queue has no room for the sweep.
    Refused(Refusal),
}

impl From<Error> for ErrorResponse {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) | Error::NoDevice { .. } => StatusCode::BAD_REQUEST,
            Error::Timeout { .. } => StatusCode::GATEWAY_TIMEOUT,
            Error::ShutDown => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::Failed(status, error.to_string())
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        match self {
            Self::Failed(status, error) => {
                let retry =
                    (status == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
                (status, retry, Json(json!({"error": error}))).into_response()
            }
            Self::Refused(refusal) => {
                let status = match refusal.limit() {
                    Limit::TenantQueuedTasks | Limit::TenantQueuedBytes => StatusCode::TOO_MANY_REQUESTS,
                    _ => StatusCode::SERVICE_UNAVAILABLE,
                };
                let retry = [(header::RETRY_AFTER, refusal.retry_after().as_secs_f64().ceil().to_string())];
                let body = json!({"error": refusal.to_string(), "limit": refusal.limit().to_string()});
                (status, retry, Json(body)).into_response()
            }
        }
    }
}

/// A future that ends at Ctrl-C, or at the SIGTERM with which service managers stop a program.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
