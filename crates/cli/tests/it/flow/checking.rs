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
        expect![[r#"
            f.toml:5: step `a`: there is no step `tset`; did you mean `test`?
            f.toml:7: step `a`: this route is never taken, as one before it has no `when`
            f.toml:10: step `test`: there is no step `nowhere`.
            f.toml:11: step `test`: there is no step `ghost`.
        "#]],
    );
}

#[test]
fn unreachable_steps_and_wrong_joins_are_found() {
    check(
        "[steps.a]\nvalue = 1\n[steps.b]\nvalue = 2\nnext = 'b'",
        expect![[r#"
        f.toml:3: step `b`: it is unreachable; name it in a `next`, a route or `start`, or remove it
    "#]],
    );
    check(
        "[steps.a]\nnext = ['b', 'j']\n[steps.b]\nroutes = [{ to = 'end' }]\n[steps.j]\nafter = 'b'",
        expect![[r#"
            f.toml:2: step `a`: this leads to the join `j`, which only the steps in its `after` may
            f.toml:6: step `j`: it waits for `b`, none of whose routes leads here
        "#]],
    );
    check(
        "name = 'n'\n[steps.j]\nafter = 'a'\n[steps.a]\nvalue = 1",
        expect![[r#"
            f.toml:2: a run can't start at the join `j`; name another step in `start`
        "#]],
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
        expect![[r#"
            f.toml:2: step `a`: `inptu` is unknown; did you mean `input`? There are input, steps, attempt
            f.toml:3: step `a`: a step has no `exti`; did you mean `exit`? It has output, value, ok, error, exit, approved, branch, count, results, failed, cut
            f.toml:3: step `a`: bad expression: syntax error: unexpected input after expression. For braces as they are, use {% raw %}…{% endraw %}
            f.toml:5: step `run-it`: bad expression: syntax error: unexpected `.`. For braces as they are, use {% raw %}…{% endraw %}
            f.toml:7: step `c`: write steps["run-it"], as `-` subtracts
            f.toml:8: step `c`: `a` is unknown; write `steps.a.output`
            f.toml:8: step `c`: bad expression: unknown test: test nice is unknown. For braces as they are, use {% raw %}…{% endraw %}
            f.toml:8: step `c`: there is no step `x`.
            f.toml:10: step `d`: a value can't stand in a here-document whose end word is quoted; write <<EOF
            f.toml:10: step `d`: bad expression: unknown filter: filter shout is unknown. For braces as they are, use {% raw %}…{% endraw %}
        "#]],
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
        expect![[r#"
            f.toml:1: unknown key `max_step`; did you mean `max_steps`?
            f.toml:3: unknown key `promt`; did you mean `prompt`?
            f.toml:4: `retries` must be a whole number from 0 to 100
            f.toml:7: step `b`: there is no agent `nobody`. `pawl agents` lists them
            f.toml:8: step `b`: `schema` is no valid JSON Schema: at /type: "thing" is not valid under any of the schemas listed in the 'anyOf' keyword
            f.toml:9: step `b`: `concurrency` does nothing without `each`
            f.toml:11: step `c`: the agent has no tool `wirte`; did you mean `write`? `pawl tools list` shows all
            f.toml:14: step `d`: `write` has no argument `paht`; did you mean `path`?
            f.toml:17: `run` and `ask` can't stand together; give each its own section
            f.toml:19: f.toml would call itself; loop with `next` or `routes` instead
            f.toml:21: can't use missing.toml: there is no such file
            f.toml:23: step `h`: `wait_s` must be a number of seconds up to 31622400, or a template
        "#]],
    );
    check(
        "",
        expect![[r#"
        f.toml: there are no steps; add one such as [steps.first] with run = "ls" below it
    "#]],
    );
    check(
        "[steps.a]\nrun = “ls”",
        expect![[r#"
        f.toml:2: this is not valid TOML at column 7: string values must be quoted, expected literal string; retype the line's no-break spaces or curly quotes as plain ones
    "#]],
    );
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
    expect![[r#"
        flowchart TD
            s_start((start))
            s0[/"ask<br>ask: Why?"/]
            s1("draft<br>prompt: say #34;#93; --#62; #60;b#62;")
            subgraph s2 ["end, flow: sub"]
                s2__start((start))
                s2_0(["t<br>wait_s: 1"])
                s2__start --> s2_0
                s2_0 --> s2__end(((end)))
            end
            s_start --> s1
            s0 --> s_end(((end)))
            s1 --> s2
            s1 -.->|"fails"| s0
            s2 -->|"input #124; length #62; 1"| s1
            s2 -->|"else"| s_end(((end)))
    "#]]
    .assert_eq(&pawl.run(&["flow", "graph", "f.toml"]).exits(0).stdout);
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

#[test]
fn a_mistake_in_the_last_of_very_many_tags_is_found() {
    let prompt = "{{ input }}".repeat(20_000) + "{% if input | uper %}{% endif %}";
    let pawl = TestPawl::bare().with_file("f.toml", format!("[steps.a]\nprompt = '{prompt}'"));
    pawl.run(&["flow", "check", "f.toml"]).exits(2).says("uper");
}
