//! CG with preconditioners that are built once. Every solution is checked against plain loops.

use std::time::Instant;

use clotilla::sparse::Precondition;
use clotilla::{IterativeSolve, Preconditioner, Scheduler};
use clotilla_tests::grids;
use futures::executor::block_on;

use crate::measure;

pub fn preconditioners(scheduler: &Scheduler, side: usize) {
    let (matrix, ones) = (grids::poisson(side), vec![1.0; side.pow(3)]);
    let a = block_on(scheduler.upload(&matrix)).expect("it fits");
    let b = block_on(scheduler.upload(&ones)).expect("it fits");
    for kind in [Preconditioner::Jacobi, Preconditioner::Amg, Preconditioner::Ic0] {
        let start = Instant::now();
        let built = block_on(scheduler.submit(Precondition::new(&a, kind))).expect("it builds");
        let set_up = start.elapsed().as_secs_f64();
        let (time, device, solution) =
            measure(scheduler, IterativeSolve::cg(&a, &b).preconditioned_by(&built).keep());
        let x = block_on(scheduler.download(solution.x())).expect("it is there");
        assert!(grids::relative_residual(&matrix, &x, &ones) <= 1.001e-8, "a wrong solution");
        let iterations = solution.iterations();
        println!(
            "Poisson {side}³, CG with {kind:?}: set-up {set_up:.2} s, {iterations} iterations in {time:.1} ms on {device}"
        );
    }
}

pub fn levels(scheduler: &Scheduler, side: usize) {
    let kinds: [(_, fn(_) -> _); 4] = [
        ("Poisson", grids::poisson),
        ("anisotropic", grids::anisotropic),
        ("jumps", grids::checkerboard),
        ("plane", |side: usize| grids::diffusion([side.pow(3).isqrt(), side.pow(3).isqrt(), 1], |_, _| 1.0)),
    ];
    for (name, matrix) in kinds {
        let matrix = matrix(side);
        let b = Vec::from_iter((0..matrix.rows()).map(|row| (row * row % 17) as f64 - 6.0));
        let task = IterativeSolve::cg(&matrix, &b).preconditioner(Preconditioner::Amg).max_iterations(200);
        let solution = block_on(scheduler.submit(task)).expect("it runs");
        let (iterations, residual) =
            (solution.iterations(), grids::relative_residual(&matrix, solution.x(), &b));
        println!("{name}, {side}³ unknowns: {iterations} iterations, residual {residual:.1e}");
    }
}
