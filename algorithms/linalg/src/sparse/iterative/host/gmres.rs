//! GMRES (Saad and Schultz, 1986), preconditioned on the right.
//!
//! Unlike its OpenCL twin it uses modified Gram-Schmidt, which reads the basis half as often.

use clotilla_device_actors::JobError;

use super::{Cycle, End, Vectors, own};
use crate::dense_host::zeros;
use crate::sparse::host::{combine, dot, each};
use clotilla_core::Real;

impl<T: Real> Vectors<T> {
    pub(super) async fn gmres(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let Self { system, pace, candidate: d, r, spare: basis, .. } = self;
        // The residual becomes the first vector, and its memory holds the preconditioned ones.
        let [first] = own(basis, system.rows)?;
        first.copy_from_slice(r);
        let (mut columns, mut rotations) = (Vec::<Vec<f64>>::new(), Vec::<(f64, f64)>::new());
        let (mut right_side, mut end) = (vec![1.0], End::Limit);
        for j in 0..cycle.limit as usize {
            if basis.len() == j + 1 {
                basis.push(zeros(system.rows)?);
            }
            let (known, rest) = basis.split_at_mut(j + 1);
            let w = &mut rest[0][..];
            let mut column = vec![system.apply(system.preconditioned(&known[j], r), w, &known[0])[0]];
            for (i, vector) in known.iter().enumerate() {
                let (weight, next) = (column[i], known.get(i + 1));
                let subtract = |rows: std::ops::Range<usize>, [w]: [&mut [T]; 1]| {
                    combine(-weight, &vector[rows.clone()], 1.0, w);
                    [dot(w, next.map_or(w, |next| &next[rows])), 0.0]
                };
                column.push(each(0..system.rows, [&mut *w], &subtract)[0]);
            }
            let norm = column[j + 1].sqrt();

            for (i, &(cosine, sine)) in rotations.iter().enumerate() {
                let (above, below) = (column[i], column[i + 1]);
                (column[i], column[i + 1]) = (cosine * above + sine * below, cosine * below - sine * above);
            }
            let (diagonal, largest) =
                (column[j].hypot(norm), column[..j].iter().fold(0.0, |most, h| h.abs().max(most)));
            if !diagonal.is_finite() || diagonal <= system.settings.epsilon * largest {
                end = End::Breakdown;
                break;
            }
            let (cosine, sine) = (column[j] / diagonal, norm / diagonal);
            column[j] = diagonal;
            columns.push(column);
            rotations.push((cosine, sine));
            right_side.push(-sine * right_side[j]);
            right_side[j] *= cosine;
            if right_side[j + 1].abs() <= cycle.target {
                end = End::Reached;
                break;
            }
            system.divide(w, norm);
            pace.after(system.work).await;
        }

        for (j, column) in columns.iter().enumerate().rev() {
            right_side[j] /= column[j];
            (0..j).for_each(|i| right_side[i] -= right_side[j] * column[i]);
        }
        let weights = &right_side[..columns.len()];
        system.fill(d, |rows, d| {
            weights
                .iter()
                .zip(&*basis)
                .for_each(|(&weight, vector)| combine(weight, &vector[rows.clone()], 1.0, d));
        });
        Ok((columns.len() as u32, end))
    }
}
