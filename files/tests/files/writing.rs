//! Writing a stream of chunks as one file, and reading it back.

use std::fs;
use std::ops::ControlFlow;

use clotilla::{Chunk, Sweep};
use clotilla_files::{Error, Format, ResultsReader, ResultsWriter};
use clotilla_tests::sweeps::{decay, load};
use clotilla_tests::until;
use futures::channel::oneshot;
use futures::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;

use crate::{assert_decay_results, file_count, host_scheduler, in_task};

async fn solved(sweep: &Sweep<f64>) -> Vec<Chunk<f64>> {
    host_scheduler().await.stream(sweep.clone()).try_collect().await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sweep_of_either_precision_reads_back_from_either_format() {
    let (scheduler, folder) = (host_scheduler().await, TempDir::new().unwrap());
    // More than one batch of CSV.
    let double = load(&decay(25_000));
    let single = Sweep::<f32>::from_toml(&decay(300).replace("[solve]", "[solve]\nrtol = 1e-5")).unwrap();
    for name in ["rows.csv", "rows.parquet"] {
        let path = folder.path().join(name);
        let writer = ResultsWriter::create(&path).await.unwrap();
        let writing = writer.write(&double.schema().unwrap(), scheduler.stream(double.clone()));
        let statistics = in_task(writing).await.unwrap();
        assert!((statistics.get("y").unwrap().mean().unwrap() - (1.0 - f64::exp(-2.0)) / 2.0).abs() < 1e-4);
        assert_decay_results(&path, 25_000);

        let writer = in_task(ResultsWriter::create(path.clone())).await.unwrap();
        in_task(writer.write(&single.schema().unwrap(), scheduler.stream(single.clone()))).await.unwrap();
        assert_decay_results(&path, 300);
    }
    assert_eq!(file_count(&folder), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_does_not_depend_on_how_its_rows_were_chunked() {
    let (sweep, folder) = (load(&decay(200)), TempDir::new().unwrap());
    let (chunks, path) = (solved(&sweep).await, folder.path().join("no extension"));
    let pieces = |chunk: &Chunk<f64>| {
        let ranges = chunk.members().flat_map(|member| [member..member, member..member + 1]);
        ranges.map(|members| chunk.slice(members).unwrap()).collect::<Vec<_>>()
    };
    for format in [Format::Csv, Format::Parquet] {
        let mut files = Vec::new();
        for chunks in [chunks.clone(), chunks.iter().flat_map(pieces).collect()] {
            let writer = ResultsWriter::with_format(&path, format).await.unwrap();
            writer.write(&sweep.schema().unwrap(), stream::iter(chunks).map(Ok)).await.unwrap();
            files.push(fs::read(&path).unwrap());
        }
        assert!(files[0] == files[1] && files[0].starts_with(b"PAR1") == (format == Format::Parquet));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_that_fails_or_is_cancelled_leaves_the_old_file() {
    let (sweep, folder) = (load(&decay(100)), TempDir::new().unwrap());
    let (schema, path) = (sweep.schema().unwrap(), folder.path().join("rows.csv"));
    fs::write(&path, "old").unwrap();
    let chunks = solved(&sweep).await;
    let (good, create) = (|| stream::iter(chunks.clone()).map(Ok), || ResultsWriter::create(&path));

    let failing = good().chain(stream::iter([Err(clotilla::Error::ShutDown)]));
    let error = in_task(create().await.unwrap().write(&schema, failing)).await.unwrap_err();
    assert!(matches!(error, Error::Sweep(clotilla::Error::ShutDown)), "{error}");
    let other = load(&decay(100).replace('y', "z")).schema().unwrap();
    let error = in_task(create().await.unwrap().write(&other, good())).await.unwrap_err();
    assert!(matches!(error, Error::ColumnMismatch), "{error}");
    assert_eq!(file_count(&folder), 1);

    let (reached_end, has_reached_end) = oneshot::channel();
    let stalling = good().chain(stream::once(async {
        reached_end.send(()).unwrap();
        std::future::pending().await
    }));
    let task = tokio::spawn(create().await.unwrap().write(&schema, stalling));
    has_reached_end.await.unwrap();
    assert_eq!(file_count(&folder), 2);
    task.abort();
    until("the temporary file is gone", || file_count(&folder) == 1);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_path_is_a_typed_error_with_its_cause() {
    use std::io::ErrorKind::{InvalidInput, NotFound};
    let folder = TempDir::new().unwrap();
    for (name, kind) in [("rows.xlsx", InvalidInput), ("missing/rows.csv", NotFound)] {
        let error = ResultsWriter::create(folder.path().join(name)).await.unwrap_err();
        let Error::Create { path, cause, .. } = error else { panic!("{error}") };
        assert_eq!((path, cause.kind()), (folder.path().join(name), kind));
        let error = ResultsReader::open(folder.path().join(name)).unwrap_err();
        assert!(matches!(&error, Error::Read { cause, .. } if cause.kind() == kind), "{error:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_stops_when_told_and_notices_a_replaced_file() {
    let (scheduler, folder) = (host_scheduler().await, TempDir::new().unwrap());
    for path in ["rows.csv", "rows.parquet"].map(|name| folder.path().join(name)) {
        let write = async |sweep: Sweep<f64>| {
            let writer = ResultsWriter::create(&path).await.unwrap();
            writer.write(&sweep.schema().unwrap(), scheduler.stream(sweep)).await.unwrap();
        };
        write(load(&decay(10))).await;
        let (reader, mut rows) = (ResultsReader::open(&path).unwrap(), 0);
        let count_three = |_: &[_]| {
            rows += 1;
            if rows < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        reader.for_each_row([""; 0], count_three).unwrap();
        assert_eq!(rows, 3);
        assert!(
            matches!(reader.column_index("step"), Err(Error::UnknownColumn { name, .. }) if name == "step")
        );

        write(load(decay(10).split("[sweep]").next().unwrap())).await;
        let error = reader.for_each_row(["steps"], |_| ControlFlow::Continue(())).unwrap_err();
        assert!(error.to_string().ends_with("its columns changed while it was read"), "{error}");
    }
}
