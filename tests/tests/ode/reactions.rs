//! Reactions, against their equations written out and closed forms.

use std::fs;

use clotilla::InputErrorKind::*;
use clotilla::{Model, Sweep};

use crate::{assert_near, assert_refused, assert_survives_serde, definition, on_host, only, path};

const NETWORK: &str = r#"[constants]
n = 3
[parameters]
kon = 0.3
[states]
A = 1
B = 2
E1 = 0.5
"P[i in 0..n]" = "0.1 * i"
[equations]
B = "0.2"
"P[2]" = "-P[2]"
[reactions]
bind = { equation = "A + 2 B -> P[0]", k = "kon" }
pair = { equation = "A + A + E1 -> 2E1 + 0.5*B", k = 0.7 }
make = { equation = "-> A", rate = "1 / (1 + P[2])" }
lose = { equation = "E1 → ∅", rate = "0.1 * t * E1" }
"hop[i in 0..n - 1]" = { equation = "P[i] + B -> (i + 1) P[i + 1] + B", k = "kon * (i + 1)" }
burst = { equation = "0 -> n P[1]", k = 0.05 }
[solve]
time = [0, 2]
rtol = 1e-10
atol = 1e-12
"#;

#[test]
fn reactions_add_up_to_their_equations() {
    let flat = Model::builder()
        .define("bind", "0.3 * A * B^2")
        .define("pair", "0.7 * A^2 * E")
        .state("A", 1.0, "-bind - 2 * pair + 1 / (1 + R)")
        .state("B", 2.0, "0.2 - 2 * bind + 0.5 * pair")
        .state("E", 0.5, "pair - 0.1 * t * E")
        .state("P", 0.0, "bind - 0.3 * P * B")
        .state("Q", 0.1, "0.3 * P * B - 0.6 * Q * B + 0.15")
        .state("R", 0.2, "-R + 1.2 * Q * B");
    let flat = Sweep::<f64>::new(flat.build().unwrap(), 0.0..2.0).rtol(1e-10).atol(1e-12);
    let sweep = Sweep::<f64>::from_toml(NETWORK).unwrap();
    for (old, new) in [("2 B", "3 B"), ("k = 0.7", "k = 0.8"), ("k = 0.7", "rate = 0.7")] {
        assert_ne!(definition(&Sweep::from_toml(&NETWORK.replace(old, new)).unwrap()), definition(&sweep));
    }
    on_host(|on| {
        let [found, right] = [&sweep, &flat].map(|sweep| on.solve(sweep));
        only(&found)
            .states()
            .zip(only(&right).states())
            .for_each(|(found, right)| assert_near(found, right, 1e-9));
        assert_survives_serde(on, &sweep);
    });
}

#[test]
fn the_manual_s_enzyme_conserves_mass_and_follows_michaelis_and_menten() {
    let page = fs::read_to_string(path("docs/reactions.md")).unwrap();
    let text = page.split("```").find_map(|block| block.strip_prefix("toml")).unwrap();
    on_host(|on| {
        let ensemble = on.solve(&Sweep::<f64>::from_toml(text).unwrap());
        for (member, start) in [0.5, 1.0, 2.0, 4.0].into_iter().enumerate() {
            let member = ensemble.member(member as _).unwrap();
            let [e, s, es, p] = ["E", "S", "ES", "P"].map(|name| member.state(name).unwrap());
            assert_near(e + es, 0.001, 1e-10);
            assert_near(s + es + p, start, 1e-9);
            assert_near(p + 0.6 * (start / s).ln(), 10.0 * 0.001 * 100.0, 5e-3);
        }
    });
}

#[test]
fn mistakes_in_reactions_are_placed() {
    assert_refused(
        NETWORK,
        &[
            ("A + 2 B", "A + 2 C", Unknown, 14, "unknown species `C`"),
            ("A + 2 B", "a + 2 B", Unknown, 14, "did you mean `A`"),
            ("A + 2 B", "A + kon", Invalid, 14, "cannot be a species"),
            ("A + 2 B", "A + kon B", Invalid, 14, "`kon` is not a constant"),
            ("A + 2 B", "A + (-2) B", Invalid, 14, "coefficient is -2"),
            ("A + 2 B", "A + 2", Syntax, 14, "expected a species"),
            ("B -> P[0]", "B <-> P[0]", Syntax, 14, "reversible"),
            ("B -> P[0]", "B = P[0]", Syntax, 14, "expected `+` or `->`"),
            ("-> P[0]", "-> P", Shape, 14, "takes 1 index"),
            ("k = 0.7", "k = 0.7, rate = 1", Invalid, 15, "exactly one"),
            (", k = 0.7", "", Missing, 15, "exactly one"),
            ("\"-> A\"", "\"->\"", Syntax, 16, "at least one side"),
            ("0..n - 1]", "0..n]", Shape, 18, "`P[3]` is out of range at i = 2"),
            ("burst", "\"hop[1]\"", Duplicate, 19, "`hop[1]` is a reaction already"),
            ("A = 1", "A = 1\nidle = 0", Missing, 7, "`idle` has no equation"),
            ("\"P[i in 0..n]", "\"P[i in 0..n + 1]", Missing, 12, "`P[3]` has no equation"),
        ],
    );
}
