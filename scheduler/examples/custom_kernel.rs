//! Computes `a * sin(x) + y` in two ways: as a safe expression, and as a kernel in OpenCL C.

use clotilla::{Elementwise, Error, Kernel, Scheduler};

const LEN: usize = 1_000_003;
const SOURCE: &str = "
__kernel void wave(ulong len, float a, __global const float *x, __global float *y) {
    const size_t i = get_global_id(0);
    if (i < len) y[i] += a * sin(x[i]);
}";

async fn run() -> Result<(), Error> {
    let scheduler = Scheduler::builder().start().await?;
    let (a, x) = (2.5, (0..LEN).map(|index| index as f32 / 1e5).collect::<Vec<_>>());
    let check = |what: &str, result: &[f32]| {
        assert_eq!(result.len(), LEN);
        assert!(x.iter().zip(result).all(|(x, value)| (value - (a * x.sin() + 1.0)).abs() < 1e-5));
        println!("{what}: {LEN} right values");
    };
    let (x, y) = (scheduler.upload(&x[..]).await?, scheduler.upload(vec![1.0; LEN]).await?);

    // An expression is checked, is fused into one pass, and runs on any device.
    let expression = Elementwise::new("a * sin(x) + y").scalar("a", a).vector("x", &x).vector("y", &y);
    for device in scheduler.devices() {
        let result = scheduler.submit(expression.clone()).device(device.id()).await?;
        check(&format!("the expression on {}", device.name()), &result);
    }

    // A kernel can access any memory, so its caller vouches for its bounds. It needs an OpenCL device.
    let call =
        Kernel::new(SOURCE, "wave").call([LEN]).guards_tail().item_count().scalar(a).input(&x).update(&y);
    // SAFETY: the kernel touches only the first `len` values of each buffer, and writes only `y`.
    check("the kernel", &scheduler.submit(unsafe { call.build() }).await?);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    Ok(futures::executor::block_on(run())?)
}
