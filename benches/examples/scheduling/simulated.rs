//! Every policy side by side, on simulated devices.

use clotilla::Policy;
use clotilla_policies::simulator::Scenario;

pub fn policies() {
    println!("simulated finishing time over the lower bound (target ≤ 1.10 for earliest-finish)");
    let row = |name: &str, cells: [String; 5]| {
        println!("{name:24}{}", cells.map(|cell| format!("{cell:>17}")).concat())
    };
    row("", ["earliest-finish", "locality", "least-loaded", "round-robin", "weighted"].map(String::from));
    for scenario in Scenario::standard() {
        // The weights that someone who had measured the devices beforehand would give.
        let weights =
            scenario.speeds.iter().enumerate().map(|(index, speeds)| (format!("gpu:{index}"), speeds[0].1));
        let policies = [
            Policy::earliest_finish(),
            Policy::locality(),
            Policy::least_loaded(),
            Policy::round_robin(),
            Policy::weighted(weights),
        ];
        let ratio =
            |policy| format!("{:.3}", scenario.run(&policy).unwrap().seconds / scenario.lower_bound());
        row(scenario.name, policies.map(ratio));
    }
}
