//! The library, used as a service uses it: from tasks of a multi-threaded executor.

mod inputs;
mod run_directories;
mod writing;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use clotilla::{Config, Scheduler, Status};
use clotilla_files::{ResultsReader, Value};

async fn host_scheduler() -> Scheduler {
    Scheduler::builder().without_discovery().config(Config::default().host_threads(2)).start().await.unwrap()
}

/// Runs `future` as a task of its own, which needs it to be `Send + 'static`, under a watchdog.
async fn in_task<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    tokio::time::timeout(Duration::from_secs(120), tokio::spawn(future)).await.expect("it hung").unwrap()
}

/// Checks that the results at `path` are those of `clotilla_tests::sweeps::decay(members)`.
#[track_caller]
fn assert_decay_results(path: &Path, members: u64) {
    let (reader, mut count) = (ResultsReader::open(path).unwrap(), 0);
    assert_eq!(
        (reader.columns().join(","), reader.varied_columns()),
        ("member,k,t,y,status,steps".into(), &["k".to_owned()][..])
    );
    let check = |row: &[Value]| {
        let exact = f64::exp(-2.0 * count as f64 / (members - 1) as f64);
        assert_eq!(row[1..], [Value::Status(Status::Ok), Value::Number(count as f64)]);
        assert!((row[0].as_number().unwrap() - exact).abs() < 1e-5, "{row:?} is not {exact}");
        count += 1;
        ControlFlow::Continue(())
    };
    reader.for_each_row(["y", "status", "member"], check).unwrap();
    assert_eq!(count, members);
}

fn file_count(folder: impl AsRef<Path>) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}
