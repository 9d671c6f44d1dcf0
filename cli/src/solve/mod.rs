//! `clotilla solve`: a linear system, from and to Matrix Market files.

mod answer;
mod direct;
mod least_squares;
mod system;
mod tolerance;

use std::path::PathBuf;

use answer::{Answer, Attempt, device_of};
use clap::ValueEnum;
use clotilla::sparse::IterativeSolveMany;
use clotilla::{Matrix, Preconditioner, StopReason};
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
    /// The matrix, as a Matrix Market file. Only qr takes one that is not square
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,

    /// The right sides, as the columns of a Matrix Market file [default: all ones]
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
    /// Dense LU with partial pivoting
    Lu,
    /// Dense QR with column pivoting: least squares, for a matrix of any shape and rank
    Qr,
}

#[derive(Clone, Copy, ValueEnum)]
enum PreconditionerName {
    /// No preconditioner
    None,
    /// The inverse of the diagonal
    Jacobi,
    /// Incomplete LU with no fill-in
    Ilu0,
    /// Incomplete Cholesky with no fill-in, for a symmetric positive definite matrix
    Ic0,
    /// Smoothed-aggregation multigrid, for diffusion and the like
    Amg,
}

impl From<PreconditionerName> for Preconditioner {
    fn from(choice: PreconditionerName) -> Self {
        match choice {
            PreconditionerName::None => Self::None,
            PreconditionerName::Jacobi => Self::Jacobi,
            PreconditionerName::Ilu0 => Self::Ilu0,
            PreconditionerName::Ic0 => Self::Ic0,
            PreconditionerName::Amg => Self::Amg,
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

    /// The task of an iterative method, or `None` for a direct one.
    fn iterative_task(&self, system: &System) -> Result<Option<IterativeSolveMany<f64>>> {
        let new = match self.method {
            Method::Cg => IterativeSolveMany::cg,
            Method::Bicgstab => IterativeSolveMany::bicgstab,
            Method::Gmres => IterativeSolveMany::gmres,
            Method::Lu | Method::Qr => return Ok(None),
        };
        let task = new(&system.matrix, system.sides_matrix(|_| 1.0)?).rtol(self.rtol);
        let task = task.max_iterations(self.max_iterations).restart(self.restart);
        let task = if self.scaled_residual { task.stop_on_scaled_residual() } else { task };
        Ok(Some(
            self.preconditioner.into_iter().fold(task, |task, choice| task.preconditioner(choice.into())),
        ))
    }

    /// Why a solve did not converge, and what to try.
    fn diagnosis(&self, system: &System, answer: &Answer) -> String {
        if answer.scaled_residual <= self.rtol {
            return "its rows differ greatly in size: try --scaled-residual, which is within --rtol".into();
        }
        let Some(iterations) = answer.iterations else {
            return "the matrix is too close to singular for that tolerance".into();
        };
        let advice = match iterations.stop_reason {
            _ if self.method == Method::Cg && !system.is_symmetric() => {
                "cg needs a symmetric matrix, which this is not: try gmres, bicgstab or lu"
            }
            _ if system.has_zero_on_diagonal() => {
                "zeros on its diagonal leave no preconditioner, and it may be singular: try --method lu"
            }
            StopReason::IterationLimit if iterations.preconditioner != Preconditioner::Jacobi => {
                "try more --max-iterations, or another --preconditioner or --method"
            }
            StopReason::IterationLimit if self.method == Method::Cg => {
                "try more --max-iterations, --preconditioner ic0 or amg, or another --method"
            }
            StopReason::IterationLimit => {
                "try more --max-iterations, --preconditioner ilu0, or another --method"
            }
            _ => "the matrix may be singular: try another --method, --preconditioner or --rtol",
        };
        format!("{} after {}; {advice}", iterations.stop_reason, pluralize(iterations.count, "iteration"))
    }
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let out = AtomicFile::create(&arguments.out)?;
    let is_least_squares = arguments.method == Method::Qr;
    let system = System::read(&arguments.matrix, arguments.rhs.as_deref(), is_least_squares)?;
    if let Some(row) = system.inconsistent_row().filter(|_| !is_least_squares) {
        let (path, matrix) = (arguments.matrix.display(), system.describe());
        return Err(Failure::Input(format!(
            "{path}: this {matrix} is singular: row {row} is zero, and its right side is not"
        )));
    }
    let (attempt, result) = match solve(arguments, &system, options).await {
        Ok(attempt) => {
            let written = write_if_converged(arguments, &system, &attempt, out);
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
    if arguments.method == Method::Qr {
        let scales = least_squares::Scales::equilibrating(&system.matrix);
        let task = scales.task(system)?;
        let scheduler = options.start_scheduler_for(&task).await?;
        return least_squares::solve(&scheduler, system, scales, task, arguments.tolerance()).await;
    }
    let Some(task) = arguments.iterative_task(system)? else {
        let task = direct::factorisation(system)?;
        let scheduler = options.start_scheduler_for(&task).await?;
        return direct::solve(&scheduler, system, task, arguments.tolerance()).await;
    };
    let scheduler = options.start_scheduler_for(&task).await?;
    with_build_spinner(scheduler.prepare_once(&task)).await?;
    let (solutions, report) = scheduler.submit(task).with_report().await?;
    let (x, rows) = (solutions.x().values(), system.matrix.rows());
    let answer = |(index, column)| Answer::new(x[index * rows..(index + 1) * rows].to_vec(), column);
    let answers = solutions.columns().iter().enumerate().map(answer).collect();
    Ok(Attempt { answers, rank: None, device: device_of(&report), seconds: report.elapsed().as_secs_f64() })
}

fn write_if_converged(
    arguments: &Arguments,
    system: &System,
    attempt: &Attempt,
    mut out: AtomicFile,
) -> Result<()> {
    let (answers, tolerance) = (&attempt.answers, arguments.tolerance());
    if let Some((index, answer)) = answers.iter().enumerate().find(|(_, answer)| !answer.converged) {
        return Err(Failure::Runtime(format!(
            "{} did not converge on this {}{}: {}\n\
             the {} residual is {:.3e}, above --rtol {:e}; nothing was written",
            spelling(arguments.method),
            system.describe(),
            if answers.len() > 1 { format!(", for right side {}", index + 1) } else { String::new() },
            arguments.diagnosis(system, answer),
            if arguments.scaled_residual { "scaled" } else { "true" },
            tolerance.residual(answer),
            arguments.rtol,
        )));
    }
    let (rows, columns) = (system.matrix.rows(), system.matrix.columns());
    if let Some(rank) = attempt.rank.filter(|&rank| rank < rows.min(columns)) {
        print_message(format_args!(
            "warning: the matrix has rank {rank}, so many solutions fit equally well; this one has the least norm"
        ));
    } else if attempt.rank.is_none_or(|rank| rank == rows) {
        answers.iter().find_map(|answer| tolerance.warning(answer)).into_iter().for_each(print_message);
    }
    let values = Vec::from_iter(answers.iter().flat_map(|answer| answer.x.iter().copied()));
    MatrixMarket::write_matrix(&mut out, &Matrix::from_column_major(columns, answers.len(), values)?)
        .map_err(|error| Failure::write_failed(&arguments.out, error))?;
    Ok(out.commit()?)
}

/// The name of the preconditioner that an iterative method used.
fn preconditioner_name(used: Preconditioner) -> Option<String> {
    PreconditionerName::value_variants().iter().copied().find(|&name| used == name.into()).map(spelling)
}

/// With no `attempt`, the solve failed before it had a solution, and what it would have told is null.
fn json_summary(arguments: &Arguments, system: &System, attempt: Option<&Attempt>) -> serde_json::Value {
    let iterations = attempt.and_then(Attempt::iterations);
    json!({
        "rows": system.matrix.rows(),
        "columns": system.matrix.columns(),
        "entries": system.matrix.values().len(),
        "right_sides": system.sides.len(),
        "method": spelling(arguments.method),
        "preconditioner": iterations.and_then(|it| preconditioner_name(it.preconditioner)),
        "converged": attempt.is_some_and(|attempt| attempt.answers.iter().all(|answer| answer.converged)),
        "stop_reason": iterations.map(|it| it.stop_reason.to_string().replace(' ', "_")),
        "iterations": iterations.map(|it| it.count),
        "rank": attempt.and_then(|attempt| attempt.rank),
        "residual": attempt.map(|attempt| attempt.largest(|answer| answer.residual)),
        "scaled_residual": attempt.map(|attempt| attempt.largest(|answer| answer.scaled_residual)),
        "device": attempt.map(|attempt| &attempt.device),
        "seconds": attempt.map(|attempt| attempt.seconds),
    })
}

fn text_summary(arguments: &Arguments, system: &System, attempt: &Attempt) -> String {
    let iterations = attempt.iterations().and_then(|it| {
        let name = preconditioner_name(it.preconditioner)?;
        Some(format!(" ({}, preconditioner {name})", pluralize(it.count, "iteration")))
    });
    let details = iterations.or(attempt.rank.map(|rank| format!(" (rank {rank})")));
    let (sides, largest) = match system.sides.len() {
        1 => (String::new(), ""),
        count => (format!(" for {count} right sides"), "largest "),
    };
    let scaled = arguments.scaled_residual.then(|| {
        format!("\n{largest}scaled residual = {:.3e}", attempt.largest(|answer| answer.scaled_residual))
    });
    format!(
        "solved a {}{sides} by {}{} on {} in {} s\n{largest}true residual ‖b − Ax‖ / ‖b‖ = {:.3e}{}",
        system.describe(),
        spelling(arguments.method),
        details.unwrap_or_default(),
        attempt.device,
        significant(attempt.seconds, 2),
        attempt.largest(|answer| answer.residual),
        scaled.unwrap_or_default(),
    )
}
