//! The requests that clients make. Each checks its own result.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use clotilla::{Error, Gemv, Matrix, Priority, Scale, Scheduler, Sweep, TrySubmitError};
use clotilla_tests::sweeps::{assert_decayed, decay, load, slow_decay};
use futures::{StreamExt, TryStreamExt};

/// How many distinct models, and how many short-lived tenants, there have been.
pub static MODELS: AtomicU64 = AtomicU64::new(0);
pub static NAMES: AtomicU64 = AtomicU64::new(0);

/// Makes one request, chosen by the bits of `random`, checks the result, and says how it ended.
pub async fn request(scheduler: &Scheduler, random: u64) -> Result<&'static str, Error> {
    let priority = [Priority::Low, Priority::Normal, Priority::High][(random >> 8) as usize % 3];
    let members = 2 + (random >> 16) % 20_000;
    match random % 8 {
        0 => {
            let chunks: Vec<_> =
                scheduler.stream(load(&decay(members))).priority(priority).try_collect().await?;
            assert_decayed(&chunks, members);
            Ok("sweep, streamed")
        }
        1 => match scheduler.try_submit(load(&decay(members)).reduce()) {
            Ok(task) => {
                assert_eq!(task.priority(priority).await?.member_count(), members);
                Ok("sweep, admitted at once")
            }
            Err(TrySubmitError::Full(_)) => Ok("sweep, refused at once"),
            Err(_) => Err(Error::ShutDown),
        },
        2 => {
            let statistics = scheduler.submit(load(&decay(members)).reduce()).priority(priority).await?;
            let least = statistics.at_end()[0].min().unwrap();
            assert!(least.member() == members - 1 && (least.value() - f64::exp(-2.0)).abs() < 1e-6);
            Ok("sweep, reduced")
        }
        3 => {
            let endless = scheduler.submit(load(&slow_decay(1 << 32, 100)).reduce());
            match endless.timeout(Duration::from_millis(members / 20)).await {
                Err(Error::Timeout { .. }) => Ok("sweep, timed out"),
                other => other.map(|_| panic!("an endless sweep ended")),
            }
        }
        4 => scheduler
            .stream(load(&decay(1 << 32)))
            .next()
            .await
            .unwrap()
            .map(|_| "sweep, dropped after a chunk"),
        5 => new_model(scheduler, None).await.map(|()| "sweep of a new model"),
        6 => resident(scheduler, members as usize).await,
        _ => {
            let (rows, x) = (members as usize / 10, (random % 1000) as f64);
            let ones = Matrix::from_row_major(rows, 50, vec![1.0; rows * 50])?;
            assert_eq!(
                scheduler.submit(Gemv::new(ones, vec![x; 50])).priority(priority).await?,
                vec![50.0 * x; rows]
            );
            Ok("product")
        }
    }
}

/// Makes a request as a tenant that has never been seen. Two hundred more come and go meanwhile.
pub async fn as_new_tenant(scheduler: &Scheduler, random: u64) -> Result<&'static str, Error> {
    let new_tenant = || scheduler.tenant(format!("visitor-{}", NAMES.fetch_add(1, Relaxed)));
    for _ in 0..200 {
        drop(new_tenant().try_submit(Scale::new(2.0, vec![1.0])));
    }
    let tenant = new_tenant();
    if !(random >> 4).is_multiple_of(8) {
        return request(&tenant, random).await;
    }
    let cancel = async {
        tokio::time::sleep(Duration::from_millis((random >> 16) % 100)).await;
        tenant.cancel_tasks();
    };
    match futures::join!(tenant.submit(load(&slow_decay(1 << 32, 100)).reduce()), cancel).0 {
        Err(Error::Cancelled) => Ok("sweep, cancelled with its tenant"),
        other => other.map(|_| panic!("an endless sweep ended")),
    }
}

/// Solves a model that has never been seen. On a given OpenCL `device`, that takes a build.
pub async fn new_model(scheduler: &Scheduler, device: Option<&str>) -> Result<(), Error> {
    let (sweep, rate) = numbered_model(MODELS.fetch_add(1, Relaxed));
    let statistics =
        device.into_iter().fold(scheduler.submit(sweep.reduce()), |task, id| task.device(id)).await?;
    let least = statistics.at_end()[0].min().unwrap().value();
    assert!((least - f64::exp(-2.0 * rate)).abs() < 1e-6, "{least} at the rate {rate}");
    Ok(())
}

/// A sweep of y = exp(-rate k t), and its rate. The rate is written into the equation, so each number gives
/// other code. Consecutive numbers give rates far apart, so another model's result would be noticed.
pub fn numbered_model(number: u64) -> (Sweep<f64>, f64) {
    let rate = 0.5 + (number as f64 * std::f64::consts::FRAC_1_PI).fract();
    (load(&decay(16).replace("-k * y", &format!("-k * y * {rate}"))), rate)
}

/// Keeps a vector of this length on a device, and reads it back.
async fn resident(scheduler: &Scheduler, length: usize) -> Result<&'static str, Error> {
    let round_trip = async {
        let doubled = scheduler.submit(Scale::new(2.0, vec![length as f64; length]).keep()).await?;
        scheduler.download(&doubled).await
    };
    match round_trip.await {
        Ok(values) => {
            assert_eq!(values, vec![2.0 * length as f64; length]);
            Ok("resident vector")
        }
        Err(Error::ResidentQuota { tenant, .. }) if tenant == "capped" => {
            Ok("resident vector, over its quota")
        }
        Err(Error::DataLost { .. }) => Ok("resident vector, lost with its device"),
        Err(error) => Err(error),
    }
}
