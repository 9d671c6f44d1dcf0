//! `new` and `completions`.

use crate::Desk;

#[test]
fn a_new_file_never_replaces_one() {
    let desk = Desk::new("mine");
    assert!(desk.succeed("clotilla new 'a b.toml'").stdout.contains("clotilla sweep 'a b.toml'"));
    assert!(desk.read("a b.toml").contains("[equations]"));
    desk.fail("clotilla new sweep.toml", 2, &["exists already"]);
    desk.fail("clotilla new missing/a.toml", 2, &["cannot write missing/a.toml"]);
    assert_eq!((desk.list(".").len(), desk.read("sweep.toml")), (2, "mine".into()));
}

#[test]
fn bash_completes_commands_and_flags() {
    let desk = Desk::new("");
    desk.write("script", desk.succeed("clotilla completions bash").stdout);
    let complete = |words: &str, last: &str| {
        let call = format!(
            "COMP_WORDS=({words} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _clotilla clotilla {last}"
        );
        desk.succeed(&format!("bash -c '. ./script; {call}; echo $COMPREPLY'")).stdout
    };
    assert_eq!(
        [complete("clotilla", "dev"), complete("clotilla devices", "--js")],
        ["devices\n", "--json\n"]
    );
}

#[test]
fn a_new_file_runs_as_its_comments_say_and_with_every_option_switched_on() {
    let desk = Desk::new("");
    desk.succeed("clotilla new FILE");
    let template = desk.read("FILE").replace("count = 1000 ", "count = 10 ").replace("100000", "30");
    desk.write("FILE", &template);
    let commands: Vec<_> = template.lines().filter_map(|line| line.strip_prefix("#   ")).collect();
    commands.iter().for_each(|command| drop(desk.succeed(command)));
    assert!(commands.len() == 2 && desk.path("resonance.png").exists());

    let (before, rest) = template.split_once("\n[sweep]\n").unwrap();
    let sampled = format!("{before}\n{}", rest.split_once("\n\n").unwrap().1);
    let is_toml = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = sampled.lines().map(|line| line.strip_prefix("# ").filter(is_toml).unwrap_or(line));
    desk.write("FILE", lines.collect::<Vec<_>>().join("\n"));
    let summary = desk.json("clotilla sweep FILE --out results.csv");
    assert!(summary["status"]["ok"] == 30 && summary["statistics"].is_object(), "{summary}");
    assert!(
        desk.rows("results.csv").len() == 30 * 201 + 1 && desk.read("results.csv").contains("turn_count")
    );
}
