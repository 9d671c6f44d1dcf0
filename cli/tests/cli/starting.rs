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
