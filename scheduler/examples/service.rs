//! An HTTP service on loopback that solves sweeps with one shared scheduler.
//!
//! ```sh
//! cargo run --release -p clotilla --example service -- [PORT [CONFIG.toml]]
//! curl --data-binary @examples/lorenz.toml 'http://127.0.0.1:8080/sweep?timeout=5'
//! curl http://127.0.0.1:8080/statistics
//! ```
//!
//! The service has no queue, timer or clean-up of its own. The scheduler bounds the work, and when a client
//! hangs up, axum drops the request's future, which cancels its sweep.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use clotilla::{AnySweep, Config, Error, Real, Scheduler, Shutdown, Snapshot, Status, Sweep, TrySubmitError};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

/// The longest that any sweep may run, and so the longest that a drain takes.
const MAX_TIMEOUT: Duration = Duration::from_secs(60);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let port = arguments.next().map_or(Ok(8080), |port| port.parse())?;
    let config =
        arguments.next().map_or_else(|| Ok(Config::default().queued_tasks(64)), Config::from_path)?;
    let scheduler = Scheduler::builder().config(config).start().await?;

    let routes = Router::new().route("/sweep", post(sweep)).route("/statistics", get(statistics));
    let (listener, stop) = (TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?, stop_signal()?);
    println!("listening on http://{}", listener.local_addr()?);
    // Serving ends after the stop signal, once every request that had begun has its response.
    axum::serve(listener, routes.with_state(scheduler.clone())).with_graceful_shutdown(stop).await?;
    scheduler.shutdown(Shutdown::Drain).await;
    Ok(())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    /// The sweep's timeout in seconds.
    timeout: Option<f64>,
}

/// Solves the sweep file in the request's body.
async fn sweep(
    State(scheduler): State<Scheduler>,
    Query(options): Query<Options>,
    file: String,
) -> Result<Json<Value>, ErrorResponse> {
    let timeout = options.timeout.map_or(Ok(MAX_TIMEOUT), Duration::try_from_secs_f64);
    let timeout = timeout
        .map_err(|error| ErrorResponse(StatusCode::BAD_REQUEST, format!("timeout: {error}")))?
        .min(MAX_TIMEOUT);
    match AnySweep::from_toml(&file).map_err(Error::from)? {
        AnySweep::F32(sweep) => solve(&scheduler, sweep, timeout).await,
        AnySweep::F64(sweep) => solve(&scheduler, sweep, timeout).await,
    }
}

async fn solve<T: Real>(
    scheduler: &Scheduler,
    sweep: Sweep<T>,
    timeout: Duration,
) -> Result<Json<Value>, ErrorResponse> {
    let (statistics, report) = scheduler.try_submit(sweep.reduce())?.timeout(timeout).with_report().await?;
    let means = statistics.at_end().iter().map(|state| (state.name().into(), state.mean().into()));
    Ok(Json(json!({
        "members": statistics.member_count(),
        "ok": statistics.count(Status::Ok),
        "means": Map::from_iter(means),
        "report": report,
    })))
}

async fn statistics(State(scheduler): State<Scheduler>) -> Result<Json<Snapshot>, ErrorResponse> {
    Ok(Json(scheduler.snapshot().await?))
}

/// An HTTP status, and the message to send with it.
struct ErrorResponse(StatusCode, String);

impl From<Error> for ErrorResponse {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) | Error::NoDevice { .. } => StatusCode::BAD_REQUEST,
            Error::Timeout { .. } => StatusCode::GATEWAY_TIMEOUT,
            Error::ShutDown => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl<T> From<TrySubmitError<T>> for ErrorResponse {
    fn from(error: TrySubmitError<T>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        let retry = (self.0 == StatusCode::SERVICE_UNAVAILABLE).then_some([(header::RETRY_AFTER, "1")]);
        (self.0, retry, Json(json!({"error": self.1}))).into_response()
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
