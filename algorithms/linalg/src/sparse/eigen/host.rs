//! The blocks of a search for eigenpairs on the host device.

use std::ops::Range;

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError};
use faer::Mat;
use rayon::prelude::*;

use super::blocks::{Blocks, Columns, Factor, LEFT_RESULT, RESULT};
use super::lobpcg::search;
use super::problem::{Problem, Wanted};
use super::results::Found;
use crate::sparse::construct::transpose;
use crate::sparse::error::RunError;
use crate::sparse::host::{HostCsr, axpby, dot, noise, update};
use crate::sparse::jacobi_eigen::eigen;
use crate::sparse::precondition::HostInverse;
use crate::sparse::residual::row_maxima;
use crate::sparse::yielder::Yielder;

/// The rows of a block that one thread takes at a time, so that all of their columns stay in its cache.
const PANEL_ROWS: usize = 1024;
/// The panels that each thread takes between two yields.
const PANELS_BETWEEN_YIELDS: usize = 32;

pub(super) async fn run<T: Real>(problem: &Problem, host: &Host) -> Result<Found<T>, RunError> {
    let mut matrices = vec![HostCsr::<T>::new(&problem.matrix, host).await?];
    if problem.wanted == Wanted::Singular {
        matrices.push(transpose(&matrices[0]).await?);
    }
    let shapes = problem.block_shapes();
    let mut blocks = HostBlocks {
        row_maxima: row_maxima(&matrices[0])?,
        matrices,
        inverse: match &problem.inverse {
            Some(inverse) => Some(HostInverse::new(inverse, host).await?),
            None => None,
        },
        scale: problem.scale,
        lengths: shapes.map(|[len, _]| len),
        blocks: shapes.iter().map(|[len, count]| zeros(len * count)).collect::<Result<_, _>>()?,
        slab_rows: PANEL_ROWS * PANELS_BETWEEN_YIELDS * host.threads(),
        yielder: Yielder::new(host),
    };
    let spectrum = search(&mut blocks, problem).await?;
    let [vectors, left] = [RESULT, LEFT_RESULT]
        .map(|at| ResultArray::on_host(std::mem::take(&mut blocks.blocks[at]), problem.keep, host));
    Ok(Found { spectrum, vectors, left })
}

struct HostBlocks<T> {
    /// The matrix, and for singular values its transpose.
    matrices: Vec<HostCsr<T>>,
    row_maxima: Vec<T>,
    inverse: Option<HostInverse<T>>,
    scale: f64,
    /// The length of each block's columns.
    lengths: [usize; 6],
    blocks: Vec<Vec<T>>,
    /// The rows of a block that all threads together take between two yields.
    slab_rows: usize,
    yielder: Yielder,
}

impl<T: Real> HostBlocks<T> {
    /// The positions of the values of `columns` in their block.
    fn range(&self, columns: Columns) -> Range<usize> {
        let len = self.lengths[columns.block];
        columns.first * len..(columns.first + columns.count) * len
    }

    fn values(&self, columns: Columns) -> &[T] {
        &self.blocks[columns.block][self.range(columns)]
    }

    /// Calls `write` with the values of `to`, and with the other blocks.
    fn write(&mut self, to: Columns, write: impl FnOnce(&Self, &mut [T])) {
        let mut block = std::mem::take(&mut self.blocks[to.block]);
        write(self, &mut block[self.range(to)]);
        self.blocks[to.block] = block;
    }

    /// The rows of the blocks of `columns`, in the ranges to take between yields.
    fn slabs(&self, columns: Columns) -> Vec<Range<usize>> {
        let len = self.lengths[columns.block];
        (0..len).step_by(self.slab_rows).map(|first| first..len.min(first + self.slab_rows)).collect()
    }
}

impl<T: Real> Blocks for HostBlocks<T> {
    async fn randomise(&mut self, to: Columns) -> Result<(), JobError> {
        for column in to.first..to.first + to.count {
            self.write(Columns::one(to.block, column), |_, to| {
                update(to, |rows, to| {
                    rows.zip(to).for_each(|(row, to)| *to = T::nearest(noise(row, column as u32 + 1)))
                });
            });
        }
        Ok(())
    }

