//! Joining a level's strongly coupled unknowns into aggregates.

use clotilla_device_actors::yield_now;

use super::level::Level;
use crate::sparse::construct::{ROWS_BETWEEN_YIELDS, map_rows};

/// Stands for the aggregate of an unknown that has none.
pub(super) const NONE: u32 = u32::MAX;

pub(super) struct Aggregates {
    /// The aggregate of each unknown.
    pub(super) of: Vec<u32>,
    pub(super) count: usize,
}

impl Aggregates {
    pub(super) async fn new(level: &Level) -> Self {
        let (matrix, thresholds) = (&level.matrix, &level.thresholds);
        let mut aggregates = Self { of: vec![NONE; matrix.row_count()], count: 0 };
        // The unknowns that this row depends on strongly, and how strongly.
        let strong = |row: usize| {
            let couplings = matrix.row(row).map(move |(column, value)| (column, level.coupling(row, value)));
            couplings.filter(move |&(column, coupling)| {
                coupling >= thresholds[row] && thresholds[column].is_finite()
            })
        };

        // An aggregate begins as an unknown and its neighbours, if all are free. A coupling must be strong for
        // both sides, so that no aggregate bridges a jump in the coefficients.
        for row in 0..matrix.row_count() {
            let mutual = strong(row).filter(|&(column, coupling)| coupling >= thresholds[column]);
            let mut neighbours = mutual.map(|(column, _)| column).peekable();
            let is_free = |row: usize| aggregates.of[row] == NONE;
            if is_free(row) && neighbours.peek().is_some() && neighbours.clone().all(is_free) {
                aggregates.add(neighbours.chain([row]));
            }
            if row % ROWS_BETWEEN_YIELDS == 0 {
                yield_now().await;
            }
        }

        // The others join the aggregate that they depend on most.
        let first = &aggregates.of;
        aggregates.of = map_rows(matrix, |row| {
            if first[row] != NONE {
                return first[row];
            }
            let taken = strong(row).filter(|&(column, _)| first[column] != NONE);
            taken.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(NONE, |(column, _)| first[column])
        })
        .await;

        // What is left has only one-sided couplings, as with strong advection.
        let mut members = Vec::new();
        for (row, threshold) in thresholds.iter().enumerate() {
            if aggregates.of[row] == NONE && threshold.is_finite() {
                members.extend(
                    strong(row).map(|(column, _)| column).filter(|&column| aggregates.of[column] == NONE),
                );
                match strong(row).max_by(|a, b| a.1.total_cmp(&b.1)) {
                    Some((column, _)) if members.is_empty() => aggregates.of[row] = aggregates.of[column],
                    _ => aggregates.add(members.drain(..).chain([row])),
                }
            }
            if row % ROWS_BETWEEN_YIELDS == 0 {
                yield_now().await;
            }
        }
        aggregates
    }

    fn add(&mut self, members: impl Iterator<Item = usize>) {
        members.for_each(|member| self.of[member] = self.count as u32);
        self.count += 1;
    }

    /// The sum of `values` over each aggregate.
    pub(super) fn sums(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        for (&aggregate, value) in self.of.iter().zip(values).filter(|&(&aggregate, _)| aggregate != NONE) {
            sums[aggregate as usize] += value;
        }
        sums
    }
}
