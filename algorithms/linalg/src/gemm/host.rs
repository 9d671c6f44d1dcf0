//! Matrix products on the host device, through faer.

use clotilla_core::data::{Dimensions, Layout, ResultArray};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{Host, JobError, yield_now};
use faer::{Accum, MatRef, Par};
use rayon::prelude::*;

use super::block::OutputBlock;
use super::problem::{GemmProblem, Multiplicand};
use crate::dense_host::{self, FaerReal, parallelism_for};

/// The matrix that product number `product` takes from `values`, which are those of `multiplicand`.
fn matrix<'a, T>(multiplicand: &Multiplicand, values: &'a [T], product: usize) -> MatRef<'a, T> {
    let first = if multiplicand.is_repeated { 0 } else { product * multiplicand.matrix_len() };
    dense_host::view(&values[first..][..multiplicand.matrix_len()], multiplicand.dimensions)
}

/// Computes the outputs in `chunk`, yielding between its parts. With `keep`, they become resident.
pub(super) async fn run<T: FaerReal>(
    problem: &GemmProblem,
    chunk: &OutputBlock,
    keep: bool,
    host: &Host,
) -> Result<ResultArray<T>, JobError> {
    let GemmProblem { a, b, alpha, addend, .. } = problem;
    let (a_values, b_values) = (host.read(&a.values).await?, host.read(&b.values).await?);
    let (mut c, accumulate) = match addend {
        Some((beta, c)) => {
            let mut c =
                dense_host::parallel_copy(&host.read(c).await?.as_slice::<T>()[problem.output_range(chunk)])?;
            let beta = T::nearest(*beta);
            c.par_chunks_mut(1 << 17).for_each(|c| c.iter_mut().for_each(|c| *c = beta * *c));
            (c, Accum::Add)
        }
        None => (zeros(problem.output_range(chunk).len())?, Accum::Replace),
    };
    let result_dimensions =
        Dimensions { rows: chunk.rows.len(), columns: chunk.columns.len(), layout: Layout::RowMajor };
    let parts = chunk.clone().parts(dense_host::work_between_yields(host) / problem.work_per_output());
    for (index, part) in parts.enumerate() {
        if index > 0 {
            yield_now().await;
        }
        let (OutputBlock { products, rows, columns }, result_len) =
            (&part, result_dimensions.rows * result_dimensions.columns);
        let work = part.outputs() * problem.work_per_output();
        let multiply_one = |(index, c): (usize, &mut [T]), parallelism| {
            let c = dense_host::view_mut(c, result_dimensions).submatrix_mut(
                rows.start - chunk.rows.start,
                columns.start,
                rows.len(),
                columns.len(),
            );
            let a = matrix(a, a_values.as_slice(), products.start + index).subrows(rows.start, rows.len());
            let b =
                matrix(b, b_values.as_slice(), products.start + index).subcols(columns.start, columns.len());
            dense_host::multiply(c, accumulate, a, b, T::nearest(*alpha), parallelism);
        };
        let c = &mut c[(products.start - chunk.products.start) * result_len..][..products.len() * result_len];
        let parallelism = parallelism_for(work, host);
        // With enough products each thread takes whole ones. Otherwise the threads share each product.
        if parallelism != Par::Seq && products.len() >= parallelism.degree() {
            c.par_chunks_mut(result_len).enumerate().for_each(|product| multiply_one(product, Par::Seq));
        } else {
            c.chunks_mut(result_len).enumerate().for_each(|product| multiply_one(product, parallelism));
        }
    }
    Ok(ResultArray::on_host(c, keep, host))
}
