//! `clotilla import`, and sweeps of SBML models.

use crate::TestDir;

const MODEL: &str = include_str!("../../../docs/models/enzyme.xml");
const SWEEP: &str = "model = 'enzyme.xml'\n[solve]\ntime = [0, 50]\n[sweep]\nS = [1, 2]\n";

#[test]
fn an_imported_file_gives_the_results_of_its_xml() {
    let dir = TestDir::new(SWEEP);
    dir.write("enzyme.xml", MODEL);
    dir.write("imported.toml", SWEEP.replace(".xml", ".toml"));
    assert_eq!(dir.json("clotilla import enzyme.xml --out enzyme.toml")["file"], "enzyme.toml");
    assert_eq!(dir.succeed("clotilla import enzyme.xml").stdout, dir.read("enzyme.toml"));
    for name in ["sweep", "imported", "enzyme"] {
        dir.succeed(&format!("clotilla sweep {name}.toml --out {name}.csv"));
    }
    assert_eq!((dir.rows("sweep.csv").len(), dir.read("sweep.csv")), (3, dir.read("imported.csv")));
}

#[test]
fn a_run_does_not_resume_with_a_changed_model_and_no_output_replaces_it() {
    let dir = TestDir::new(SWEEP);
    dir.write("enzyme.xml", MODEL);
    dir.succeed("clotilla sweep sweep.toml --out run");
    dir.fail("clotilla import enzyme.xml --out ./enzyme.xml", 2, &["would replace an input"]);
    dir.write("enzyme.xml", MODEL.replace("value=\"10\"", "value=\"11\""));
    dir.fail("clotilla sweep sweep.toml --out run", 2, &["parameters.kcat"]);
}

#[test]
fn a_mistake_in_a_model_is_shown_on_its_line() {
    let dir = TestDir::new(SWEEP);
    dir.write("enzyme.xml", MODEL.replace("<ci>kcat</ci>", "<ci>k_cat</ci>"));
    let line =
        format!("enzyme.xml:{}:", 1 + MODEL.lines().position(|line| line.contains("<ci>kcat")).unwrap());
    for command in ["clotilla sweep sweep.toml", "clotilla import enzyme.xml --out enzyme.toml"] {
        dir.fail(command, 2, &[&line, "did you mean `kcat`?", "<ci>k_cat</ci>"]);
    }
    dir.fail("clotilla sweep enzyme.xml", 2, &["clotilla import"]);
    assert_eq!(dir.list("."), ["enzyme.xml", "sweep.toml"]);
}
