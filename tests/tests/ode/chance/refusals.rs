//! What the stochastic methods refuse, and why.

use clotilla::AnySweep;
use clotilla::InputErrorKind::{Duplicate, Invalid, Missing, Shape, Unknown};
use clotilla_tests::sweeps::load;

use crate::assert_refused;

#[test]
fn noise_that_a_method_cannot_treat_is_refused_with_the_cause() {
    let text = "[states]\nx = 1\n\"v[i in 0..2]\" = 1\n\
                [noise]\nx = \"0.1 * x\"\nv = 0.2\n\
                [solve]\ntime = [0, 1]\nmethod = \"sriw1\"\ndt = 0.1\n";
    assert!(AnySweep::from_toml(text).is_ok());
    assert_refused(
        text,
        &[
            ("sriw1", "rk4", Invalid, 9, "`rk4` would leave out"),
            ("sriw1", "ssa", Invalid, 9, "`ssa` would leave out"),
            ("dt = 0.1\n", "", Missing, 9, "needs a fixed step, `dt`"),
            ("0.1 * x", "v[1] * x", Invalid, 9, "the noise of `x` depends on `v[1]`"),
            ("\"0.1 * x\"", "{ a = 1, b = \"x\" }", Invalid, 9, "several processes drive `x`"),
            ("[0, 1]", "[1, 0]", Invalid, 8, "backwards"),
            ("dt = 0.1", "dt = 0.1\ncalculus = \"stratonovic\"", Unknown, 11, "stratonovich"),
            ("dt = 0.1", "dt = 0.1\nrescue = { method = \"rodas5p\" }", Invalid, 11, "would leave out"),
            (
                "dt = 0.1",
                "dt = 0.1\n[output.gradients]\nof = [\"x\"]\nby = [\"x\"]",
                Invalid,
                11,
                "gradients",
            ),
            ("v = 0.2", "v = 0.2\nxx = 1", Unknown, 7, "`xx` is not a state"),
            ("v = 0.2", "v = 0.2\n\"v[1]\" = 1", Duplicate, 7, "its noise already"),
            ("v = 0.2", "\"v[i in 0..3]\" = 1", Shape, 6, "out of range"),
            ("v = 0.2", "\"v[i in 0..2]\" = { \"a[i / 2]\" = 1 }", Invalid, 6, "not a whole number"),
            ("v = 0.2", "v = { a = \"sigma\" }", Unknown, 6, "sigma"),
        ],
    );
}

#[test]
fn what_is_not_a_count_of_molecules_is_refused_with_the_cause() {
    let text = "[parameters]\nn = 4\n[states]\nA = \"n / 2\"\nB = 0\n\
                [reactions]\nturn = { equation = \"A -> B\", k = 1 }\n\
                [solve]\ntime = [0, 1]\nmethod = \"ssa\"\n";
    assert!(load(&format!("{text}dt = 0.1\n")).schema().unwrap().warnings()[0].contains("`dt` is not used"));
    // The points of this axis are whole only to within rounding.
    assert!(
        AnySweep::from_toml(&format!("{text}[sweep]\nB = {{ geomspace = [1, 1e6], count = 7 }}\n")).is_ok()
    );
    let more = |section| format!("\"ssa\"\n{section}");
    assert_refused(
        text,
        &[
            (
                "B = 0",
                "B = 0.5",
                Invalid,
                5,
                "`B` must start as a whole number that is not negative, but it is 0.5",
            ),
            ("B = 0", "B = -1", Invalid, 5, "but it is -1"),
            ("n = 4", "n = 3", Invalid, 4, "but it is 1.5"),
            ("\"ssa\"", &more("[sweep]\nn = [2, 4, 5]"), Invalid, 4, "it is 2.5 in member 2"),
            ("\"ssa\"", &more("[volumes]\nA = 0.7"), Invalid, 4, "`A` times its volume"),
            ("\"ssa\"", &more("[volumes]\nA = \"1 + t\""), Invalid, 12, "only on parameters"),
            ("k = 1", "k = \"sin(t) > 0\"", Invalid, 7, "cannot be foreseen"),
            ("-> B", "-> 0.5 B", Invalid, 7, "the coefficient 0.5"),
            ("\"ssa\"", &more("[equations]\nB = \"-B\""), Invalid, 12, "an equation of its own"),
            ("\"ssa\"", &more("rescue = { method = \"tsit5\" }"), Invalid, 11, "cannot rescue"),
            (
                "\"ssa\"",
                &more("[[doses]]\ninto = \"A\"\namount = 1.5\nat = [0]"),
                Invalid,
                11,
                "this dose is 1.5",
            ),
            (
                "\"ssa\"",
                &more("[[doses]]\ninto = \"A\"\namount = 1\nat = [0]\nduration = 1"),
                Invalid,
                11,
                "infusions",
            ),
            (
                "[reactions]\nturn = { equation = \"A -> B\", k = 1 }",
                "[equations]\nA = 0\nB = 0",
                Invalid,
                11,
                "no [reactions]",
            ),
        ],
    );
}
