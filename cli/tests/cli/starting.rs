//! `clotilla new` and `clotilla completions`.

use crate::TestDir;

#[test]
fn a_new_file_never_replaces_one() {
    let dir = TestDir::new("mine");
    assert!(dir.succeed("clotilla new 'a b.toml'").stdout.contains("clotilla sweep 'a b.toml'"));
    assert!(dir.read("a b.toml").contains("[equations]"));
    dir.fail("clotilla new sweep.toml", 2, &["exists already"]);
    dir.fail("clotilla new missing/a.toml", 2, &["cannot write missing/a.toml"]);
    assert_eq!((dir.list(".").len(), dir.read("sweep.toml")), (2, "mine".into()));
}

#[test]
fn bash_completes_commands_and_flags() {
    let dir = TestDir::new("");
    dir.write("script", dir.succeed("clotilla completions bash").stdout);
    let complete = |words: &str, last: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _clotilla clotilla {last}"
        );
        dir.succeed(&format!("bash -c '. ./script; {call}; echo $COMPREPLY'")).stdout
    };
    assert_eq!(
        [complete("clotilla", "dev"), complete("clotilla devices", "--js")],
        ["devices\n", "--json\n"]
    );
}

#[test]
fn a_new_file_runs_as_its_comments_say_and_with_every_option_switched_on() {
    let dir = TestDir::new("");
    dir.succeed("clotilla new FILE");
    let template = dir.read("FILE").replace("count = 1000 ", "count = 10 ").replace("100000", "30");
    dir.write("FILE", &template);
    let commands: Vec<_> = template.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
    commands.iter().for_each(|command| drop(dir.succeed(command)));
    assert!(commands.len() == 2 && dir.path("resonance.png").exists());

    let (before, rest) = template.split_once("\n[sweep]\n").unwrap();
    let sampled = format!("{before}\n{}", rest.split_once("\n\n").unwrap().1);
    let is_toml = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = sampled.lines().map(|line| line.strip_prefix("# ").filter(is_toml).unwrap_or(line));
    dir.write("FILE", lines.collect::<Vec<_>>().join("\n"));
    let summary = dir.json("clotilla sweep FILE --out results.csv");
    assert!(summary["status"]["ok"] == 30 && summary["statistics"].is_object(), "{summary}");
    assert!(dir.rows("results.csv").len() == 30 * 201 + 1 && dir.read("results.csv").contains("turn_count"));
}
