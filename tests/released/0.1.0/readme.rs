//! The program in the README.

use clotilla::{Axis, Gemv, Matrix, Model, Scheduler, Sweep};

#[tokio::main] // or any other executor
async fn main() -> Result<(), clotilla::Error> {
    let scheduler = Scheduler::builder().start().await?;

    // A sweep is shared among the devices.
    let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
    let sweep = Sweep::<f64>::new(decay, 0.0..1.0).vary("k", Axis::linspace(0.1, 5.0, 1003));
    for member in &scheduler.submit(sweep).await? {
        let (k, y) = (member.varied("k").unwrap(), member.state("y").unwrap());
        assert!((y - (-k).exp()).abs() < 1e-6);
    }

    // A matrix stays on its device, and any thread may multiply by it.
    let matrix = scheduler.upload(Matrix::from_row_major(3, 2, vec![1.0; 6])?).await?;
    assert_eq!(scheduler.submit(Gemv::new(&matrix, [1.0, 2.0])).await?, [3.0; 3]);
    Ok(())
}
