//! "Did you mean" names a slip or a synonym, and never something that only looks alike.

use clotilla::{AnySweep, InputError, Model};
use clotilla_tests::sweeps::decay;

fn hint(error: InputError) -> Option<String> {
    Some(error.message().split_once("did you mean `")?.1.trim_end_matches("`?").into())
}

/// The suggestion for the name `typed`, in a model whose parameters are `names`.
fn for_name(typed: &str, names: &str) -> Option<String> {
    let model = names.split(' ').fold(Model::builder(), |model, name| model.parameter(name, 1.0));
    hint(model.state("y", 0.0, typed).build().unwrap_err())
}

#[test]
fn a_slip_of_the_fingers_is_corrected() {
    for (typed, names, meant) in [
        ("kk", "k", "k"),
        ("mK", "Km", "Km"),
        ("vmax", "vmix Vmax", "Vmax"),
        ("gama", "gamma", "gamma"),
        ("aplha", "alpha beta", "alpha"),
        ("rates", "rate", "rate"),
        ("kon", "k_off k_on", "k_on"),
        ("growht_rte", "growth_rate", "growth_rate"),
        ("temprature2", "temperature1 temperature2", "temperature2"),
        ("cleerence", "clearance", "clearance"),
    ] {
        assert_eq!(for_name(typed, names).as_deref(), Some(meant), "{typed}");
    }
}

#[test]
fn a_name_that_differs_in_a_meaningful_part_is_not_suggested() {
    for (typed, name) in [
        ("x", "z"),
        ("vx", "vy"),
        ("k3", "k2"),
        ("k1", "k"),
        ("k12", "k21"),
        ("dy", "d"),
        ("Cmax", "Vmax"),
        ("k_in", "k_on"),
        ("alpha_m", "alpha_n"),
        ("min_rate", "max_rate"),
        ("inactive", "active"),
        ("rate_a", "rate"),
    ] {
        assert_eq!(for_name(typed, name), None, "{typed}");
    }
}

#[test]
fn another_tools_word_gets_ours_or_nothing() {
    let solve = |line: &str| decay(2).replace("[solve]", &format!("[solve]\n{line}"));
    let key = |key: &str| solve(&format!("{key} = 1"));
    let method = |word: &str| solve(&format!("method = '{word}'"));
    let function = |name: &str| decay(2).replace("-k * y", &format!("{name}(y)"));
    let law =
        |name: &str| decay(2).replace("[sweep]\nk = { linspace", &format!("[sample.vary]\nk = {{ {name}"));
    for (text, meant) in [
        (key("max_step"), Some("max_dt")),
        (key("MaxStep"), Some("max_dt")),
        (key("dtmax"), Some("max_dt")),
        (key("hmax"), Some("max_dt")),
        (key("maxiters"), Some("max_steps")),
        (key("max_stpes"), Some("max_steps")),
        (key("RelTol"), Some("rtol")),
        (key("abstol"), Some("atol")),
        (key("solver"), Some("method")),
        (key("min_dt"), None),
        (key("min_steps"), None),
        (key("tol"), None),
        (solve("rescue = { max_step = 1 }"), None),
        (method("RK45"), Some("dopri5")),
        (method("tsit"), Some("tsit5")),
        (method("vern9"), None),
        (method("dopri8"), None),
        (function("ln"), Some("log")),
        (function("arctan"), Some("atan")),
        (function("arcsinh"), Some("asinh")),
        (function("erfc"), None),
        (function("gamma"), None),
        (function("sqtr"), Some("sqrt")),
        (function("log3"), None),
        (function("exp2"), None),
        (function("sinc"), None),
        (function("cot"), None),
        (function("cbrt"), None),
        (law("gaussian"), Some("normal")),
        (law("log_uniform"), Some("loguniform")),
        (law("halfnormal"), None),
        (decay(2).replace("linspace", "logspace"), None),
    ] {
        assert_eq!(hint(AnySweep::from_toml(&text).unwrap_err()).as_deref(), meant, "{text}");
    }
    // This is either accepted, or refused without a hint.
    assert_eq!(AnySweep::from_toml(&law("lognormal").replace(", count = 2", "")).err().and_then(hint), None);
}
