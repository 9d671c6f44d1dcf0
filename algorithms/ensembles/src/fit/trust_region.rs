//! A Levenberg–Marquardt step within a trust region and bounds.
//!
//! The damping is found as in J. J. Moré, "The Levenberg–Marquardt algorithm: implementation and theory" (1978).

use super::triangle::{Triangle, dot, norm};

/// Every column is damped by this share of its own length, so that rounding causes no step along a direction
/// that the data leave open.
const LEAST_DAMPING: f64 = 1e-7;
/// The first try at a step is at most about this many radii long, so that no square overflows.
const LONGEST_TRY: f64 = 1e14;
/// A step may be this many radii long.
const SLACK: f64 = 1.1;
const MAX_DAMPING_TRIES: usize = 20;

/// What one unknown may do in a step.
#[derive(Clone, Copy)]
pub(super) struct Freedom {
    /// The change that has a length of 1 in the trust region.
    pub(super) unit: f64,
    /// The changes that take it to its bounds.
    pub(super) room: [f64; 2],
}

pub(super) struct Step {
    /// The change of each unknown. One that reaches a bound has exactly its room.
    pub(super) changes: Vec<f64>,
    pub(super) length: f64,
    /// Whether the trust region shortened it.
    pub(super) is_damped: bool,
}

/// A step that lessens the squares of `problem` about as far as `radius` and the bounds allow.
pub(super) fn step(problem: &Triangle, unknowns: &[Freedom], radius: f64) -> Step {
    let can_descend = |&unknown: &usize| {
        let slope: f64 = problem.rows().map(|(row, q)| row[unknown] * q).sum();
        let is_held = slope != 0.0 && unknowns[unknown].room[usize::from(slope < 0.0)] == 0.0;
        !is_held && problem.column_norm(unknown) > 0.0
    };
    let length = |changes: &[f64]| {
        changes.iter().zip(unknowns).map(|(it, of)| (it / of.unit).powi(2)).sum::<f64>().sqrt()
    };
    let mut free = Vec::from_iter((0..unknowns.len()).filter(can_descend));
    let (mut changes, mut held, mut is_damped) =
        (vec![0.0; unknowns.len()], vec![0.0; unknowns.len()], false);
    // Each pass goes towards the best step of the free unknowns, and holds the first that meets its bound.
    while let left @ f64::MIN_POSITIVE.. = (radius.powi(2) - length(&held).powi(2)).sqrt()
        && !free.is_empty()
    {
        let (mut reduced, mut entries) = (Triangle::new(free.len()), Vec::new());
        for (row, q) in problem.rows() {
            entries.clear();
            entries.extend(free.iter().map(|&it| row[it] * unknowns[it].unit).chain([q + dot(row, &held)]));
            reduced.add_row(&mut entries);
        }
        let best;
        (best, is_damped) = within_radius(&reduced, left);
        let targets = Vec::from_iter(free.iter().zip(best).map(|(&it, best)| (it, best * unknowns[it].unit)));
        let meets_bound = |&(unknown, target): &(usize, f64)| {
            let ([down, up], now) = (unknowns[unknown].room, changes[unknown]);
            let bound = target.clamp(down, up);
            (target < down || target > up).then(|| ((bound - now) / (target - now), unknown, bound))
        };
        let first = targets.iter().filter_map(meets_bound).min_by(|a, b| a.0.total_cmp(&b.0));
        let share = first.map_or(1.0, |(share, ..)| share);
        targets.iter().for_each(|&(unknown, target)| changes[unknown] += share * (target - changes[unknown]));
        let Some((_, unknown, bound)) = first else { break };
        (changes[unknown], held[unknown]) = (bound, bound);
        free.retain(|&other| other != unknown);
    }
    Step { length: length(&changes), changes, is_damped }
}

/// The solution of `problem` among those no longer than about `radius`, and whether that limits it.
fn within_radius(problem: &Triangle, radius: f64) -> (Vec<f64>, bool) {
    let q = Vec::from_iter(problem.rows().map(|(_, q)| q));
    let mut damping = (norm(&q) / (LONGEST_TRY * radius)).powi(2).max(1e-280);
    let least =
        Vec::from_iter((0..q.len()).map(|column| (LEAST_DAMPING * problem.column_norm(column)).powi(2)));
    let (mut row, mut tries) = (vec![0.0; q.len() + 1], 0);
    loop {
        let mut damped = problem.clone();
        for (column, least) in least.iter().enumerate() {
            row.fill(0.0);
            row[column] = (damping + least).sqrt();
            damped.add_row(&mut row);
        }
        let solution = damped.solution();
        let length = norm(&solution);
        if length <= SLACK * radius || tries == MAX_DAMPING_TRIES {
            let shortening = (SLACK * radius / length).min(1.0);
            return (solution.into_iter().map(|it| it * shortening).collect(), tries > 0);
        }
        // Newton's method on the reciprocal of the length, which is nearly linear in the damping.
        let slope = norm(&damped.solve_transposed(solution.into_iter().map(|it| it / length).collect()));
        (damping, tries) = (damping + (length / radius - 1.0) / slope.powi(2), tries + 1);
    }
}
