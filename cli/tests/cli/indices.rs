//! Arrays and their elements at the command line.

use crate::TestDir;

/// `u[i,j]` ends at `rate[i,j]`.
const SWEEP: &str = r#"[parameters]
rate = { file = "rates.csv" }
[states]
"u[i in 0..2, j in 0..2]" = 0
[equations]
"u[i in 0..2, j in 0..2]" = "rate[i, j]"
[solve]
time = [0, 1]
method = "rk4"
dt = 1
[output]
states = ["u[1, 0]", "u[0, 1]"]
"#;

fn folder() -> TestDir {
    let dir = TestDir::new(SWEEP);
    dir.write("rates.csv", "1,2\n3,4\n");
    dir
}

#[test]
fn elements_are_columns_of_members_files_results_and_plots() {
    let dir = folder();
    for header in ["rate[1, 0],u[0,1]", "\"rate[1,0]\",\"U[0, 1]\"", "rate[1,0];u[0, 1]", "rate[1, 0] u[0,1]"]
    {
        let mark =
            [";", "] "].into_iter().find(|mark| header.contains(mark)).map_or(",", |it| &it[it.len() - 1..]);
        dir.write("members.csv", format!("Members [draft]\n{header}\n6{mark}1\n12{mark}2\n"));
        let summary = dir.json("clotilla sweep sweep.toml --members members.csv --out rows.csv");
        let columns = r#"member,"rate[1,0]","u[0,1]_initial",t,"u[1,0]","u[0,1]",status,steps"#;
        assert_eq!(dir.read("rows.csv").lines().next(), Some(columns), "{header}");
        let ends = ["u[1,0]", "u[0,1]"].map(|name| summary["states"][name]["max"].as_f64().unwrap());
        assert!((ends[0] - 12.0).abs() < 1e-12 && (ends[1] - 4.0).abs() < 1e-12, "{header}: {ends:?}");
    }
    dir.succeed("clotilla sweep sweep.toml --members members.csv --out rows.parquet");
    for rows in ["rows.csv", "rows.parquet"] {
        let plot = format!("clotilla plot {rows} --x 'rate[1, 0]' --log 'rate[1,0]' --out plot.svg --value");
        assert_eq!(dir.json(&format!("{plot} 'u[1, 0]'"))["members"], 2);
        dir.fail(&format!("{plot} 'u[0,0]'"), 2, &["no column `u[0,0]`"]);
    }
}

#[test]
fn a_named_file_is_beside_its_sweep_is_never_replaced_and_is_part_of_a_run() {
    let dir = folder();
    dir.succeed("mkdir elsewhere && cd elsewhere && clotilla sweep ../sweep.toml --out ../run");
    dir.fail("clotilla sweep sweep.toml --out ./rates.csv", 2, &["would replace an input"]);
    dir.write("rates.csv", "Rates\r\n1,0;2\r\n3;4\r\n");
    dir.succeed("clotilla sweep sweep.toml --out run");
    dir.write("rates.csv", "1,2\n3,5\n");
    dir.fail("clotilla sweep sweep.toml --out run", 2, &["parameters.rate"]);
    dir.write("rates.csv", "1,2\n3\n");
    dir.fail("clotilla sweep sweep.toml", 2, &["sweep.toml:2", "rates.csv:2", "line 1 has 2"]);
}

#[test]
fn a_summary_of_many_states_lists_the_first_hundred() {
    let dir = TestDir::new(
        "[states]\n'v[i in 0..103]' = 1\n[equations]\n'v[i in 0..103]' = 0\n[solve]\ntime = [0, 1]\n",
    );
    let text = dir.succeed("clotilla sweep sweep.toml").stdout;
    assert!(text.contains("v[99]") && !text.contains("v[100]") && text.contains("3 more states"), "{text}");
    assert_eq!(dir.json("clotilla sweep sweep.toml")["states"]["v[102]"]["max"], 1.0);
}
