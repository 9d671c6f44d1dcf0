//! One sweep over simulated devices, against the least time that it could take.

use std::ops::Range;

use clotilla_input::InputError;

use super::devices::{Event, RATE, Simulation, capacity, time_for};
use crate::Offer;
use crate::config::Policy;

/// Arithmetic operations in a sweep's first member.
const FIRST_MEMBER_WORK: f64 = 1e3;

/// One sweep over some simulated devices, named `gpu:0`, `gpu:1` and so on.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// A short description of the scenario.
    pub name: &'static str,
    /// For each device, its changes of speed as `(from this second, this speed)`, starting at second 0.
    pub speeds: Vec<Vec<(f64, f64)>>,
    /// The number of members in the sweep.
    pub members: u64,
    /// The cost of the last member divided by that of the first. The cost changes geometrically in between.
    pub unevenness: f64,
    /// The fewest members that a device takes at a time.
    pub min_chunk: u64,
}

/// The result of simulating a [`Scenario`].
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    /// The time from the sweep's start until its last result.
    pub seconds: f64,
    /// For each device, the chunks whose results it delivered.
    pub chunks: Vec<Vec<Range<u64>>>,
    /// The members that were given to a second device because they were late.
    pub backup_members: u64,
}

impl Scenario {
    /// A scenario of constant speeds and equal members, which takes about `seconds` in all.
    pub fn steady(name: &'static str, speeds: &[f64], seconds: f64) -> Self {
        let members = (seconds * speeds.iter().sum::<f64>() * RATE / FIRST_MEMBER_WORK) as u64;
        Self {
            name,
            speeds: speeds.iter().map(|&speed| vec![(0.0, speed)]).collect(),
            members,
            unevenness: 1.0,
            min_chunk: 1,
        }
    }

    /// The scenarios that the default policy must finish within 10% of the lower bound.
    pub fn standard() -> Vec<Self> {
        let mut slowing = Self::steady("one slows 10x halfway", &[10.0; 4], 1.0);
        slowing.speeds[0].push((0.5, 1.0));
        // Each stall makes a chunk a hundred times too long.
        let mut spikes = Self::steady("timing spikes", &[10.0; 4], 2.0);
        for (device, speeds) in spikes.speeds.iter_mut().enumerate() {
            for start in [0.001, 0.9].map(|start| start + 0.23 * device as f64) {
                speeds.extend([(start, 0.0), (start + 0.2, 10.0)]);
            }
        }
        let uneven =
            |name, unevenness, seconds| Self { unevenness, ..Self::steady(name, &[1.0, 4.0, 10.0], seconds) };
        vec![
            Self::steady("speeds 1:4:100", &[1.0, 4.0, 100.0], 1.0),
            Self::steady("8 equal devices", &[10.0; 8], 1.0),
            Self::steady("64 devices", &[10.0; 64], 0.25),
            slowing,
            spikes,
            uneven("members grow 100x", 100.0, 0.05),
            uneven("members shrink 100x", 0.01, 5.0),
        ]
    }

    /// The time in which the devices could do the work if launches were free and no device were ever idle.
    pub fn lower_bound(&self) -> f64 {
        let work = self.work(&(0..self.members));
        time_for(work, 0.0, |until| self.speeds.iter().map(|speeds| capacity(speeds, 0.0, until)).sum())
    }

    /// Simulates the scenario under `policy`.
    ///
    /// # Errors
    /// If `policy` does not fit the devices.
    pub fn run(&self, policy: &Policy) -> Result<Run, InputError> {
        Ok(self.sweep(&mut Simulation::new(&self.speeds, policy)?, 0))
    }

    /// Runs the sweep as the task `id`, on a planner that may have learnt from earlier ones.
    fn sweep(&self, simulation: &mut Simulation<'_>, id: u64) -> Run {
        let (start, mut task) = (simulation.now, simulation.sweep(self.members, FIRST_MEMBER_WORK));
        task.offers.fill(Some(Offer { min_efficient_units: self.min_chunk, ..Offer::default() }));
        simulation.planner.add(id, task);
        let mut chunks = vec![Vec::new(); self.speeds.len()];
        while let Some(Event::Delivered(order, _)) = simulation.next_event(|order| self.work(&order.range)) {
            chunks[order.device].push(order.range);
        }
        let backup_members = std::mem::take(&mut simulation.backup_units);
        Run { seconds: simulation.now - start, chunks, backup_members }
    }

