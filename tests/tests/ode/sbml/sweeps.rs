//! SBML models in sweep files: overrides, varied names, serde, and the imported text.

use std::fs;

use clotilla::InputErrorKind::*;
use clotilla::sbml::Import;
use clotilla::{InputError, Sweep};

use super::sbml;
use super::species::TRANSPORT;
use crate::{assert_near, assert_survives_serde, definition, on_host, only};

/// A sweep of the model in `text`, whose file has these sections too.
fn sweep_of(text: &str, sections: &str) -> Result<Sweep<f64>, InputError> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("model"), text).unwrap();
    let file = format!("model = 'model'\n{sections}\n[solve]\ntime = [0, 1]\nrtol = 1e-10\n");
    fs::write(folder.path().join("sweep.toml"), file).unwrap();
    Sweep::from_path(folder.path().join("sweep.toml"))
}

#[test]
fn the_imported_file_has_reactions_names_and_units() {
    let expected = r#"# Imported from SBML: m

[parameters]
cell = 2                                    # The cell [litre]
nucleus = 0.5
E = "2 / cell"                              # [concentration]
k = 100
total = "A_initial * cell + B_initial * nucleus"
J_k = 0.5

[states]
A = "6 / cell"  # [mole / litre]
B = 1           # [concentration]
N = "5 * cell"  # [amount]

[volumes]
A = "cell"
B = "nucleus"

[let]
J = "cell * J_k * E * A"

[reactions]
J = { equation = "A -> B + N + N", rate = "J" }  # Transport; also with E
"#;
    let words =
        |text: &str| Vec::from_iter(text.split(' ').filter(|it| !it.is_empty()).map(String::from)).join(" ");
    let import = Import::from_text(&sbml(TRANSPORT)).unwrap();
    assert_eq!(words(import.as_toml().split("\n[solve]").next().unwrap()), words(expected));
    assert!(Sweep::<f64>::from_toml(import.as_toml()).is_ok());
}

#[test]
fn every_way_to_name_a_model_gives_one_sweep() {
    let (text, sections) = (sbml(TRANSPORT), "[parameters]\nJ_k = 2\n[sweep]\nA = [1, 2]");
    let sweep = sweep_of(&text, sections).unwrap();
    let imported = sweep_of(Import::from_text(&text).unwrap().as_toml(), sections).unwrap();
    let inline = serde_json::json!({
        "model": {"sbml": text}, "parameters": {"J_k": 2}, "sweep": {"A": [1, 2]}, "solve": {"time": [0, 1], "rtol": 1e-10}
    });
    for other in [imported, serde_json::from_value(inline).unwrap()] {
        assert_eq!(definition(&other), definition(&sweep));
    }
    assert_ne!(definition(&sweep_of(&text.replace("0.5", "0.6"), sections).unwrap()), definition(&sweep));
    on_host(|on| assert_survives_serde(on, &sweep));
}

#[test]
fn initial_assignments_follow_what_is_overridden_or_varied() {
    let sections =
        "[states]\nB = 4\nE = 3\n[sweep]\ncell = [2, 4]\nA = [1, 5]\n[output.values]\nsum = 'total'";
    let sweep = sweep_of(&sbml(TRANSPORT), sections).unwrap();
    on_host(|on| {
        for member in &on.solve(&sweep) {
            let [cell, a] = ["cell", "A"].map(|name| member.varied(name).unwrap());
            assert_near(member.state("sum").unwrap(), a * cell + 2.0, 1e-12);
            assert_near(member.state("A").unwrap(), a * f64::exp(-1.5), 1e-7);
        }
    });
}

#[test]
fn a_concentration_in_a_growing_compartment_has_a_column_and_can_be_overridden() {
    let text = sbml(
        "<compartment id='C' size='2' constant='false'/>
        <species id='S' compartment='C' initialConcentration='1'/>
        <rateRule variable='C'>{2}</rateRule>",
    );
    let sweep = sweep_of(&text, "[states]\nS = 6\nC = 1").unwrap();
    on_host(|on| assert_near(only(&on.solve(&sweep)).state("S").unwrap(), 2.0, 1e-9));
    assert!(sweep_of(&text, "[sweep]\nS = [1]").unwrap_err().message().contains("did you mean `S_initial`?"));
}

#[test]
fn a_value_that_the_model_lacks_must_be_given() {
    let text = sbml(&TRANSPORT.replace("value='0.5'", ""));
    let error = sweep_of(&text, "").unwrap_err();
    assert_eq!((error.kind(), error.location().unwrap().line()), (Missing, 11));
    assert!(sweep_of(&text, "[parameters]\nJ_k = 1").is_ok());
}
