use expect_test::{Expect, expect};

use super::*;
use crate::harness::column;

fn check(flow: &str, expected: Expect) {
    let pawl = with_flow(flow);
    expected.assert_eq(&pawl.run(&["flow", "check", "f.toml"]).exits(2).stderr);
    run(&pawl, &[]).exits(2);
    assert_eq!(pawl.run(&["sessions", "list", "--output", "json"]).stdout, "[]\n");
}

#[test]
fn unknown_steps_are_found_with_their_lines() {
    check(
        "start = 'a'\n[steps.a]\nrun = 'touch ran'\nroutes = [\n  { when = 'true', to = 'tset' },\n  { to = 'test' },\n  { to = 'a' },\n]\n\
         [steps.test]\non_failure = 'nowhere'\nafter = ['a', 'ghost']",
        expect![[]],
    );
}

#[test]
fn unreachable_steps_and_wrong_joins_are_found() {
    check("[steps.a]\nvalue = 1\n[steps.b]\nvalue = 2\nnext = 'b'", expect![[]]);
    check(
        "[steps.a]\nnext = ['b', 'j']\n[steps.b]\nroutes = [{ to = 'end' }]\n[steps.j]\nafter = 'b'",
        expect![[]],
    );
}

#[test]
fn bad_expressions_are_found() {
    check(
        r#"[steps.a]
prompt = "{{ inptu }}"
routes = [{ when = "steps.a.exit = 0", to = "run-it" }, { when = "steps.a.exti == 0", to = "c" }, { to = "d" }]
[steps.run-it]
run = "docker ps --format '{{.Id}}'"
[steps.c]
ask = "{{ steps.run-it.output }}"
routes = [{ when = "a.output", to = "end" }, { when = "steps['x'].ok", to = "end" }, { when = "input is nice", to = "end" }]
[steps.d]
run = "cat <<'EOF'\n{{ item | shout }}\nEOF"
"#,
        expect![[]],
    );
}

#[test]
fn wrong_keys_agents_and_tools_are_found() {
    check(
        r#"max_step = 3
[steps.a]
promt = "x"
retries = "two"
[steps.b]
prompt = "x"
agent = "nobody"
schema = { type = "thing" }
concurrency = 2
[steps.c]
tool = "wirte"
[steps.d]
tool = "write"
arguments = { paht = "x" }
[steps.e]
run = "ls"
ask = "both?"
[steps.f]
flow = "f.toml"
[steps.g]
flow = "missing.toml"
[steps.h]
wait_s = "soon"
"#,
        expect![[]],
    );
    check("", expect![[]]);
    check("[steps.a]\nrun = “ls”", expect![[]]);
}

#[test]
fn a_mistake_in_a_called_workflow_names_that_file() {
    let pawl = with_flow("[steps.a]\nflow = 'sub.toml'").with_file("sub.toml", "[steps.b]\n\nnext = 'c'");
    let flaws = pawl.run(&["flow", "check", "f.toml", "--output", "json"]).exits(2).json();
    assert_eq!((flaws[0]["file"].as_str(), flaws[0]["line"].as_u64()), (Some("sub.toml"), Some(3)));
}

#[test]
fn a_command_needs_an_agent_that_may_run_it() {
    let pawl = with_flow("[steps.a]\nrun = 'ls'");
    pawl.settings("[agents.reader]\ntools = ['read']");
    pawl.run(&["flow", "check", "f.toml"]).exits(0);
    run(&pawl, &["--agent", "reader"]).exits(2).says("needs the `shell` tool");
}

#[test]
fn graph_prints_mermaid_in_which_words_stay_words() {
    let pawl = with_flow(
        "[steps.draft]\nprompt = 'say \"] --> <b>'\nnext = 'end'\non_failure = 'ask'\n\
         [steps.end]\nflow = 'sub.toml'\nroutes = [{ when = 'input | length > 1', to = 'draft' }]\n[steps.ask]\nask = 'Why?'",
    );
    pawl.put("sub.toml", "[steps.t]\nwait_s = 1");
    expect![[]].assert_eq(&pawl.run(&["flow", "graph", "f.toml"]).exits(0).stdout);
}

#[test]
fn workflows_of_the_project_the_user_and_plugins_are_listed_and_run_by_name() {
    let flow = |word: &str| format!("description = 'Says {word}'\n[steps.a]\nvalue = '{word}'");
    let pawl = TestPawl::bare().with_file(".pawl/workflows/one.toml", flow("project"));
    std::fs::create_dir(pawl.home.join("workflows")).unwrap();
    std::fs::write(pawl.home.join("workflows/two.toml"), flow("user")).unwrap();
    pawl.put("kit/plugin.toml", "name = 'kit'\nversion = '1.0.0'\ndescription = 'A kit'");
    pawl.put("kit/workflows/three.toml", flow("plugin"));
    pawl.run(&["skills", "install", "./kit", "--yes"]).exits(0);

    let listed = pawl.run(&["flow", "list", "--output", "json"]).exits(0).json();

    assert_eq!(column(listed.as_array().unwrap(), "name"), "one two kit:three");
    for (name, word) in [("one", "project\n"), ("two", "user\n"), ("kit:three", "plugin\n")] {
        assert_eq!(pawl.run(&["flow", "run", name]).exits(0).stdout, word);
    }
    pawl.run(&["flow", "run", "tow"]).exits(2).says("did you mean `two`");
}
