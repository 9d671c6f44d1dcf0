//! The program of a new user, which `test-install` builds outside the checkout.

use std::ops::ControlFlow;

use clotilla::{Axis, Gemv, Matrix, Model, Scheduler, Sweep};
use clotilla_files::{Error, ResultsReader, ResultsWriter};

fn main() -> Result<(), Error> {
    futures::executor::block_on(async {
        let scheduler = Scheduler::builder().start().await?;
        let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
        let sweep = Sweep::<f64>::new(decay, 0.0..1.0).vary("k", Axis::linspace(0.1, 5.0, 101));
        let matrix = scheduler.upload(Matrix::from_row_major(2, 2, [1.0, 2.0, 3.0, 4.0])?).await?;

        for device in scheduler.devices().iter().filter(|device| device.supports_f64()) {
            let ensemble = scheduler.submit(sweep.clone()).device(device.id()).await?;
            assert_eq!(ensemble.len(), 101);
            for member in ensemble.iter() {
                assert!((member.state("y").unwrap() - (-member.varied("k").unwrap()).exp()).abs() < 1e-5);
            }
            let product = scheduler.submit(Gemv::new(&matrix, [1.0, 1.0])).device(device.id()).await?;
            assert_eq!(product, [3.0, 7.0]);
            println!("{}: the sweep and the resident product are right", device.id());
        }

        let writer = ResultsWriter::create("decay.parquet").await?;
        writer.write(&sweep.schema()?, scheduler.stream(sweep)).await?;
        let mut rows = 0;
        ResultsReader::open("decay.parquet")?.for_each_row(["k", "y"], |row| {
            assert!((row[1].as_number().unwrap() - (-row[0].as_number().unwrap()).exp()).abs() < 1e-5);
            rows += 1;
            ControlFlow::Continue(())
        })?;
        assert_eq!(rows, 101);
        println!("the Parquet file is right");
        Ok(())
    })
}
