//! `clotilla solve`, and the Matrix Market files that it reads.

use clotilla_tests::Drivers;

use crate::TestDir;

const BANNER: &str = "%%MatrixMarket matrix";
/// [[4, 1, 0], [1, 3, -1], [0, -1, 2]], which takes (1, 2, 3) to `RIGHT_SIDE`.
const MATRIX: &str = "%%MatrixMarket matrix coordinate real symmetric\n% a comment\n\
                      3 3 5\n1 1 4\n2 1 1\n2 2 3\n3 2 -1\n3 3 2\n";
const RIGHT_SIDE: &str = "%%MatrixMarket matrix array real general\n3 1\n6\n4\n4\n";
const SOLVE: &str = "clotilla solve a.mtx --out x.mtx";

fn dir_with_matrix(matrix: impl AsRef<[u8]>) -> TestDir {
    let dir = TestDir::new("");
    dir.write("a.mtx", matrix);
    dir.write("b.mtx", RIGHT_SIDE);
    dir
}

fn solution(dir: &TestDir) -> Vec<f64> {
    let text = dir.read("x.mtx");
    let values: Vec<f64> = text.lines().skip(2).map(|line| line.parse().unwrap()).collect();
    assert!(text.starts_with(&format!("{BANNER} array real general\n{} 1\n", values.len())));
    values
}

#[track_caller]
fn assert_solves_to(dir: &TestDir, options: &str, expected: &[f64]) -> serde_json::Value {
    let (summary, x) = (dir.json(&format!("{SOLVE} {options}")), solution(dir));
    assert!(x.len() == expected.len() && x.iter().zip(expected).all(|(x, y)| (x - y).abs() < 1e-7), "{x:?}");
    summary
}

/// The matrix of the second difference on a line. With ones on the right side, the solution is a parabola.
fn second_difference(rows: usize) -> String {
    let entries: String = (1..=rows)
        .map(|row| {
            format!("{row} {row} 2\n")
                + &if row < rows { format!("{} {row} -1\n", row + 1) } else { String::new() }
        })
        .collect();
    format!("{BANNER} coordinate integer symmetric\n{rows} {rows} {}\n{entries}", 2 * rows - 1)
}

#[test]
fn a_penalty_row_that_hides_the_error_gets_a_warning_and_the_scaled_rule_solves_it() {
    // The first unknown is held at 10, and the others fall in a straight line towards 0.
    let dir = dir_with_matrix(
        second_difference(10).replace("integer", "real").replace("\n1 1 2\n", "\n1 1 1e12\n"),
    );
    dir.write("b.mtx", format!("{BANNER} coordinate real general\n10 1 1\n1 1 1e13\n"));
    let line: Vec<_> = (1..=10).rev().map(f64::from).collect();
    for method in ["cg", "bicgstab", "gmres", "lu"] {
        let warns = |options| {
            let outcome = dir.succeed(&format!("{SOLVE} --rhs b.mtx --method {method} {options}"));
            outcome.stderr.contains("warning: the solution may be wrong")
        };
        assert_eq!([warns(""), warns("--scaled-residual")], [method != "lu", false], "{method}");
        let summary =
            assert_solves_to(&dir, &format!("--rhs b.mtx --method {method} --scaled-residual"), &line);
        assert!(summary["scaled_residual"].as_f64().unwrap() <= 1e-8, "{summary}");
    }
}

#[test]
fn a_large_row_whose_rounding_exceeds_the_tolerance_points_to_the_scaled_rule() {
    let dir =
        dir_with_matrix(format!("{BANNER} coordinate real general\n2 2 3\n1 1 3e20\n1 2 -1e20\n2 2 1\n"));
    dir.fail(&format!("{SOLVE} --method lu"), 1, &["try --scaled-residual"]);
    assert_solves_to(&dir, "--method lu --scaled-residual", &[1.0 / 3.0, 1.0]);
}

