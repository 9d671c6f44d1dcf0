//! Parts of a product that are small enough to do between two yields.

use std::ops::Range;

/// Cuts are at multiples of this, which every tile divides.
const GRAIN: usize = 128;
/// Keeps a launch's work-items, and the sizes that kernels are given, well inside 32 bits.
const MOST_OUTPUTS: f64 = (1 << 28) as f64;

/// These rows and columns of these products.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub(super) products: Range<usize>,
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

impl Block {
    pub(super) fn outputs(&self) -> f64 {
        self.products.len() as f64 * self.rows.len() as f64 * self.columns.len() as f64
    }

    /// Halves it until no part has many more outputs than `most`.
    pub(super) fn parts(self, most: f64) -> impl Iterator<Item = Self> {
        let (most, mut waiting) = (most.clamp((GRAIN * GRAIN) as f64, MOST_OUTPUTS), vec![self]);
        std::iter::from_fn(move || {
            let mut block = waiting.pop().filter(|block| block.outputs() > 0.0)?;
            while block.outputs() > most {
                let mut second = block.clone();
                let (first, rest, grain) = if block.products.len() > 1 {
                    (&mut block.products, &mut second.products, 1)
                } else if block.rows.len() >= block.columns.len() {
                    (&mut block.rows, &mut second.rows, GRAIN)
                } else {
                    (&mut block.columns, &mut second.columns, GRAIN)
                };
                first.end = first.start + (first.len() / 2).next_multiple_of(grain);
                rest.start = first.end;
                waiting.push(second);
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
            for part in (Block { products: 0..products, rows: 0..rows, columns: 0..columns }).parts(1.0) {
                assert!(part.outputs() <= (GRAIN * GRAIN) as f64);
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
