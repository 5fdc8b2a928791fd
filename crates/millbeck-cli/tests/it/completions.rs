//! `millbeck completions`.

use std::process::Command;

use crate::support::Folder;

#[test]
fn bash_completes_commands_flags_and_values() {
    let script = Folder::new()
        .millbeck(&["completions", "bash"], "")
        .exits(0)
        .out;
    for (typed, expected) in [
        ("ser", "server"),
        ("server --dem", "--demo"),
        ("run --format c", "csv"),
    ] {
        let ask = format!(
            r#"COMP_WORDS=(millbeck {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _millbeck millbeck "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            printf %s "${{COMPREPLY[*]}}""#
        );
        let bash = Command::new("bash")
            .args(["-c", &(script.clone() + &ask)])
            .output();
        assert_eq!(String::from_utf8(bash.unwrap().stdout).unwrap(), expected);
    }
}

#[test]
fn other_shells_have_scripts_and_an_unknown_one_is_refused() {
    let folder = Folder::new();
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        let script = folder.millbeck(&["completions", shell], "").exits(0).out;
        assert!(script.contains("close-windows"), "{shell}");
    }
    folder
        .millbeck(&["completions", "csh"], "")
        .exits(2)
        .says("possible values: bash");
}