#[test]
fn every_method_solves_and_prints_the_true_residual() {
    let dir = dir_with_matrix(MATRIX).with_drivers(Drivers::Real);
    for options in [
        "cg",
        "BiCGStab",
        "gmres --restart 2 --rtol 1e-10",
        "lu",
        "cg --preconditioner ilu0",
        "cg --preconditioner IC0",
        "cg --preconditioner amg --exclude host",
        "cg --exclude host",
    ] {
        let summary = assert_solves_to(&dir, &format!("--rhs b.mtx --method {options}"), &[1.0, 2.0, 3.0]);
        let x = solution(&dir);
        let errors = [6.0 - 4.0 * x[0] - x[1], 4.0 - x[0] - 3.0 * x[1] + x[2], 4.0 + x[1] - 2.0 * x[2]];
        let residual = errors.into_iter().fold(0.0, f64::hypot) / 68f64.sqrt();
        assert!((summary["residual"].as_f64().unwrap() - residual).abs() < 1e-15, "{summary}");
        assert!(summary["rows"] == 3 && summary["entries"] == 7 && summary["converged"] == true);
    }
    let text = dir.succeed(&format!("{SOLVE} --method cg --device host")).stdout;
    assert!(text.contains("3 × 3 matrix with 7 entries by cg (3 iterations, preconditioner jacobi) on host"));
    assert!(text.contains("true residual"));
}

#[test]
fn every_method_solves_for_several_right_sides() {
    let dir = dir_with_matrix(MATRIX);
    dir.write(
        "b.mtx",
        format!("{BANNER} coordinate real general\n3 3 5\n1 1 6\n2 1 4\n3 1 4\n2 3 -1\n3 3 2\n"),
    );
    for method in ["lu", "qr", "cg", "gmres"] {
        assert_eq!(dir.json(&format!("{SOLVE} --rhs b.mtx --method {method}"))["right_sides"], 3);
        let text = dir.read("x.mtx");
        let x = text.strip_prefix(&format!("{BANNER} array real general\n3 3\n")).unwrap().lines();
        let x = Vec::from_iter(x.map(|line| (line.parse::<f64>().unwrap() * 1e6).round() / 1e6));
        assert_eq!(x, [1.0, 2.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0], "{method}");
    }
    dir.fail(&format!("{SOLVE} --rhs b.mtx --method cg --max-iterations 1"), 1, &["for right side 1"]);
    dir.write("b.mtx", format!("{BANNER} coordinate real general\n3 2000000000 0\n"));
    dir.fail(&format!("{SOLVE} --rhs b.mtx --method lu"), 2, &["above the limit of 100000 columns"]);
}

#[test]
fn qr_gives_least_squares_for_any_shape_and_rank() {
    let array = |rest| format!("{BANNER} array real general\n{rest}").replace(',', "\n");
    for (a, b, x, rank) in [
        // The best line through three points, and the same with a slope in tiny units.
        ("3 2,1,1,1,0,1,2", "3 1,0,2,1", &[0.5, 0.5][..], 2),
        ("3 2,1,1,1,0,1e30,2e30", "3 1,0,2,1", &[0.5, 0.0], 2),
        // The shortest solution of one equation, and of two that contradict each other.
        ("1 2,3,4", "1 1,25", &[3.0, 4.0], 1),
        ("2 2,1,2,2,4", "2 1,5,0", &[0.2, 0.4], 1),
        ("2 1,2,0", "2 1,4,1", &[2.0], 1),
        ("2 2,1e20,1,0,1", "2 1,1e20,3", &[1.0, 2.0], 2),
    ] {
        let dir = dir_with_matrix(array(a));
        dir.write("b.mtx", array(b));
        assert_eq!(assert_solves_to(&dir, "--rhs b.mtx --method qr", x)["rank"], rank, "{a}");
        let warnings = dir.succeed(&format!("{SOLVE} --rhs b.mtx --method qr")).stderr;
        assert_eq!(warnings.contains("warning"), a == "2 2,1,2,2,4", "{warnings}");
    }
    let summary = dir_with_matrix(array("2 1,1,0")).json(&format!("{SOLVE} --method qr"));
    assert!(
        (summary["residual"].as_f64().unwrap() - 0.5_f64.sqrt()).abs() < 1e-15 && summary["columns"] == 1
    );
    // Only refinement finds the exact solution, which is 1, 2, 3.
    let dir = dir_with_matrix(MATRIX);
    assert_eq!(dir.json(&format!("{SOLVE} --rhs b.mtx --method qr --rtol 0"))["residual"], 0.0);
    let huge = dir_with_matrix(format!("{BANNER} coordinate real general\n2000000000 2 1\n1 1 1\n"));
    huge.fail(&format!("{SOLVE} --method qr"), 2, &["above its limit of 400000000 values"]);
}

