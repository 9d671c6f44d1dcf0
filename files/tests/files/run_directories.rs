//! Solving into a run directory, resuming it and exporting it.

use clotilla::Priority;
use clotilla_files::{AtomicFile, Error, ResultsReader, ResultsWriter, RunDirectory, RunStatus, Shard};
use clotilla_tests::sweeps::{decay, load, slow_decay};
use clotilla_tests::until;
use futures::StreamExt;
use futures::channel::mpsc;
use tempfile::TempDir;

use crate::{assert_decay_results, host_scheduler, in_task};

#[tokio::test(flavor = "multi_thread")]
async fn a_shard_and_then_the_rest_give_every_row_once() {
    let (scheduler, sweep, folder) = (host_scheduler().await, load(&decay(3200)), TempDir::new().unwrap());
    let (schema, path) = (sweep.schema().unwrap(), folder.path().join("run"));
    let directory = RunDirectory::open_or_create(&path, &schema).await.unwrap();
    assert_eq!(directory.status().await.unwrap(), RunStatus::not_started(&schema));

    let shard: Shard = "0/4".parse().unwrap();
    let solve =
        directory.solve(&scheduler, sweep.clone()).shard(shard).priority(Priority::Low).device("host");
    assert_eq!(in_task(solve.into_future()).await.unwrap().statistics().member_count(), 800);
    let status = directory.status().await.unwrap();
    assert_eq!(status.missing(), [100..700, 900..1500, 1700..2300, 2500..3100]);
    assert!(status.is_shard_complete(shard) && !status.is_shard_complete(Shard::new(0, 2).unwrap()));
    assert_eq!(ResultsReader::open(&path).unwrap().run_status(), Some(&status));
    let exported = folder.path().join("rows.csv");
    let error = directory.export(ResultsWriter::create(&exported).await.unwrap()).await.unwrap_err();
    assert!(
        matches!(error, Error::Incomplete { status: found, .. } if found == status) && !exported.exists()
    );

    let (directory, mut seen) = (RunDirectory::open(&path).await.unwrap(), Vec::new());
    let summary =
        directory.solve(&scheduler, sweep).on_progress(|progress| seen.push(progress)).await.unwrap();
    assert!(seen.iter().map(|progress| progress.stored()).eq((0..=3200).step_by(100)));
    assert_eq!(
        (seen[32].total(), seen[32].resumed(), summary.statistics().member_count()),
        (3200, 800, 3200)
    );
    let shares = summary.reports().iter().flat_map(|report| report.shares());
    assert_eq!(shares.map(|share| share.units()).sum::<u64>(), 2400);

    let writer = ResultsWriter::create(&exported).await.unwrap();
    assert_eq!(in_task(async move { directory.export(writer).await }).await.unwrap(), 3200);
    [path, exported].iter().for_each(|path| assert_decay_results(path, 3200));
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_solve_cancels_its_work_and_keeps_its_parts() {
    // Days of work.
    let (scheduler, sweep) = (host_scheduler().await, load(&slow_decay(1 << 32, 10)));
    let folder = TempDir::new().unwrap();
    let directory = RunDirectory::open_or_create(&folder, &sweep.schema().unwrap()).await.unwrap();
    let (sender, mut stored) = mpsc::unbounded();
    let solve =
        directory.solve(&scheduler, sweep).on_progress(move |now| _ = sender.unbounded_send(now.stored()));
    let task = tokio::spawn(solve.into_future());
    let first_part = in_task(async move { stored.by_ref().skip(1).next().await.unwrap() }).await;
    task.abort();
    until("the task is gone", || {
        futures::executor::block_on(scheduler.snapshot()).unwrap().queued_tasks == 0
    });
    assert!(first_part > 0 && directory.status().await.unwrap().missing()[0].start >= first_part);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_directory_takes_neither_another_sweep_nor_another_output() {
    let (scheduler, sweep, folder) = (host_scheduler().await, load(&decay(10)), TempDir::new().unwrap());
    let (schema, other) = (sweep.schema().unwrap(), sweep.clone().rtol(1e-3));
    assert!(matches!(RunDirectory::open(&folder).await, Err(Error::NotRunDirectory { .. })));
    let directory = RunDirectory::open_or_create(&folder, &schema).await.unwrap();
    for error in [
        RunDirectory::open_or_create(&folder, &other.schema().unwrap()).await.unwrap_err(),
        directory.solve(&scheduler, other).await.unwrap_err(),
    ] {
        let Error::DifferentSweep { differences, .. } = error else { panic!("{error}") };
        assert!(differences[0].starts_with("solve.rtol was"), "{differences:?}");
    }
    let error = directory.solve(&scheduler, sweep).device("gpu").await.unwrap_err();
    assert!(matches!(error, Error::Sweep(_)), "{error}");

    for error in [
        ResultsWriter::create(folder.path().join("all.parquet")).await.unwrap_err(),
        AtomicFile::create(folder.path().join("_manifest.json")).unwrap_err(),
        RunDirectory::open_or_create(folder.path().join("a/b"), &schema).await.unwrap_err(),
    ] {
        assert!(
            matches!(error, Error::Create { .. })
                && error.to_string().contains("a part of the run directory")
        );
    }
    assert_eq!(crate::file_count(&folder), 1);
    AtomicFile::create(folder.path().join("_notes.txt")).unwrap().commit().unwrap();
}
