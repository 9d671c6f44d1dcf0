//! Data files, `clotilla fit`, and Sobol indices.

use crate::TestDir;

const SWEEP: &str = r#"[parameters]
k = 1
[states]
y = 8
T = 300
[equations]
y = "-k * y"
T = "0"
[solve]
time = [0, 4]
[data]
file = "data.csv"
[fit]
starts = 8
vary = { k = [0.01, 10] }
"#;
const DATA: &str = "t,y,T\n1,4.5,\n3,1,300\n2,2,\n1,3.5,\n";

fn with_data(data: &str) -> TestDir {
    let dir = TestDir::new(SWEEP);
    dir.write("data.csv", data);
    dir
}

#[test]
fn a_fit_is_printed_written_and_drawn() {
    let dir = with_data(DATA);
    let fit = dir.json("clotilla fit sweep.toml --out starts.csv --plot fit.svg");
    let number = |pointer| fit.pointer(pointer).unwrap().as_f64().unwrap();
    assert!((number("/loss") - 0.5).abs() < 1e-5 && (number("/parameters/k/value") - 2f64.ln()).abs() < 1e-5);
    // The residuals' derivatives are 4, 3, 4, 4 and 0, and there are four degrees of freedom.
    assert!((number("/parameters/k/standard_error") - (0.5f64 / 4.0 / 57.0).sqrt()).abs() < 1e-5);
    assert_eq!(["/starts", "/converged", "/at_best", "/measurements"].map(number), [8.0, 8.0, 8.0, 5.0]);
    let rows = dir.rows("starts.csv");
    assert_eq!((rows.len(), rows[0].join(" ")), (9, "start k loss outcome iterations k_start".into()));
    assert_eq!([&rows[1][3], &rows[1][5]], ["converged", "1.0"]);
    assert_eq!(dir.read("fit.svg").matches("<circle").count(), 5);
    assert!(
        dir.succeed("clotilla fit sweep.toml --out starts.parquet --plot fit.png")
            .stdout
            .contains("0.693147")
    );
    dir.fail("clotilla fit sweep.toml --out data.csv", 2, &["would replace an input"]);
}

#[test]
fn data_may_be_as_spreadsheets_save_them() {
    let dir = with_data(DATA);
    let loss = || {
        dir.succeed("clotilla sweep sweep.toml --out rows.csv");
        dir.read("rows.csv")
    };
    let right = loss();
    assert!(right.starts_with("member,t,y,T,loss,status"), "{right}");
    for data in [
        "\u{feff}Run 7, second day\r\n\r\nTime (h);Y [mg/L];T;Remarks\r\n1;4,5;;ok\r\n;;;\r\n3;1;300;\r\n2;2;;\r\n1;3,5;;cloudy\r\n",
        "\"\",\"time\",\"[y]\",\"T\"\n\"1\",1,4.5,NA\n\"2\",3,1,300\n\"3\",2,2,NA\n\"4\",1,3.5,NA\n\"5\",99,NA,NA\n",
        "ID\tTIME\ty\tT\tEVID\n1\t0\t0\t0\t1\n1\t1\t4.5\t.\t0\n1\t3\t1\t300\t0\n1\t2\t2\t.\t0\n1\t1\t3.5\t.\t0\n",
    ] {
        dir.write("data.csv", data);
        assert_eq!(loss(), right, "{data}");
    }
}

#[test]
fn mistakes_have_their_place_and_cause_and_a_fit_that_fails_has_status_1() {
    let dir = with_data(DATA);
    for (old, new, causes) in [
        ("t,y", "t,yy", ["data.csv:1:", "did you mean `y`"]),
        ("2,2,", "2,<0.5,", ["data.csv:4:", "not a number"]),
        ("3,1,", "\n5,1,", ["data.csv:4:", "outside the span"]),
        ("t,y", "hours,y", ["data.csv:1:", "column of times"]),
        (",T", ",Y", ["data.csv:1:", "several columns"]),
    ] {
        dir.write("data.csv", DATA.replace(old, new));
        dir.fail("clotilla fit sweep.toml --out starts.csv", 2, &causes);
    }
    dir.write("data.csv", DATA);
    for (old, new, status, causes) in [
        ("[fit]", "sigma = { y = 0 }\n[fit]", 2, ["sweep.toml:13:", "above zero"]),
        ("[0.01, 10]", "[10, 0.01]", 2, ["sweep.toml:15:", "reversed"]),
        ("-k * y", "k * exp(y)", 1, ["no start converged", "8 failed at once"]),
    ] {
        assert_eq!(dir.list(""), ["data.csv", "sweep.toml"]);
        dir.write("sweep.toml", SWEEP.replace(old, new));
        dir.fail("clotilla fit sweep.toml --out starts.csv --plot fit.png", status, &causes);
    }
    assert_eq!(dir.list(""), ["data.csv", "starts.csv", "sweep.toml"]);
}

#[test]
fn each_listed_member_is_an_experiment() {
    let dir = with_data("ID,t,y\n7,1,2\n8,2,2\n7,2,1\n8,3,6\n");
    dir.write("members.csv", "ID,y,site\n007,4,north\n008,8,south\n");
    dir.write("doses.csv", "ID,TIME,AMT,CMT\n8,3,5,y\n");
    let fit = dir.json("clotilla fit sweep.toml --members members.csv --doses doses.csv --plot fit.svg");
    assert!((fit["parameters"]["k"]["value"].as_f64().unwrap() - 2f64.ln()).abs() < 1e-5);
    assert!(fit["loss"].as_f64().unwrap() < 1e-9 && dir.read("fit.svg").contains("008"));
    dir.fail("clotilla fit sweep.toml", 2, &["sweep.toml:11:", "several IDs"]);
    dir.write("members.csv", "ID,y\n7,4\n");
    dir.fail(
        "clotilla fit sweep.toml --members members.csv",
        2,
        &["data.csv:3:", "no member has the ID \"8\""],
    );
}

#[test]
fn sobol_indices_are_the_same_from_the_shards_of_a_run_directory() {
    let dir = TestDir::new(
        "[parameters]\na = 0\nb = 0\n[states]\ny = 0\n[equations]\ny = \"a + 2 * b\"\n[solve]\ntime = [0, 1]\n\
         [sample]\nmethod = \"saltelli\"\ncount = 1001\nvary = { a = { uniform = [0, 1] }, b = { uniform = [0, 1] } }\n",
    );
    for shard in [2, 0, 1] {
        dir.succeed(&format!("clotilla sweep sweep.toml --out run --shard {shard}/3"));
    }
    let [direct, merged] = ["", " --out run"].map(|out| dir.json(&format!("clotilla sweep sweep.toml{out}")));
    for (key, right) in
        [("a/first", 0.2), ("b/total", 0.8), ("b/count", 1001.0), ("a/total_interval/1", 0.215)]
    {
        let pointer = format!("/statistics/indices/y/{key}");
        let [direct, merged] = [&direct, &merged].map(|it| it.pointer(&pointer).unwrap().as_f64().unwrap());
        assert!(
            (direct - right).abs() < 0.01 && (direct - merged).abs() < 1e-12,
            "{key}: {direct}, {merged}"
        );
    }
}
