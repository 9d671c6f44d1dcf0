//! The `service` example, run as a process of its own and tested over HTTP.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use clotilla_tests::sweeps::{decay, slow_decay};
use clotilla_tests::{Drivers, until};
use serde_json::Value;
use tempfile::TempDir;

struct Service {
    process: Child,
    address: String,
    _folders: [TempDir; 2],
}

/// A request that has been sent and not answered. Dropping it closes the connection.
struct PendingRequest(TcpStream);

impl Service {
    /// Starts the service with a queue of two tasks, of which the tenant `lab` may have one.
    fn start() -> Self {
        let (mut command, folder) =
            (Command::new(env!("CARGO_BIN_EXE_example-service")), TempDir::new().unwrap());
        let config = "limits.queued_tasks = 2\ntenants.lab.queued_tasks = 1";
        std::fs::write(folder.path().join("config.toml"), config).unwrap();
        let drivers = Drivers::Real.apply(&mut command);
        let process =
            command.args(["0", "config.toml"]).current_dir(&folder).stdout(Stdio::piped()).spawn().unwrap();
        let (mut service, mut line) =
            (Self { process, address: String::new(), _folders: [folder, drivers] }, String::new());
        BufReader::new(service.process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        service.address = line.trim().strip_prefix("listening on http://").unwrap().into();
        assert!(service.address.starts_with("127.0.0.1:"));
        service
    }

    fn send(&self, request: &str, body: &str) -> PendingRequest {
        self.send_with("", request, body)
    }

    /// Asks for a sweep as the tenant `name`.
    fn sweep_as(&self, name: &str, file: &str) -> PendingRequest {
        self.send_with(&format!("X-Tenant: {name}\r\n"), "POST /sweep", file)
    }

    fn send_with(&self, headers: &str, request: &str, body: &str) -> PendingRequest {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let head = format!(
            "{request} HTTP/1.1\r\nHost: test\r\n{headers}Connection: close\r\nContent-Length: {}",
            body.len()
        );
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        PendingRequest(stream)
    }

    fn until_queued(&self, tasks: u64) {
        until("the queue has that depth", || {
            self.send("GET /statistics", "").response(200)["queued_tasks"] == tasks
        });
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl PendingRequest {
    #[track_caller]
    fn response(self, status: u16) -> Value {
        serde_json::from_str(&self.text(status)).unwrap()
    }

    #[track_caller]
    fn text(mut self, status: u16) -> String {
        let mut response = String::new();
        self.0.read_to_string(&mut response).unwrap();
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{response}");
        assert_eq!(response.contains("retry-after: 1"), status == 503 || status == 429);
        response.split_once("\r\n\r\n").unwrap().1.into()
    }
}

/// A sweep file that would take days to solve.
fn endless() -> String {
    slow_decay(1 << 32, 10_000)
}

/// Checks the response to a `decay` sweep against the exact mean.
#[track_caller]
fn assert_exact_mean(response: &Value, members: u64) {
    let exact =
        (0..members).map(|i| f64::exp(-2.0 * i as f64 / (members - 1) as f64)).sum::<f64>() / members as f64;
    assert!(
        response["ok"] == members && (response["means"]["y"].as_f64().unwrap() - exact).abs() < 1e-6,
        "{response}"
    );
}

#[test]
fn it_solves_sweeps_and_names_what_is_wrong_with_others() {
    let service = Service::start();
    assert_exact_mean(&service.send("POST /sweep", &decay(1001)).response(200), 1001);
    let refusal = service.send("POST /sweep", &decay(5).replace("-k", "-kk")).response(400);
    assert!(refusal["error"].as_str().unwrap().starts_with("line 6, column 7"), "{refusal}");
    service.send("POST /sweep?timeout=-1", &decay(5)).response(400);
    service.send("POST /sweep?timeout=0.05", &endless()).response(504);
    let devices = &service.send("GET /statistics", "").response(200)["devices"];
    assert!(devices.as_array().unwrap().iter().any(|device| device["finished_chunks"] != 0), "{devices}");
}

#[test]
fn it_answers_503_when_full_and_has_room_again_when_a_client_hangs_up() {
    let service = Service::start();
    let [first, _second] = [(); 2].map(|()| service.send("POST /sweep", &endless()));
    service.until_queued(2);
    assert_eq!(service.send("POST /sweep", &decay(5)).response(503)["limit"], "limits.queued_tasks");
    let health = service.send("GET /health", "").response(200);
    assert!(health["healthy"] == true && health["devices"]["host"] == "healthy", "{health}");
    drop(first);
    service.until_queued(1);
    assert_exact_mean(&service.send("POST /sweep", &decay(5)).response(200), 5);
}

#[test]
fn a_listed_tenant_has_its_share_and_quota_and_invented_names_share_the_default() {
    let service = Service::start();
    let _flood = ["x", "y"].map(|name| service.sweep_as(name, &endless()));
    service.until_queued(2);
    service.sweep_as("z", &decay(5)).response(503);
    let _admitted = service.sweep_as("lab", &endless());
    service.until_queued(3);
    assert_eq!(service.sweep_as("lab", &decay(5)).response(429)["limit"], "tenants.queued_tasks");
    let metrics = service.send("GET /metrics", "").text(200);
    for line in [
        r#"clotilla_queued_tasks{tenant="default"} 2"#,
        r#"clotilla_queued_tasks{tenant="lab"} 1"#,
        r#"clotilla_refusals_total{tenant="default",kind="sweep",limit="limits.queued_tasks"} 1"#,
        r#"clotilla_refusals_total{tenant="lab",kind="sweep",limit="tenants.queued_tasks"} 1"#,
    ] {
        assert!(metrics.lines().any(|other| other == line), "no {line} in\n{metrics}");
    }
}

#[test]
fn when_told_to_stop_it_takes_no_more_and_answers_what_it_has_taken() {
    let mut service = Service::start();
    let [long, finite] = [endless(), slow_decay(20_000, 1000)].map(|file| service.send("POST /sweep", &file));
    service.until_queued(2);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", service.process.id())])
            .status()
            .unwrap()
            .success()
    );
    until("it no longer listens", || TcpStream::connect(&service.address).is_err());
    assert_exact_mean(&finite.response(200), 20_000);
    assert!(service.process.try_wait().unwrap().is_none(), "it left a request unanswered");
    drop(long);
    until("it ends", || service.process.try_wait().unwrap().is_some());
    assert!(service.process.wait().unwrap().success());
}
