//! Gradients, against closed forms and against extrapolated differences of sweeps that have none.

mod input;
mod jumps;
mod large;
mod smooth;
mod summaries;

use clotilla::{Member, Method, Real, Sweep};

use crate::{ADAPTIVE, On, everywhere, on_host, only};

/// Whether `CLOTILLA_TEST_BUILDS=all` asks for every method and every device, which take long to build for.
fn builds_all() -> bool {
    std::env::var("CLOTILLA_TEST_BUILDS").is_ok_and(|builds| builds == "all")
}

/// Runs `test` on the host, and if [`builds_all`], on every device.
fn on_chosen_devices(test: impl Fn(On<'_>)) {
    if builds_all() { everywhere(test) } else { on_host(test) }
}

/// Every method that can solve a sweep file.
fn all_methods(text: &str) -> Vec<Method> {
    if text.contains("rodas5p") { vec![Method::Rodas5p] } else { [&ADAPTIVE[..], &[Method::Rk4]].concat() }
}

/// One of `methods`, which differs from one `text` to another, or if [`builds_all`], all of them.
fn chosen<'m>(methods: &'m [Method], text: &str) -> &'m [Method] {
    if builds_all() { methods } else { &methods[text.len() % methods.len()..][..1] }
}

/// A sweep of one member, with the gradients to take and what differences give for them.
struct Case {
    sweep: Sweep<f64>,
    of: Vec<String>,
    by: Vec<String>,
    /// For each of `of` and then each of `by`, the derivative at each saved time and then at the end.
    right: Vec<Vec<f64>>,
}

/// A column at each saved time, and then at the end.
fn column<T: Real>(member: Member<'_, T>, name: &str) -> Vec<f64> {
    let last = member.state(name).or(member.summary(name)).unwrap_or_else(|| panic!("no column {name}"));
    member.trajectory(name).into_iter().flatten().chain([last]).map(Into::into).collect()
}

impl Case {
    /// `of` has names between spaces, and `by` has each name with its value.
    fn new(on: On<'_>, text: &str, of: &str, by: &[(&str, f64)]) -> Self {
        let mut sweep = Sweep::<f64>::from_toml(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let method = if text.contains("rodas5p") { Method::Rodas5p } else { Method::Vern7 };
        let step = |value: f64| if value == 0.0 { 5e-4 } else { 5e-4 * value };
        let mut precise = sweep.clone().method(method).rtol(1e-12).atol(1e-14);
        for (place, &(name, value)) in by.iter().enumerate() {
            let moves = (0..by.len())
                .flat_map(|moved| [-2.0, -1.0, 1.0, 2.0].map(|it| it * f64::from(moved == place)));
            precise = precise.list(name, Vec::from_iter(moves.map(|steps| value + steps * step(value))));
            sweep = sweep.set(name, value);
        }
        let moved = On { id: "host", ..on }.solve(&precise);
        assert!(moved.iter().all(|member| !member.status().is_failure()), "{:?}\n{text}", moved.member(0));
        let derivative = |of: &str, place: usize| {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|at| column(moved.member(4 * place as u64 + at).unwrap(), of));
            let at = |row: usize| (a[row] - 8.0 * (b[row] - c[row]) - d[row]) / (12.0 * step(by[place].1));
            Vec::from_iter((0..a.len()).map(at))
        };
        Self {
            right: of
                .split(' ')
                .flat_map(|of| (0..by.len()).map(move |place| derivative(of, place)))
                .collect(),
            of: of.split(' ').map(String::from).collect(),
            by: by.iter().map(|&(name, _)| name.into()).collect(),
            sweep,
        }
    }

    fn with_gradients(&self) -> Sweep<f64> {
        self.sweep.clone().gradients(&self.of, &self.by)
    }

    /// What is wrong with the gradients of `sweep`, each of which may be off by this share of its largest value.
    fn faults<T: Real>(&self, on: On<'_>, sweep: &Sweep<T>, tolerance: f64) -> Vec<String> {
        let (ensemble, model) = (on.solve(sweep), sweep.model());
        let (member, method) = (only(&ensemble), sweep.schema().unwrap().method());
        if member.status().is_failure() {
            return vec![format!("{method}: {member:?}")];
        }
        let names = self.of.iter().flat_map(|of| self.by.iter().map(move |by| (of, by)));
        let fault = |((of, by), right): ((&String, &String), &Vec<f64>)| {
            let name =
                format!("d({of})/d({by}{})", if model.parameters().contains(by) { "" } else { "_initial" });
            let (found, size) =
                (column(member, &name), right.iter().fold(0.1, |size, it| it.abs().max(size)));
            let is_near = |(found, right): (&f64, &f64)| {
                (found - right).abs() <= tolerance * size || found.is_nan() && right.is_nan()
            };
            (!found.iter().zip(right).all(is_near))
                .then(|| format!("{method}: {name} is {found:?}, not {right:?}"))
        };
        names.zip(&self.right).filter_map(fault).collect()
    }

    /// Checks the gradients by these `methods`. Rk4 has a fixed step.
    #[track_caller]
    fn check(&self, on: On<'_>, methods: &[Method], tolerance: f64) {
        let (sweep, time) =
            (self.with_gradients().rtol(1e-9).atol(1e-11), self.sweep.schema().unwrap().time());
        let faults = methods.iter().flat_map(|&method| {
            let sweep = sweep.clone().method(method);
            let sweep =
                if method == Method::Rk4 { sweep.dt((time.end - time.start).abs() / 499.0) } else { sweep };
            self.faults(on, &sweep, tolerance)
        });
        let faults = Vec::from_iter(faults);
        assert!(faults.is_empty(), "\n{}\n{}", faults.join("\n"), sweep.schema().unwrap().source().unwrap());
    }
}

/// Checks the gradients of a sweep file against differences.
#[track_caller]
fn check(on: On<'_>, text: &str, of: &str, by: &[(&str, f64)]) {
    Case::new(on, text, of, by).check(on, chosen(&all_methods(text), text), 1e-5);
}
