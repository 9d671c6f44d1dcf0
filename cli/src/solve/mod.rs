//! `clotilla solve`: a linear system, from and to Matrix Market files.

mod direct;
mod system;

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;
use clotilla::{IterativeSolve, Preconditioner, Solution, StopReason};
use clotilla_files::{AtomicFile, MatrixMarket};
use serde_json::json;
use system::System;

use crate::console::print_result;
use crate::failure::{Failure, Result};
use crate::format::{pluralize, significant};
use crate::options::GlobalOptions;

#[derive(clap::Args)]
pub struct Arguments {
    /// The square matrix, as a Matrix Market file
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,

    /// The right side, as a Matrix Market file of one column [default: all ones]
    #[arg(long, value_name = "B.mtx")]
    rhs: Option<PathBuf>,

    /// How to solve it
    #[arg(long, ignore_case = true)]
    method: Method,

    /// The most that the true ‖b − Ax‖ / ‖b‖ may be
    #[arg(long, value_name = "R", default_value = "1e-8", allow_hyphen_values = true, value_parser = parse_tolerance)]
    rtol: f64,

    /// For the iterative methods [default: jacobi where the diagonal allows]
    #[arg(long, ignore_case = true)]
    preconditioner: Option<PreconditionerName>,

    /// For the iterative methods
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_iterations: u64,

    /// The iterations of gmres between restarts
    #[arg(long, value_name = "N", default_value_t = 30)]
    restart: usize,

    /// Where to write the solution, if it is within the tolerance
    #[arg(long, value_name = "X.mtx")]
    out: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Method {
    /// Conjugate gradients, for a symmetric positive definite matrix
    Cg,
    /// BiCGStab, for any matrix
    Bicgstab,
    /// Restarted GMRES, for any matrix
    Gmres,
    /// Dense LU with partial pivoting, on the host device
    Lu,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreconditionerName {
    None,
    Jacobi,
    Ilu0,
}

impl From<PreconditionerName> for Preconditioner {
    fn from(choice: PreconditionerName) -> Self {
        match choice {
            PreconditionerName::None => Self::None,
            PreconditionerName::Jacobi => Self::Jacobi,
            PreconditionerName::Ilu0 => Self::Ilu0,
        }
    }
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rtol| (0.0..f64::INFINITY).contains(rtol))
        .ok_or("it must be a finite number, not negative")
}

/// How the command line spells `choice`.
fn spelling(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

impl Arguments {
    /// The task of an iterative method, or `None` for `lu`.
    fn iterative_task(&self, System { matrix, b }: &System) -> Option<IterativeSolve<f64>> {
        let task = match self.method {
            Method::Cg => IterativeSolve::cg(matrix, b),
            Method::Bicgstab => IterativeSolve::bicgstab(matrix, b),
            Method::Gmres => IterativeSolve::gmres(matrix, b),
            Method::Lu => return None,
        };
        let task = task.rtol(self.rtol).max_iterations(self.max_iterations).restart(self.restart);
        Some(self.preconditioner.into_iter().fold(task, |task, choice| task.preconditioner(choice.into())))
    }

    /// Why a solve did not converge, and what to try.
    fn diagnosis(&self, system: &System, solution: &Solution<Vec<f64>>) -> String {
        if self.method == Method::Lu {
            return "the matrix is too close to singular for that tolerance".into();
        }
        let advice = match solution.stop_reason() {
            _ if self.method == Method::Cg && !system.is_symmetric() => {
                "cg needs a symmetric matrix, which this is not: try gmres, bicgstab or lu"
            }
            _ if system.has_zero_on_diagonal() => {
                "zeros on its diagonal leave no preconditioner, and it may be singular: try --method lu"
            }
            StopReason::IterationLimit => {
                "try more --max-iterations, --preconditioner ilu0, or another --method"
            }
            _ => "the matrix may be singular: try another --method, --preconditioner or --rtol",
        };
        format!(
            "{} after {}; {advice}",
            solution.stop_reason(),
            pluralize(solution.iterations(), "iteration")
        )
    }
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let mut out = AtomicFile::create(&arguments.out)?;
    let system = System::read(&arguments.matrix, arguments.rhs.as_deref())?;
    let (rows, entries) = (system.matrix.rows(), system.matrix.values().len());
    let described = system::describe(rows, rows, entries);
    if let Some(row) = system.inconsistent_row() {
        let path = arguments.matrix.display();
        return Err(Failure::Input(format!(
            "{path}: this {described} is singular: row {row} is zero, and its right side is not"
        )));
    }

    let (solution, device, seconds) = match arguments.iterative_task(&system) {
        Some(task) => {
            let scheduler = options.start_scheduler_for(&task).await?;
            scheduler.prepare_once(&task).await?;
            let (solution, report) = scheduler.submit(task).with_report().await?;
            let device = report.shares().first().map(|share| share.device().id().to_owned());
            (solution, device.unwrap_or_default(), report.elapsed().as_secs_f64())
        }
        None => {
            let task = direct::factorisation(&system)?;
            let (scheduler, start) = (options.start_scheduler_for(&task).await?, Instant::now());
            (
                direct::solve(&scheduler, &system, task, arguments.rtol).await?,
                "host".into(),
                start.elapsed().as_secs_f64(),
            )
        }
    };
    if solution.converged() {
        MatrixMarket::write_vector(&mut out, solution.x())
            .map_err(|error| Failure::write_failed(&arguments.out, error))?;
        out.commit()?;
    }

    let (method, residual) = (spelling(arguments.method), solution.relative_residual());
    let iterated = (arguments.method != Method::Lu).then_some(&solution);
    let used = |solution: &Solution<_>| {
        PreconditionerName::value_variants()
            .iter()
            .copied()
            .find(|&choice| solution.preconditioner() == choice.into())
    };
    let preconditioner = iterated.and_then(used).map(spelling);
    if options.json {
        let stop_reason = iterated.map(|solution| solution.stop_reason().to_string().replace(' ', "_"));
        print_result(json!({
            "rows": rows, "columns": rows, "entries": entries, "method": method, "preconditioner": preconditioner,
            "converged": solution.converged(), "stop_reason": stop_reason,
            "iterations": iterated.map(Solution::iterations), "residual": residual, "device": device, "seconds": seconds,
        }))?;
    } else if solution.converged() {
        let how = preconditioner.map(|name| {
            format!(" ({}, preconditioner {name})", pluralize(solution.iterations(), "iteration"))
        });
        print_result(format_args!(
            "solved a {described} by {method}{} on {device} in {} s",
            how.unwrap_or_default(),
            significant(seconds, 2)
        ))?;
        print_result(format_args!("true residual ‖b − Ax‖ / ‖b‖ = {residual:.3e}"))?;
    }
    if solution.converged() {
        return Ok(());
    }
    Err(Failure::Runtime(format!(
        "{method} did not converge on this {described}: {}\nthe true residual is {residual:.3e}, above --rtol {:e}; nothing was written",
        arguments.diagnosis(&system, &solution),
        arguments.rtol,
    )))
}
