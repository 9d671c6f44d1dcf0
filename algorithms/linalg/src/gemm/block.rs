//! Dividing the outputs of matrix products into blocks that are small enough to compute between two yields.

use std::ops::Range;

/// Rows and columns are cut at multiples of this, which every kernel's tile size divides.
const CUT_MULTIPLE: usize = 128;
/// The largest block. It keeps a launch's work-items, and the sizes that kernels are given, well inside 32
/// bits.
const MAX_OUTPUTS: f64 = (1 << 28) as f64;

/// A range of rows and a range of columns, in each of a range of a batch's results.
#[derive(Clone, Debug)]
pub(super) struct OutputBlock {
    pub(super) products: Range<usize>,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

impl OutputBlock {
    /// The number of output values in the block.
    pub(super) fn outputs(&self) -> f64 {
        self.products.len() as f64 * self.rows.len() as f64 * self.columns.len() as f64
    }

    /// Halves the block until no part has many more than `max_outputs` values.
    pub(super) fn parts(self, max_outputs: f64) -> impl Iterator<Item = Self> {
        let (max_outputs, mut pending) =
            (max_outputs.clamp((CUT_MULTIPLE * CUT_MULTIPLE) as f64, MAX_OUTPUTS), vec![self]);
        std::iter::from_fn(move || {
            let mut block = pending.pop().filter(|block| block.outputs() > 0.0)?;
            while block.outputs() > max_outputs {
                let mut second = block.clone();
                let (first, rest, multiple) = if block.products.len() > 1 {
                    (&mut block.products, &mut second.products, 1)
                } else if block.rows.len() >= block.columns.len() {
                    (&mut block.rows, &mut second.rows, CUT_MULTIPLE)
                } else {
                    (&mut block.columns, &mut second.columns, CUT_MULTIPLE)
                };
                first.end = first.start + (first.len() / 2).next_multiple_of(multiple);
                rest.start = first.end;
                pending.push(second);
            }
            Some(block)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_each_output_once() {
        for (products, rows, columns) in
            [(1, 129, 129), (3, 1, 40_001), (1000, 5, 7), (1, 700, 257), (2, 0, 9)]
        {
            let mut covered = vec![0; products * rows * columns];
            for part in (OutputBlock { products: 0..products, rows: 0..rows, columns: 0..columns }).parts(1.0)
            {
                assert!(part.outputs() <= (CUT_MULTIPLE * CUT_MULTIPLE) as f64);
                for row in
                    part.products.flat_map(|product| part.rows.clone().map(move |row| product * rows + row))
                {
                    covered[row * columns..][part.columns.clone()].iter_mut().for_each(|times| *times += 1);
                }
            }
            assert!(covered.iter().all(|&times| times == 1));
        }
    }
}
