//! The sweeps that speed and accuracy are measured on. Their references are from SciPy.

use clotilla::{Ensemble, Real, Sweep};

/// A sweep over one name, with the right end states of 17 evenly spaced members.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// That of its file.
    pub name: &'static str,
    /// The largest error that is acceptable.
    pub bound: f64,
    text: &'static str,
    reference: &'static str,
}

macro_rules! workloads {
    ($($name:literal => $bound:literal),*) => {
        [$(Workload {
            name: $name,
            bound: $bound,
            text: include_str!(concat!("../workloads/", $name, ".toml")),
            reference: include_str!(concat!("../workloads/", $name, ".reference.csv")),
        }),*]
    };
}

impl Workload {
    /// The five that peers are timed on, and four others, which show whether tuning carries over.
    pub const ALL: [Self; 9] = workloads!(
        "lorenz" => 1.5e-5, "vanderpol" => 1e-5, "robertson" => 2e-6, "pollution" => 1e-8, "pleiades" => 4e-7,
        "pendulum" => 1e-5, "hires" => 1e-5, "lorenz96" => 1e-5, "brusselator" => 1e-5
    );

    /// The one with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|workload| workload.name == name)
    }

    /// With its own count of members, or with another, which must be 1 more than a multiple of 16.
    pub fn sweep<T: Real>(&self, members: Option<u64>) -> Sweep<T> {
        let (start, _) = self.text.rsplit_once("count = ").expect("the file ends with its count");
        let text = members.map_or(self.text.into(), |members| format!("{start}count = {members} }}"));
        Sweep::from_toml(&text).expect("the workload is valid")
    }

    /// The largest of ‖y − reference‖ / ‖reference‖. Any member that failed makes it infinite.
    pub fn error<T: Real>(&self, ensemble: &Ensemble<T>) -> f64 {
        let error = |(index, row): (u64, &str)| {
            let member =
                ensemble.member(index * (ensemble.len() as u64 - 1) / 16).expect("the member is there");
            let reference = row.split(',').skip(1).map(|cell| cell.parse::<f64>().expect("a number"));
            let (distance, size) =
                reference.zip(member.states()).fold((0.0, 0.0), |(distance, size), (right, found)| {
                    (f64::hypot(distance, found.into() - right), f64::hypot(size, right))
                });
            distance / size
        };
        let worst =
            (0..).zip(self.reference.lines().skip(1)).map(error).max_by(f64::total_cmp).expect("17 rows");
        if ensemble.iter().any(|member| member.status().is_failure()) { f64::INFINITY } else { worst }
    }
}