#[test]
fn every_format_field_and_symmetry_is_read() {
    for (matrix, expected) in [
        ("array real general\n2 2\n1\n0\n2\n4\n", [0.5, 0.25]),
        ("array integer symmetric\n2 2\n2\n-1\n3\n", [0.8, 0.6]),
        ("array real skew-symmetric\n2 2\n4\n", [0.25, -0.25]),
        ("coordinate integer skew-symmetric\n2 2 1\n2 1 4\n", [0.25, -0.25]),
        ("coordinate integer skew-symmetric\n2 2 1\n1 2 -4\n", [0.25, -0.25]),
        ("coordinate pattern general\n2 2 3\n1 1\n1 2\n2 2\n", [0.0, 1.0]),
        ("coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n", [1.0, 0.0]),
        ("coordinate real general\n2 2 3\n2 2 .5\n1 1 +1.\n1 1 0.3D+01\n", [0.25, 2.0]),
    ] {
        let dir = dir_with_matrix(format!("{BANNER} {matrix}"));
        ["gmres", "lu"]
            .iter()
            .for_each(|method| drop(assert_solves_to(&dir, &format!("--method {method}"), &expected)));
    }
    let dir = dir_with_matrix(MATRIX);
    for b in ["coordinate integer general\n3 1 2\n2 1 -1\n3 1 2\n", "array real general\n1 3\n0\n-1\n2\n"] {
        dir.write("b.mtx", format!("{BANNER} {b}"));
        assert_solves_to(&dir, "--rhs b.mtx --method cg", &[0.0, 0.0, 1.0]);
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_solution() {
    let utf16: Vec<u8> = format!("\u{feff}{MATRIX}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", MATRIX.replace('\n', "\r\n")),
        format!("Stiffness\n\n{}\n\n", MATRIX.to_uppercase().replace('\n', " \n\n  ")),
        MATRIX.replace(' ', "\t").replace("2\t2\t3", "% more\n2 2 3").trim_end().into(),
        MATRIX.replace(' ', ",").replace('\n', ",,\r"),
        MATRIX.replace(' ', "; "),
        MATRIX.replace("symmetric", "Hermitian"),
        MATRIX.replace("-1", "−1"),
        MATRIX.replace("2 1 1", "1.0 2.000e+00 1").replace("3 2 -1", "2 3 -1"),
    ];
    for bytes in texts
        .map(String::into_bytes)
        .into_iter()
        .chain([utf16, [b"% M\xfcller\n", MATRIX.as_bytes()].concat()])
    {
        assert_solves_to(&dir_with_matrix(bytes), "--rhs b.mtx --method cg", &[1.0, 2.0, 3.0]);
    }
}

#[test]
fn a_long_file_is_read_whole_and_its_mistake_is_placed() {
    let dir = dir_with_matrix(second_difference(5000));
    let summary = dir.json(&format!("{SOLVE} --method cg --preconditioner amg"));
    assert!(summary["preconditioner"] == "amg" && summary["iterations"].as_u64().unwrap() < 25, "{summary}");
    dir.succeed(&format!("{SOLVE} --method cg --preconditioner ilu0"));
    let parabola = (1..=5000).map(|row| f64::from(row * (5001 - row)) / 2.0);
    assert!(solution(&dir).iter().zip(parabola).all(|(x, expected)| (x / expected - 1.0).abs() < 1e-7));
    dir.write("a.mtx", second_difference(5000).replace("\n4321 4321 2\n", "\n4321 4321 two\n"));
    dir.fail(&format!("{SOLVE} --method cg"), 2, &["a.mtx:8643:11: `two` is not a finite number"]);
}

#[test]
fn a_solve_that_does_not_converge_says_so_and_writes_nothing() {
    let dir = dir_with_matrix(second_difference(100));
    dir.write("x.mtx", "kept");
    let line = format!("{SOLVE} --method cg --max-iterations 7");
    dir.fail(&line, 1, &["did not converge", "iteration limit after 7 iterations", "true residual"]);
    let output = dir.start(&format!("{line} --json")).wait();
    let summary: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(
        output.status.code() == Some(1)
            && summary["converged"] == false
            && summary["stop_reason"] == "iteration_limit"
    );

    dir.write("a.mtx", format!("{BANNER} array real skew-symmetric\n2 2\n4\n"));
    dir.fail(&format!("{SOLVE} --method cg"), 1, &["breakdown", "cg needs a symmetric matrix"]);
    dir.fail(&format!("{SOLVE} --method gmres --restart 1"), 1, &["zeros on its diagonal", "--method lu"]);
    dir.write("a.mtx", format!("{BANNER} array real general\n2 2\n1\n2\n2\n4\n"));
    dir.fail(&format!("{SOLVE} --method gmres"), 1, &["may be singular"]);
    dir.fail(&format!("{SOLVE} --method lu"), 2, &["singular"]);
    dir.write("a.mtx", format!("{BANNER} array real general\n2 2\n4\n1\n2\n4\n"));
    dir.fail(&format!("{SOLVE} --method cg --preconditioner ic0"), 2, &["IC(0) needs a symmetric matrix"]);
    dir.write("a.mtx", format!("{BANNER} array real general\n1 1\n3\n"));
    dir.fail(&format!("{SOLVE} --method lu --rtol 1e-30"), 1, &["lu did not converge", "5.551e-17"]);
    assert_eq!(dir.read("x.mtx"), "kept");
    assert_eq!(dir.list(""), ["a.mtx", "b.mtx", "sweep.toml", "x.mtx"]);
}

#[test]
fn every_failure_with_status_1_prints_the_json_object() {
    let dir = dir_with_matrix(MATRIX);
    let keys = |object: &serde_json::Value| Vec::from_iter(object.as_object().unwrap().keys().cloned());
    let documented = keys(&dir.json(&format!("{SOLVE} --method lu")));
    dir.write("a.mtx", format!("{BANNER} array real general\n1 1\n3e-300\n"));
    dir.write("b.mtx", format!("{BANNER} array real general\n1 1\n1e300\n"));
    for (line, cause) in [
        (format!("{SOLVE} --method lu --rhs b.mtx --json"), "overflows"),
        (format!("{SOLVE} --method gmres --rhs b.mtx --json"), "did not converge"),
    ] {
        let output = dir.start(&line).wait();
        let summary: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        assert!(output.status.code() == Some(1) && output.stderr.contains(cause), "{output:?}");
        assert!(keys(&summary) == documented && summary["converged"] == false, "{summary}");
    }

    // A limit on the size of files stands for a full disk.
    dir.write("a.mtx", second_difference(300));
    let output = dir.start(&format!("trap '' XFSZ; ulimit -f 1; {SOLVE} --method cg --json")).wait();
    let summary: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(output.status.code() == Some(1) && output.stderr.contains("File too large"), "{output:?}");
    assert!(keys(&summary) == documented && summary["converged"] == true, "{summary}");
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    let general = |rest| format!("{BANNER} coordinate real general\n{rest}");
    for (text, cause) in [
        (String::new(), "it has no line like `%%MatrixMarket"),
        (MATRIX.replace("real", "complex"), "a.mtx:1:34: the field `complex` is not supported"),
        (MATRIX.replace("real symmetric", "complex hermitian"), "the field `complex` is not supported"),
        (MATRIX.replace("symmetric", "unitary"), "the symmetry `unitary` is not supported"),
        (
            format!("{BANNER} array pattern general\n1 1\n"),
            "`pattern` is not supported (valid: real, integer)",
        ),
        (general(""), "truncated"),
        (MATRIX.replace("3 3 2\n", ""), "a.mtx:7:7: the file is truncated"),
        (
            MATRIX.replace("3 3 2\n", "3 3"),
            "a.mtx:8:4: expected a row, a column and a value, but found 2 fields",
        ),
        (format!("{MATRIX}3 1 1\n"), "too many entries: the header promises 5, and there are 6"),
        (MATRIX.replace("2 1 1", "0 1 1"), "a.mtx:5:1: the row `0` is out of range"),
        (MATRIX.replace("2 1 1", "2 4 1"), "a.mtx:5:3: the column `4` is out of range"),
        (MATRIX.replace("2 1 1", "1 2 1"), "a.mtx:7:1: a symmetric file has one triangle"),
        (MATRIX.replace("2 1 1", "1.5 1 1"), "a.mtx:5:1: the row `1.5` is out of range"),
        (MATRIX.replace("symmetric", "skew-symmetric"), "a.mtx:4:1: this entry is on the diagonal"),
        (MATRIX.replace("2 2 3", "2 2 NaN"), "a.mtx:6:5: `NaN` is not a finite number"),
        (MATRIX.replace("2 2 3", "2 2 1e999"), "`1e999` is not a finite number"),
        (MATRIX.replace("2 2 3", "2 2 3,5"), "`3,5` is not a finite number"),
        (MATRIX.replace("2 2 3", "2 2 3.5.1"), "`3.5.1` is not a finite number"),
        (MATRIX.replace("3 3 5", "3 4 5"), "a symmetric matrix must be square"),
        (general("2 3 2\n1 1 1\n2 2 1\n"), "this 2 × 3 matrix with 2 entries is not square"),
        (general("2 2 2\n1 1 1\n1 2 1\n"), "is singular: row 2 is zero"),
        (general("2000000000 2000000000 1\n1 1 1\n"), "is singular: some of its rows are empty"),
        (
            general("99999999999999999999999 1 0\n"),
            "a.mtx:2:1: the row count `99999999999999999999999` is out of range",
        ),
        (general("-2 2 0\n"), "the row count `-2`"),
        (general("2 2 2000000000\n1 1 1\n"), "promises 2000000000, and there are 1"),
        (format!("{BANNER} array real general\n2000000000 2000000000\n1\n"), "promises 4000000000000000000"),
    ] {
        dir_with_matrix(text).fail(&format!("{SOLVE} --method gmres"), 2, &[cause]);
    }
}

#[test]
fn options_that_do_not_fit_are_refused() {
    let dir = dir_with_matrix(second_difference(20_001));
    dir.fail(
        &format!("{SOLVE} --method cg --rhs b.mtx"),
        2,
        &["the right side is 3 × 1, and the matrix needs 20001 × 1"],
    );
    dir.fail(&format!("{SOLVE} --method lu"), 2, &["above its limit of 20000"]);
    dir.write("a.mtx", MATRIX);
    dir.fail(&format!("{SOLVE} --method cg --rhs none.mtx"), 2, &["cannot read none.mtx"]);
    dir.fail(&format!("{SOLVE} --method cg --rtol -1e-3"), 2, &["not negative"]);
    dir.fail(&format!("{SOLVE} --method gmres --restart 0"), 2, &["from 1 to 1000"]);
    dir.fail(&format!("{SOLVE} --method gmress"), 2, &["gmres"]);
    dir.fail("clotilla solve a.mtx --method cg --out none/x.mtx", 2, &["cannot write none/x.mtx"]);
}