    async fn multiply(&mut self, factor: Factor, from: Columns, to: Columns) -> Result<(), JobError> {
        let (matrix, alpha) =
            (self.matrices[usize::from(factor.is_transposed)].clone(), T::nearest(factor.alpha));
        for index in 0..from.count {
            self.write(Columns::one(to.block, to.first + index), |blocks, y| {
                let x = blocks.values(Columns::one(from.block, from.first + index));
                if factor.is_absolute {
                    let sum = |row| {
                        matrix.row(row).map(|(column, value)| (value * x[column]).into().abs()).sum::<f64>()
                    };
                    update(y, |rows, y| {
                        rows.zip(y).for_each(|(row, y)| *y = T::nearest(factor.alpha * sum(row)))
                    });
                } else {
                    matrix.multiply(alpha, x, T::default(), y, |_, _| [0.0; 2]);
                }
            });
            self.yielder.record_work(matrix.values().len() as f64).await;
        }
        Ok(())
    }

    async fn dots(&mut self, left: Columns, right: Columns) -> Result<Mat<f64>, JobError> {
        let (len, mut dots) = (self.lengths[left.block], Mat::<f64>::zeros(left.count, right.count));
        for slab in self.slabs(left) {
            let of_panel = |first: usize| {
                let panel = |columns, index: usize| {
                    &self.values(columns)[index * len..][first..slab.end.min(first + PANEL_ROWS)]
                };
                Mat::from_fn(left.count, right.count, |row, column| {
                    dot(panel(left, row), panel(right, column))
                })
            };
            // Added in order, so that the sums do not depend on the threads.
            for panel in slab.clone().into_par_iter().step_by(PANEL_ROWS).map(of_panel).collect::<Vec<_>>() {
                dots += panel;
            }
            self.yielder.record_work((slab.len() * left.count * right.count) as f64).await;
        }
        Ok(dots)
    }

    async fn combine(&mut self, from: Columns, weights: &Mat<f64>, to: Columns) -> Result<(), JobError> {
        let len = self.lengths[from.block];
        for slab in self.slabs(from) {
            self.write(to, |blocks, to| {
                let mut panels =
                    Vec::from_iter(slab.clone().step_by(PANEL_ROWS).map(|first| (first, Vec::new())));
                for column in to.chunks_mut(len) {
                    let pieces = column[slab.clone()].chunks_mut(PANEL_ROWS);
                    panels.iter_mut().zip(pieces).for_each(|((_, columns), piece)| columns.push(piece));
                }
                panels.into_par_iter().for_each(|(first, columns)| {
                    for (column, piece) in columns.into_iter().enumerate() {
                        piece.fill(T::default());
                        for (row, term) in blocks.values(from).chunks(len).enumerate() {
                            axpby(weights[(row, column)], &term[first..], 1.0, piece);
                        }
                    }
                });
            });
            self.yielder.record_work((slab.len() * from.count * to.count) as f64).await;
        }
        Ok(())
    }

    async fn subtract(
        &mut self,
        from: Columns,
        factor: f64,
        other: Columns,
        to: Columns,
    ) -> Result<(), JobError> {
        self.write(to, |blocks, to| {
            let (from, other) = (blocks.values(from), blocks.values(other));
            update(to, |rows, to| {
                to.copy_from_slice(&from[rows.clone()]);
                axpby(-factor, &other[rows], 1.0, to);
            });
        });
        Ok(())
    }

    async fn precondition(&mut self, from: Columns, shift: f64, to: Columns) -> Result<(), JobError> {
        let (source, target) = (self.range(from), self.range(to));
        let [from, to] = self
            .blocks
            .get_disjoint_mut([from.block, to.block])
            .map_err(|error| JobError::Refused(error.to_string()))?;
        let (from, to) = (&from[source], &mut to[target]);
        if let Some(inverse) = &mut self.inverse {
            inverse.apply(from, to, &mut self.yielder).await;
        } else {
            let ([scale, shift], maxima) = ([self.scale, shift].map(T::nearest), &self.row_maxima);
            update(to, |rows, to| {
                rows.zip(to).for_each(|(row, to)| *to = from[row] / (scale * maxima[row] + shift))
            });
        }
        Ok(())
    }

    async fn eigen(&mut self, matrix: Mat<f64>) -> Result<(Vec<f64>, Mat<f64>), JobError> {
        Ok(eigen(matrix).await)
    }
}
