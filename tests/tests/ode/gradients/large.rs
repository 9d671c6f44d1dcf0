//! Gradients in the forms that are not unrolled.

use clotilla::Method::{self, Rodas5p, Tsit5};
use clotilla_tests::{Drivers, start};

use super::{Case, on_chosen_devices};
use crate::{On, only, rows};

/// A ring of cells, each of which feeds the next, and a chain that only `late` drives. With `jumps`, cells fire.
fn network(cells: usize, jumps: bool) -> String {
    let rest = "[[events]]\nname = 'spike'\nfor = 'i in 0..n'\ntrigger = 'u[i] > 1'\nset = { 'u[i]' = 'w[0] / 9' }\n\
        [[doses]]\ninto = 'w[0]'\namount = 'k'\nat = ['late / 9']\nduration = 0.1\n\
        [output.summaries]\narea = 'integral(w[1] * (t > late / 5))'\npeak = 'max(u[2])'\n";
    format!(
        "[constants]\nn = {cells}\n[parameters]\nk = 1\nlate = 1\n[states]\n'u[i in 0..n]' = '0.83^(n - i)'\n\
         'w[i in 0..n]' = 0\n[equations]\n\
         'u[i in 0..n]' = '1 + k * (u[mod(i + 1, n)] - u[i]) * u[mod(i - 1, n)] / 5'\n\
         'w[i in 0..n]' = 'if(i > 0, w[i - 1], late) * sqrt(1 + u[i]^2) - w[i]'\n\
         [solve]\ntime = [0, 0.4]\nrtol = 1e-5\natol = 1e-7\n[output]\nsave_at = [0.25]\n{}",
        if jumps { rest } else { "" }
    )
}

fn check(on: On<'_>, cells: usize, jumps: bool, method: Method) {
    let of = format!("u[0] u[{}] w[2]{}", cells - 1, if jumps { " area peak" } else { "" });
    let case = Case::new(on, &network(cells, jumps), &of, &[("k", 1.1), ("late", 0.9), ("w[1]", 0.2)]);
    let sweep = case.with_gradients().method(method);
    assert_eq!(case.faults(on, &sweep, 1e-3), [""; 0]);
    // Wrong factors would still give the right answer, in many more steps.
    let (found, right) = (on.solve(&sweep), On { id: "host", ..on }.solve(&sweep));
    assert!(only(&found).steps().abs_diff(only(&right).steps()) <= 1);
    assert_eq!(rows(on.solve_in_parts(&sweep, 1, 1.0).chunks()), rows(found.chunks()));
}

#[test]
fn large_models_have_gradients() {
    on_chosen_devices(|on| {
        check(on, 21, false, Rodas5p);
        check(on, 13, true, Tsit5);
    });
}

#[test]
fn shared_members_have_gradients_and_no_races() {
    Drivers::Oclgrind(16).run(|| {
        let on = On { scheduler: &start(&[]), id: "gpu" };
        check(on, 7, false, Rodas5p);
        check(on, 6, true, Tsit5);
    });
}

#[test]
fn a_full_jacobian_is_factorised_once_for_all_names() {
    let text = "[constants]\nn = 17\n[parameters]\nk = 1\nloss = 1\n[states]\n'y[i in 0..n]' = 'sin(i)'\n\
        [let]\nmean = 'sum(y[i]^3 / (1 + i) for i in 0..n)'\n\
        [equations]\n'y[i in 0..n]' = 'k * (mean / 9 - y[i]) - loss * y[i]^3'\n[solve]\ntime = [0, 1]\nmethod = 'rodas5p'\n";
    on_chosen_devices(|on| {
        let case = Case::new(on, text, "y[0] y[9]", &[("k", 2.0), ("loss", 0.5)]);
        // With a fixed step, only exact factors give the method's order.
        assert_eq!(case.faults(on, &case.with_gradients().dt(0.02), 1e-7), [""; 0]);
    });
}