    /// The arithmetic operations in the members of `range`.
    fn work(&self, range: &Range<u64>) -> f64 {
        let growth = self.unevenness.ln() / self.members as f64;
        let members = (range.end - range.start) as f64;
        if growth == 0.0 {
            return FIRST_MEMBER_WORK * members;
        }
        FIRST_MEMBER_WORK * (growth * range.start as f64).exp() * (growth * members).exp_m1() / growth
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn earliest_finish_is_within_a_tenth_of_the_lower_bound() {
        for scenario in Scenario::standard() {
            let ratio = scenario.run(&Policy::default()).unwrap().seconds / scenario.lower_bound();
            assert!((1.0..=1.10).contains(&ratio), "{}: {ratio}", scenario.name);
        }
    }

    #[test]
    fn a_device_a_hundred_times_slower_costs_at_most_five_percent() {
        for seconds in [0.002, 0.02, 1.0] {
            let alone = Scenario::steady("", &[100.0], seconds);
            let both = Scenario { members: alone.members, ..Scenario::steady("", &[100.0, 1.0], 0.0) };
            let [alone, both] =
                [alone, both].map(|scenario| scenario.run(&Policy::default()).unwrap().seconds);
            assert!(both <= 1.05 * alone, "{both} against {alone}");
        }
    }

    #[test]
    fn a_slow_device_that_is_thought_to_be_fast_costs_the_first_sweep_at_most_a_tenth() {
        for seconds in [0.05, 0.1, 1.0] {
            let alone = Scenario::steady("", &[1.0], seconds);
            let both = Scenario { members: alone.members, ..Scenario::steady("", &[1.0, 0.01], 0.0) };
            let [alone, both] =
                [alone, both].map(|scenario| scenario.run(&Policy::default()).unwrap().seconds);
            assert!(both <= 1.1 * alone, "{both} against {alone}");
        }
    }

    /// Runs the scenario's sweep this many times in a row.
    fn repeat(scenario: &Scenario, sweeps: u64) -> Vec<Run> {
        let mut simulation = Simulation::new(&scenario.speeds, &Policy::default()).unwrap();
        (0..sweeps).map(|id| scenario.sweep(&mut simulation, id)).collect()
    }

    #[test]
    fn a_device_a_hundred_times_slower_costs_no_later_sweep_more_than_five_percent() {
        // At a speed below 1 the planner's first estimate is too high, as it is for real devices.
        for (speed, seconds, unevenness, chunks) in [
            (1.0, 0.1, 1.0, 250),
            (1.0, 0.03, 1.0, 50),
            (0.2, 0.1, 1.0, 100),
            (0.2, 0.03, 10.0, 250),
            (0.05, 0.03, 10.0, 250),
            (3.0, 0.01, 30.0, 250),
        ] {
            let alone = Scenario { unevenness, ..Scenario::steady("", &[speed], seconds) };
            let alone = Scenario { min_chunk: alone.members / chunks, ..alone };
            let both =
                Scenario { speeds: vec![vec![(0.0, speed)], vec![(0.0, speed / 100.0)]], ..alone.clone() };
            let runs = repeat(&both, 24).into_iter().zip(repeat(&alone, 24));
            let ratios: Vec<_> = runs.map(|(both, alone)| both.seconds / alone.seconds).collect();
            assert!(ratios[1..].iter().all(|&ratio| ratio <= 1.05), "{ratios:.2?} for {both:?}");
        }
    }

    #[test]
    fn a_device_that_lost_races_in_one_stall_gets_its_share_again() {
        for seconds in [0.004, 0.2] {
            let mut scenario = Scenario::steady("", &[1.0, 1.0], seconds);
            scenario.speeds[0].extend([(seconds / 2.0, 0.0), (seconds + 0.1, 1.0)]);
            let runs = repeat(&scenario, 60);
            assert!(runs[0].backup_members > 0 && runs[59].seconds < 1.2 * seconds, "{:?}", runs[59]);
        }
    }

    #[test]
    fn equal_devices_run_nothing_twice_however_wrong_their_first_estimates() {
        for (speed, seconds, chunks) in [(0.1, 0.5, 6), (0.01, 1.0, 7), (0.01, 0.2, 20), (0.003, 2.0, 50)] {
            let scenario = Scenario::steady("", &[speed; 2], seconds);
            let scenario = Scenario { min_chunk: scenario.members / chunks / 2, ..scenario };
            let repeated: Vec<_> = repeat(&scenario, 3).iter().map(|run| run.backup_members).collect();
            assert_eq!(repeated, [0; 3], "{scenario:?}");
        }
    }

    #[test]
    fn a_device_that_stalls_for_good_halfway_costs_at_most_a_tenth() {
        for (devices, seconds) in [(2, 0.1), (2, 2.0), (8, 0.5)] {
            let mut scenario = Scenario::steady("", &vec![1.0; devices], seconds);
            scenario.speeds[0].push((seconds / 2.0, 0.0));
            let ratio = scenario.run(&Policy::default()).unwrap().seconds / scenario.lower_bound();
            assert!((1.0..=1.1).contains(&ratio), "{ratio} on {devices} devices");
        }
    }

    #[test]
    fn weights_set_the_shares_whatever_the_speeds() {
        let run = Scenario::steady("", &[1.0, 3.0], 0.5).run(&Policy::weighted([("gpu:0", 4.0)])).unwrap();
        let members = |device: usize| run.chunks[device].iter().map(|c| c.end - c.start).sum::<u64>() as f64;
        assert!((members(0) / members(1) - 4.0).abs() < 0.2, "{} to {}", members(0), members(1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_policy_hands_out_each_member_once(
            speeds in prop::collection::vec(prop_oneof![3 => 0.1..100.0, 1 => 0.001..0.1], 1..6),
            members in prop_oneof![1..12u64, 1..200_000u64],
            policy in 0..5usize,
        ) {
            let policies = [
                Policy::earliest_finish(),
                Policy::round_robin(),
                Policy::least_loaded(),
                Policy::locality(),
                Policy::weighted([("gpu:1", 2.5)]),
            ];
            let scenario = Scenario { members, ..Scenario::steady("", &speeds, 0.0) };
            let run = scenario.run(&policies[policy]).unwrap();
            prop_assert_eq!(&run, &scenario.run(&policies[policy]).unwrap());
            let mut chunks = run.chunks.concat();
            chunks.sort_by_key(|chunk| chunk.start);
            let end = chunks.iter().try_fold(0, |at, chunk| (chunk.start == at && chunk.end > at).then_some(chunk.end));
            prop_assert_eq!(end, Some(members));
        }
    }
}
