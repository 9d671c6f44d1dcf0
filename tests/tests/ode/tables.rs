//! Tables with steps, and tables from files.

use std::fs;

use clotilla::InputErrorKind::*;
use clotilla::{AnySweep, Event, Model, Sweep};
use clotilla_tests::formats::json_error;
use serde_json::json;

use crate::{ADAPTIVE, assert_near, assert_refused, assert_survives_serde, definition, on_host, only};

const INLINE: &str = r#"[states]
q = 0
[equations]
q = "drive(t)"
[tables]
drive = { x = [0, 1.5, 4], y = [2, -1, 0.5], between = "step" }
[solve]
time = [-1, 6]
"#;

#[test]
fn steps_are_switches_in_time_and_in_states() {
    let model = Model::builder()
        .step_table("drive", [0.0, 1.5, 1.501, 4.0], [2.0, 1000.0, -1.0, 0.5])
        .state("x", -1.0, 1)
        .state("timed", 0.0, "drive(t)")
        .state("scanned", 0.0, "drive(x)")
        .state("reversed", 0.0, "drive(5 - t) + drive(t)")
        .build()
        .unwrap();
    let area = 2.0 * 2.5 + 1.0 - 2.499 + 0.5 * 2.0;
    on_host(|on| {
        for method in ADAPTIVE {
            let sweep = Sweep::<f64>::new(model.clone(), -1.0..6.0)
                .method(method)
                .event(Event::new("timed_jump", "drive(t) - 500"))
                .event(Event::new("scanned_jump", "drive(x)"))
                .summary("area", "integral(drive(t))")
                .summary("top", "max(drive(x))");
            let ensemble = on.solve(&sweep);
            let member = only(&ensemble);
            member
                .states()
                .zip([6.0, area, area, 2.0 * area])
                .for_each(|(found, right)| assert_near(found, right, 1e-9));
            assert_near(member.summary("area").unwrap(), area, 1e-9);
            assert_eq!(member.summary("top"), Some(1000.0));
            for (name, first, last) in [("timed_jump", 1.5, 1.501), ("scanned_jump", 1.501, 4.0)] {
                let event = member.event(name).unwrap();
                assert_eq!(event.count(), 2, "{name}");
                assert_near(event.first().unwrap(), first, 1e-12);
                assert_near(event.last().unwrap(), last, 1e-12);
            }
        }
    });
}

#[test]
fn a_table_s_file_is_read_as_spreadsheets_save_it() {
    let folder = tempfile::tempdir().unwrap();
    let (file, points) = (folder.path().join("sweep.toml"), folder.path().join("drive.csv"));
    let text =
        INLINE.replace("x = [0, 1.5, 4], y = [2, -1, 0.5]", "file = 'drive.csv', x = 't', y = 'I (mA)'");
    fs::write(&file, &text).unwrap();
    let load = |csv: &str| {
        fs::write(&points, csv).unwrap();
        Sweep::<f64>::from_path(&file)
    };
    let (clean, inline) = ("t,I (mA)\n0,2\n1.5,-1\n4,0.5\n", definition(&Sweep::from_toml(INLINE).unwrap()));
    for csv in [
        clean,
        "\u{feff}Run 7, cell B\r\n\r\nnote;I (mA);T\r\nstart;2;0\r\n;;\r\n;−1;1,5\r\n;0,5;4\r\nend;;\r\n",
        "\t\"t\"\t\"I (mA)\"\n0\t0\t2\n1\t1.5\t-1\n2\t4\t5e-1",
    ] {
        assert_eq!(definition(&load(csv).unwrap()), inline, "{csv}");
    }
    assert_ne!(definition(&load(&clean.replace("-1", "-2")).unwrap()), inline);
    assert_ne!(definition(&Sweep::from_toml(&INLINE.replace("step", "linear")).unwrap()), inline);
    for (old, new, cause) in [
        ("4,", "1,", "drive.csv:4: column `t` must increase, but 1 follows 1.5"),
        ("-1", "", "drive.csv:3: column `I (mA)` needs a finite number"),
        ("-1", "off", "drive.csv:3: column `I (mA)`: \"off\" is not a number"),
        ("t,", "time,", "drive.csv:1: there is no column `t`"),
        ("t,", "t,t,", "drive.csv:1: several columns"),
    ] {
        let error = load(&clean.replace(old, new)).unwrap_err();
        assert!(error.message().contains(cause) && error.location().unwrap().line() == 6, "{error}");
    }

    let sweep = load(clean).unwrap();
    assert_eq!(sweep.schema().unwrap().named_files(), std::slice::from_ref(&points));
    on_host(|on| assert_survives_serde(on, &sweep));
    assert!(AnySweep::from_toml(&text).unwrap_err().message().contains("read by its path"));
    let tables = json!({"drive": {"file": points, "x": "t", "y": "I (mA)"}});
    let model = json!({"tables": tables, "states": {"y": 1}, "equations": {"y": 0}});
    assert!(json_error::<Model>(model).contains("read by its path"));
}

#[test]
fn mistakes_in_tables_are_placed() {
    assert_refused(
        INLINE,
        &[
            ("step", "cubic", Unknown, 6, "valid: linear, step"),
            ("[0, 1.5, 4]", "'t'", Invalid, 6, "needs a `file`"),
            ("{ x", "{ file = 'drive.csv', x", Invalid, 6, "names of its columns"),
            ("[solve]", "[functions]\n'drive(x)' = 1\n[solve]", Duplicate, 8, "a table already"),
        ],
    );
}
