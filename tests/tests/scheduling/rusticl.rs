//! Mesa's Rusticl on llvmpipe, which wants scalar code and cuts long loops short.

use clotilla::{Error, Gemv, Kernel, Matrix, Sweep, Values};
use clotilla_tests::sweeps::decay;
use clotilla_tests::{Drivers, start};
use futures::TryStreamExt;
use futures::executor::block_on;

use crate::problems;

#[test]
fn rusticl_without_a_device_names_its_switch() {
    Drivers::Rusticl.run_with(
        |command, _| _ = command.env("RUSTICL_ENABLE", "none"),
        || assert!(problems(&start(&[])).contains("RUSTICL_ENABLE")),
    );
}

#[test]
fn a_loop_that_llvmpipe_cuts_short_fails_its_task() {
    Drivers::Rusticl.run(|| {
        let scheduler = start(&["cpu"]);
        let source = "kernel void mix(global uint *x, uint count) {
            for (uint i = 0; i < count; i++) x[0] = 3 * x[0] + i;
            if (count % 2) return;
            x[0] += 1;
        }";
        let mix = |count: u32| {
            let call = Kernel::new(source, "mix").call([1]).output::<u32>(1).scalar(count);
            // SAFETY: the kernel has one work-item, which uses one value.
            block_on(scheduler.submit(unsafe { call.build() }))
        };
        for count in [70_000, 70_001] {
            let Err(Error::Task { cause, .. }) = mix(count) else { panic!("{count} iterations passed") };
            assert!(cause.contains("65535 iterations"), "{cause}");
        }
        let expected = (0..60_001).fold(0u32, |x, i| x.wrapping_mul(3).wrapping_add(i));
        assert_eq!(mix(60_001), Ok(vec![expected]));

        let ones = Matrix::from_row_major(3, 100, vec![1f32; 300]).unwrap();
        assert_eq!(block_on(scheduler.submit(Gemv::new(ones, vec![2.0; 100]))), Ok(vec![200.0; 3]));
    });
}

#[test]
fn a_sweep_of_more_steps_than_the_limit_on_loops_is_solved_in_scalar_form() {
    Drivers::Rusticl.run(|| {
        // y = exp(-k t) to t = 1 again, but slowly enough for 70,000 steps in f32.
        let text = decay(41).replace("-k * y", "-k * y / 70000");
        let text = text.replace("time = [0, 1]", "time = [0, 70000]\nmethod = \"rk4\"\ndt = 1");
        let (scheduler, sweep) = (start(&["cpu"]), Sweep::<f32>::from_toml(&text).unwrap());
        assert!(scheduler.kernels(&sweep).unwrap()[0].1.contains("#define LANES 1\n"));
        let chunks: Vec<_> = block_on(scheduler.stream(sweep).try_collect()).unwrap();
        let ends = chunks.iter().flat_map(|chunk| match chunk.column(3) {
            Some(Values::Real(values)) => values,
            _ => panic!("column 3 holds no reals"),
        });
        let errors: Vec<_> = (0..).zip(ends).map(|(k, y)| (y - f32::exp(-0.05 * k as f32)).abs()).collect();
        assert!(errors.len() == 41 && errors.iter().all(|&error| error < 1e-3), "{errors:?}");
    });
}
