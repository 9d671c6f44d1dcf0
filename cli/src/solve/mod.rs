//! `clotilla solve`: a linear system, from and to Matrix Market files.

mod direct;
mod system;
mod tolerance;

use std::path::PathBuf;
use std::time::Instant;

use clap::ValueEnum;
use clotilla::{IterativeSolve, Preconditioner, Solution, StopReason};
use clotilla_files::{AtomicFile, MatrixMarket};
use serde_json::json;
use system::System;
use tolerance::Tolerance;

use crate::console::{print_message, print_result, with_build_spinner};
use crate::failure::{Failure, Result};
use crate::format::{pluralize, significant};
use crate::options::GlobalOptions;
use crate::paths::Paths;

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
    #[arg(long, value_name = "R", default_value = "1e-8", allow_hyphen_values = true)]
    #[arg(value_parser = parse_tolerance)]
    rtol: f64,

    /// Apply --rtol to the residual with each row divided by the matrix's largest entry in that row
    #[arg(long)]
    scaled_residual: bool,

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
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.matrix).input(&self.rhs).output(&self.out)
    }

    fn tolerance(&self) -> Tolerance {
        Tolerance { rtol: self.rtol, is_scaled: self.scaled_residual }
    }

    /// The task of an iterative method, or `None` for `lu`.
    fn iterative_task(&self, System { matrix, b }: &System) -> Option<IterativeSolve<f64>> {
        let task = match self.method {
            Method::Cg => IterativeSolve::cg(matrix, b),
            Method::Bicgstab => IterativeSolve::bicgstab(matrix, b),
            Method::Gmres => IterativeSolve::gmres(matrix, b),
            Method::Lu => return None,
        };
        let task = self.tolerance().apply(task).max_iterations(self.max_iterations).restart(self.restart);
        Some(self.preconditioner.into_iter().fold(task, |task, choice| task.preconditioner(choice.into())))
    }

    /// Why a solve did not converge, and what to try.
    fn diagnosis(&self, system: &System, solution: &Solution<Vec<f64>>) -> String {
        if solution.scaled_residual() <= self.rtol {
            return "its rows differ greatly in size: try --scaled-residual, which is within --rtol".into();
        } else if self.method == Method::Lu {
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

/// A solve that ran to its end, whether or not it converged.
struct Attempt {
    solution: Solution<Vec<f64>>,
    /// The id of the device that solved it.
    device: String,
    seconds: f64,
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let out = AtomicFile::create(&arguments.out)?;
    let system = System::read(&arguments.matrix, arguments.rhs.as_deref())?;
    if let Some(row) = system.inconsistent_row() {
        let (path, matrix) = (arguments.matrix.display(), system.describe());
        return Err(Failure::Input(format!(
            "{path}: this {matrix} is singular: row {row} is zero, and its right side is not"
        )));
    }
    let (attempt, result) = match solve(arguments, &system, options).await {
        Ok(attempt) => {
            let written = write_if_converged(arguments, &system, &attempt.solution, out);
            (Some(attempt), written)
        }
        Err(failure) => (None, Err(failure)),
    };
    // Scripts get the object with every exit status but that of bad input.
    match (&result, &attempt) {
        (Err(Failure::Input(_)), _) => {}
        _ if options.json => print_result(json_summary(arguments, &system, attempt.as_ref()))?,
        (Ok(()), Some(attempt)) => print_result(text_summary(arguments, &system, attempt))?,
        _ => {}
    }
    result
}

async fn solve(arguments: &Arguments, system: &System, options: &GlobalOptions) -> Result<Attempt> {
    let Some(task) = arguments.iterative_task(system) else {
        let task = direct::factorisation(system)?;
        let (scheduler, start) = (options.start_scheduler_for(&task).await?, Instant::now());
        let solution = direct::solve(&scheduler, system, task, arguments.tolerance()).await?;
        return Ok(Attempt { solution, device: "host".into(), seconds: start.elapsed().as_secs_f64() });
    };
    let scheduler = options.start_scheduler_for(&task).await?;
    with_build_spinner(scheduler.prepare_once(&task)).await?;
    let (solution, report) = scheduler.submit(task).with_report().await?;
    let device = report.shares().first().map(|share| share.device().id().to_owned()).unwrap_or_default();
    Ok(Attempt { solution, device, seconds: report.elapsed().as_secs_f64() })
}

fn write_if_converged(
    arguments: &Arguments,
    system: &System,
    solution: &Solution<Vec<f64>>,
    mut out: AtomicFile,
) -> Result<()> {
    if !solution.converged() {
        return Err(Failure::Runtime(format!(
            "{} did not converge on this {}: {}\n\
             the {} residual is {:.3e}, above --rtol {:e}; nothing was written",
            spelling(arguments.method),
            system.describe(),
            arguments.diagnosis(system, solution),
            if arguments.scaled_residual { "scaled" } else { "true" },
            arguments.tolerance().residual(solution),
            arguments.rtol,
        )));
    }
    arguments.tolerance().warning(solution).into_iter().for_each(print_message);
    MatrixMarket::write_vector(&mut out, solution.x())
        .map_err(|error| Failure::write_failed(&arguments.out, error))?;
    Ok(out.commit()?)
}

/// The name of the preconditioner that an iterative method used.
fn preconditioner_used(solution: &Solution<Vec<f64>>) -> Option<String> {
    let mut names = PreconditionerName::value_variants().iter().copied();
    names.find(|&name| solution.preconditioner() == name.into()).map(spelling)
}

/// With no `attempt`, the solve failed before it had a solution, and what it would have told is null.
fn json_summary(arguments: &Arguments, system: &System, attempt: Option<&Attempt>) -> serde_json::Value {
    let solution = attempt.map(|attempt| &attempt.solution);
    let iterated = solution.filter(|_| arguments.method != Method::Lu);
    json!({
        "rows": system.matrix.rows(),
        "columns": system.matrix.rows(),
        "entries": system.matrix.values().len(),
        "method": spelling(arguments.method),
        "preconditioner": iterated.and_then(preconditioner_used),
        "converged": solution.is_some_and(Solution::converged),
        "stop_reason": iterated.map(|solution| solution.stop_reason().to_string().replace(' ', "_")),
        "iterations": iterated.map(Solution::iterations),
        "residual": solution.map(Solution::relative_residual),
        "scaled_residual": solution.map(Solution::scaled_residual),
        "device": attempt.map(|attempt| &attempt.device),
        "seconds": attempt.map(|attempt| attempt.seconds),
    })
}

fn text_summary(
    arguments: &Arguments,
    system: &System,
    Attempt { solution, device, seconds }: &Attempt,
) -> String {
    let preconditioner = preconditioner_used(solution).filter(|_| arguments.method != Method::Lu);
    let details = preconditioner
        .map(|name| format!(" ({}, preconditioner {name})", pluralize(solution.iterations(), "iteration")));
    let scaled =
        arguments.scaled_residual.then(|| format!("\nscaled residual = {:.3e}", solution.scaled_residual()));
    format!(
        "solved a {} by {}{} on {device} in {} s\ntrue residual ‖b − Ax‖ / ‖b‖ = {:.3e}{}",
        system.describe(),
        spelling(arguments.method),
        details.unwrap_or_default(),
        significant(*seconds, 2),
        solution.relative_residual(),
        scaled.unwrap_or_default(),
    )
}
