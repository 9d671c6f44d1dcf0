//! Batches on the host device: a run of matrices for each thread.

use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{Host, JobError, yield_now};
use rayon::prelude::*;

use super::MatrixStatus;
use super::matrix::{Factors, cholesky, is_finite, load, lu};
use super::problem::{BatchProblem, Goal};
use crate::dense_host::FaerReal;
use crate::outputs::Results;

/// The work, in multiplications, that one thread takes at a time. Less takes less time than waking it.
const WORK_PER_PIECE: f64 = (1 << 19) as f64;
const OK: u32 = MatrixStatus::Ok as u32;

/// The values of a problem's operands. Those that it does not have are empty.
struct Inputs<'a, T> {
    problem: &'a BatchProblem,
    squares: &'a [T],
    right_sides: &'a [T],
    pivots: &'a [u32],
    statuses: &'a [u32],
}

/// The results of consecutive matrices. `pivots` is empty unless they are wanted.
struct Piece<'a, T> {
    first: usize,
    results: &'a mut [T],
    pivots: &'a mut [u32],
    statuses: &'a mut [u32],
}

pub(super) async fn run<T: FaerReal>(problem: &BatchProblem, host: &Host) -> Result<Results, JobError> {
    let read = async |operand| match operand {
        Some(operand) => host.read(operand).await,
        None => Ok(Bytes::from(Vec::<f64>::new())),
    };
    let (count, factorised) = (problem.count, problem.squares.factorised.as_ref());
    let squares = read(Some(&problem.squares.matrices.values)).await?;
    let right_sides = read(problem.right_sides().map(|b| &b.values)).await?;
    let given = [read(factorised.map(|it| &it[0])).await?, read(factorised.map(|it| &it[1])).await?];
    let inputs = Inputs::<T> {
        problem,
        squares: squares.as_slice(),
        right_sides: right_sides.as_slice(),
        pivots: given[0].as_slice(),
        statuses: given[1].as_slice(),
    };

    let gives_factors = matches!(problem.goal, Goal::Factors);
    let pivots_len = if gives_factors { problem.pivots_len() } else { 0 };
    let (mut results, mut pivots, mut statuses) =
        (zeros::<T>(count * problem.result_len())?, zeros::<u32>(count * pivots_len)?, zeros::<u32>(count)?);
    let per_piece = (WORK_PER_PIECE / problem.work_per_matrix()).ceil() as usize;
    let at_once = ((host.slice_work() / (per_piece as f64 * problem.work_per_matrix())) as usize).max(1);
    let mut rest = (&mut results[..], &mut pivots[..]);
    let mut pieces = statuses.chunks_mut(per_piece).enumerate().map(|(index, statuses)| Piece {
        first: index * per_piece,
        results: rest.0.split_off_mut(..statuses.len() * problem.result_len()).unwrap_or_default(),
        pivots: rest.1.split_off_mut(..statuses.len() * pivots_len).unwrap_or_default(),
        statuses,
    });
    loop {
        let now = Vec::from_iter(pieces.by_ref().take(at_once.saturating_mul(host.threads())));
        now.into_par_iter().for_each(|piece| match problem.order() {
            2 => inputs.compute::<2>(piece),
            3 => inputs.compute::<3>(piece),
            4 => inputs.compute::<4>(piece),
            5 => inputs.compute::<5>(piece),
            6 => inputs.compute::<6>(piece),
            7 => inputs.compute::<7>(piece),
            8 => inputs.compute::<8>(piece),
            _ => inputs.compute::<0>(piece),
        });
        if pieces.len() == 0 {
            break;
        }
        yield_now().await;
    }

    let (mut output, statuses) = (Results::default(), Bytes::from(statuses));
    output.push_on_host(results, problem.keep, host);
    if gives_factors {
        output.push_on_host(pivots, true, host);
        output.push_on_host(statuses.clone(), true, host);
    }
    output.push_on_host(statuses, false, host);
    Ok(output)
}

impl<T: FaerReal> Inputs<'_, T> {
    /// Computes `piece`. `ORDER` is the problem's order, so that the compiler unrolls the loops, or else 0.
    fn compute<const ORDER: usize>(&self, piece: Piece<'_, T>) {
        let (problem, order) = (self.problem, if ORDER == 0 { self.problem.order() } else { ORDER });
        let (matrices, is_cholesky) = (&problem.squares.matrices, problem.squares.is_cholesky);
        let (mut own_square, mut own_pivots) = (vec![T::default(); order * order], vec![0; order]);
        let (mut x, result_len) = (vec![T::default(); order], problem.result_len());
        let (columns, [row_stride, column_stride]) = (problem.result().columns, problem.result().strides());
        for (offset, status) in piece.statuses.iter_mut().enumerate() {
            let (index, result) =
                (piece.first + offset, &mut piece.results[offset * result_len..][..result_len]);
            let given = &self.squares[index * matrices.stride..][..order * order];
            let factors = if problem.squares.factorised.is_some() {
                *status = self.statuses[index];
                Factors {
                    order,
                    square: given,
                    pivots: (!is_cholesky).then(|| &self.pivots[index * order..][..order]),
                }
            } else {
                let (square, pivots) = (&mut own_square[..order * order], &mut own_pivots[..order]);
                *status = if !load(given, matrices.dimensions.layout, is_cholesky, square, order) {
                    MatrixStatus::NotFinite
                } else if is_cholesky {
                    cholesky(square, order)
                } else {
                    lu(square, pivots, order)
                } as u32;
                Factors { order, square, pivots: (!is_cholesky).then_some(pivots) }
            };
            let failed = T::nearest(f64::NAN);
            match &problem.goal {
                Goal::Factors => {
                    if *status == OK {
                        result.copy_from_slice(factors.square)
                    } else {
                        result.fill(failed)
                    }
                    factors
                        .pivots
                        .inspect(|pivots| piece.pivots[offset * order..][..order].copy_from_slice(pivots));
                }
                Goal::Determinants if *status == MatrixStatus::Singular as u32 => result[0] = T::default(),
                Goal::Determinants => {
                    result[0] = if *status == OK { factors.determinant() } else { failed };
                    if !is_finite(result) {
                        (result[0], *status) = (failed, (*status).max(MatrixStatus::Overflow as u32));
                    }
                }
                Goal::Inverses | Goal::Solutions(_) => {
                    let b =
                        problem.right_sides().map(|b| &self.right_sides[index * b.stride..][..result_len]);
                    let (x, of_matrix) = (&mut x[..order], *status);
                    for column in 0..if order == 0 { 0 } else { columns } {
                        let position = |row: usize| row * row_stride + column * column_stride;
                        for (row, x) in x.iter_mut().enumerate() {
                            let row = factors.pivots.map_or(row, |pivots| pivots[row] as usize);
                            *x = b.map_or_else(|| T::nearest((row == column).into()), |b| b[position(row)]);
                        }
                        let mut fault = if is_finite(x) { of_matrix } else { MatrixStatus::NotFinite as u32 };
                        if fault == OK {
                            factors.solve(x);
                            fault = if is_finite(x) { OK } else { MatrixStatus::Overflow as u32 };
                        }
                        (0..order).for_each(|row| {
                            result[position(row)] = if fault == OK { x[row] } else { failed }
                        });
                        *status = fault.max(*status);
                    }
                }
            }
        }
    }
}
