//! Every operator of SBML's MathML, against Rust's own arithmetic.

use std::f64::consts::{E, PI};

use super::{assert_values, assert_values_on, import, sbml};
use crate::on_host;

/// Checks formulas of the parameters `a` = 0.3, `b` = 2 and `c` = −7.
#[track_caller]
fn assert_formulas(cases: &[(&str, f64)], edit: impl Fn(String) -> String) {
    let names = Vec::from_iter((0..cases.len()).map(|place| format!("y{place}")));
    let given = [("a", 0.3), ("b", 2.0), ("c", -7.0)]
        .map(|(id, it)| format!("<parameter id='{id}' value='{it}'/>\n"));
    let declared = names.iter().map(|name| format!("<parameter id='{name}' constant='false'/>\n"));
    let rule = |(name, (formula, _)): (_, &(&str, f64))| {
        format!("<assignmentRule variable='{name}'>{{{formula}}}</assignmentRule>\n")
    };
    let lines = String::from_iter(given.into_iter().chain(declared).chain(names.iter().zip(cases).map(rule)));
    assert_values(
        &edit(sbml(&lines)),
        1.0,
        &Vec::from_iter(names.iter().zip(cases).map(|(name, it)| (&**name, it.1))),
    );
}

#[test]
fn arithmetic_keeps_its_grouping() {
    let cases = [
        ("(plus)", 0.0),
        ("(times)", 1.0),
        ("(plus a)", 0.3),
        ("(minus b (minus a c))", -5.3),
        ("(minus (plus a b))", -2.3),
        ("(minus (minus c))", -7.0),
        ("(divide b (times a c))", 2.0 / -2.1),
        ("(divide b (divide a c))", -14.0 / 0.3),
        ("(times (plus a b) c -2)", 32.2),
        ("(power -3 b)", 9.0),
        ("(minus (power b b))", -4.0),
        ("(power (power b 3) b)", 64.0),
        ("(power b (minus b))", 0.25),
        ("(root b)", 2_f64.sqrt()),
        ("(root (degree 3) b)", 2_f64.cbrt()),
        ("(log b)", 2_f64.log10()),
        ("(log (logbase b) 32)", 5.0),
        ("(ln exponentiale)", 1.0),
        ("(exp b)", E * E),
        ("(abs c)", 7.0),
        ("(floor (minus a))", -1.0),
        ("(ceiling a)", 1.0),
        ("(factorial (abs c))", 5040.0),
        ("(quotient c b)", -3.0),
        ("(rem c b)", -1.0),
        ("(rem 7 -2)", 1.0),
        ("(max a)", 0.3),
        ("(max a b c)", 2.0),
        ("(min a b c)", -7.0),
        ("(semantics π)", PI),
        ("#avogadro", 6.022_141_79e23),
        ("(divide b infinity)", 0.0),
        ("(minus infinity)", f64::NEG_INFINITY),
        ("notanumber", f64::NAN),
    ];
    assert_formulas(&cases, |text| text);
}

#[test]
fn trigonometry_has_all_of_its_functions() {
    let (a, b) = (0.3_f64, 2_f64);
    let direct = [
        ("sin", a.sin()),
        ("cos", a.cos()),
        ("tan", a.tan()),
        ("sinh", a.sinh()),
        ("cosh", a.cosh()),
        ("tanh", a.tanh()),
    ];
    let reciprocals = ["csc", "sec", "cot", "csch", "sech", "coth"];
    let mut cases = vec![("(arccot (minus b))".to_owned(), -(1.0 / b).atan())];
    for ((name, value), reciprocal) in direct.into_iter().zip(reciprocals) {
        for (name, value) in [(name, value), (reciprocal, 1.0 / value)] {
            cases.extend([(format!("({name} a)"), value), (format!("(arc{name} {value})"), a)]);
        }
    }
    assert_formulas(&Vec::from_iter(cases.iter().map(|(formula, value)| (&**formula, *value))), |text| text);
}

#[test]
fn logic_and_numbers_stand_for_each_other() {
    let cases = [
        ("(and)", 1.0),
        ("(or)", 0.0),
        ("(xor)", 0.0),
        ("(and b)", 1.0),
        ("(and b (or false c))", 1.0),
        ("(or (and a false) false)", 0.0),
        ("(xor a b)", 0.0),
        ("(xor a b c)", 1.0),
        ("(not (plus b -2))", 1.0),
        ("(implies false false)", 1.0),
        ("(implies b false)", 0.0),
        ("(lt c a b)", 1.0),
        ("(lt c b a)", 0.0),
        ("(eq b 2 b)", 1.0),
        ("(geq b b a)", 1.0),
        ("(neq (gt a b) (leq a b))", 1.0),
        ("(plus true (gt b a))", 2.0),
        ("(piecewise (piece 1 false) (piece 2 c) (piece 3 true) (otherwise 4))", 2.0),
        ("(piecewise (otherwise b))", 2.0),
        ("(piecewise (piece 1 false))", f64::NAN),
    ];
    assert_formulas(&cases, |text| {
        text.replace("<piecewise>", "<apply><piecewise>").replace("</piecewise>", "</piecewise></apply>")
    });
}

#[test]
fn conditions_on_time_switch_a_rate_however_they_are_written() {
    let rates = [
        ("(xor (gt #time 1) (gt #time 2) (gt #time 3.5))", 1.5),
        ("(piecewise (piece 2 (floor #time)) (otherwise 0))", 6.0),
        ("(and #time (implies (gt #time 1) (gt #time 3)))", 2.0),
        ("(rem (minus #time 2) 1.5)", 0.0),
        ("(quotient (minus #time 1) 1)", 3.0),
        ("(factorial (ceiling #time))", 33.0),
        ("(max 1 #time (minus 2 #time))", 9.0),
    ];
    on_host(|on| {
        for (rate, right) in rates {
            let text = format!(
                "<parameter id='y' value='1' constant='false'/>\n<rateRule variable='y'>{{{rate}}}</rateRule>"
            );
            assert_values_on(on, &import(&sbml(&text)), 4.0, &[("y", 1.0 + right)]);
        }
    });
}

#[test]
fn long_formulas_are_not_too_deep() {
    let pieces = |limit: usize| {
        String::from_iter((0..300).map(|it| format!("(piece {it} (gt (times b {it}) {limit}))")))
    };
    let choices =
        [0, 297, 299, 596, 600].map(|limit| format!("(piecewise {} (otherwise -1))", pieces(limit)));
    let nested = format!("{}a{}", "(plus ".repeat(490), " b)".repeat(490));
    let [all, odd] = ["and", "xor"].map(|operator| format!("({operator} {})", "b ".repeat(301)));
    let formulas = choices.iter().chain([&nested, &all, &odd]).map(String::as_str);
    assert_formulas(
        &Vec::from_iter(formulas.zip([1.0, 149.0, 150.0, 299.0, -1.0, 980.3, 1.0, 1.0])),
        |text| text,
    );
}

#[test]
fn numbers_come_in_every_type() {
    let types = [
        "type='e-notation'> 1.5 <sep/> -3",
        "type='rational'>1<sep/>8",
        "type='integer' base='16'>ff",
        "> 1<!-- and -->2E20",
    ];
    let edit = |text: String| {
        types
            .iter()
            .enumerate()
            .fold(text, |text, (place, it)| text.replace(&format!("<cn> {place} "), &format!("<cn {it}")))
    };
    assert_formulas(&[("0", 1.5e-3), ("(divide b 1)", 16.0), ("2", 255.0), ("3", 12e20)], edit);
}
