use std::process::Command;

use crate::harness::{Ran, TestPawl};

fn block<'a>(help: &'a str, heading: &str) -> Vec<&'a str> {
    help.lines().skip_while(|line| *line != heading).skip(1).take_while(|line| !line.is_empty()).collect()
}

fn commands(pawl: &TestPawl) -> Vec<String> {
    let help = pawl.run(&["--help"]).exits(0).stdout;
    let names = block(&help, "Commands:").into_iter().filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(String::from).collect()
}

/// What a shell would pass to pawl.
fn arguments(example: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for c in example.trim().chars() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            _ if Some(c) == quote => quote = None,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().unwrap().push(c),
        }
    }
    let start = words.iter().position(|word| word == "pawl").unwrap() + 1;
    words.drain(start..).take_while(|word| !["|", "<", ">"].contains(&word.as_str())).collect()
}

/// Without a home, a command that passes the parser ends before it has any effect.
fn parses(pawl: &TestPawl, example: &str) -> bool {
    let arguments = arguments(example);
    let mut command = pawl.command(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    let ran = Ran::from(command.env_remove("HOME").spawn().unwrap());
    let said = format!("{}{}", ran.stdout, ran.stderr);
    ran.code == 0 || said.contains("HOME is not set") || said.contains("plain `pawl` needs a terminal")
}

#[test]
fn each_command_has_examples_that_the_parser_takes() {
    let pawl = TestPawl::bare();
    assert!(!parses(&pawl, "pawl stop --all --release") && !parses(&pawl, "pawl costs --by colour"));
    let commands = commands(&pawl);
    assert!(commands.len() > 25, "{commands:?}");
    for arguments in commands.iter().map(|name| vec![name.as_str(), "--help"]).chain([vec!["--help"]]) {
        let help = pawl.run(&arguments).exits(0).stdout;
        let examples = block(&help, "Examples:");
        assert!(!examples.is_empty(), "{arguments:?} shows no examples; add some to examples.rs");
        for example in examples {
            assert!(parses(&pawl, example), "{example}");
        }
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let pawl = TestPawl::bare();
    pawl.put("pawl.bash", pawl.run(&["completions", "bash"]).exits(0).stdout);
    let script = r#". ./pawl.bash
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pawl pawl "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"; }
        try pawl doc; try pawl sessions rewind --dr"#;
    let output = Command::new("bash").args(["-c", script]).current_dir(&pawl.work).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "doctor\n--dry-run\n");

    for shell in ["zsh", "fish", "elvish", "powershell"] {
        assert!(pawl.run(&["completions", shell]).exits(0).stdout.contains("key-stdin"), "{shell}");
    }
    pawl.run(&["completions", "csh"]).exits(2).says("bash");
}

#[test]
fn the_manual_page_holds_every_command() {
    let pawl = TestPawl::bare();
    let page = pawl.run(&["man"]).exits(0).stdout;
    for name in commands(&pawl).iter().map(String::as_str).chain(["sessions rewind"]) {
        assert!(page.contains(&format!("\n.SS pawl {name}\n")), "{name}");
    }
    assert!(page.contains(".TH pawl 1") && page.contains("pawl stop \\-\\-release\n"), "{page}");
}
