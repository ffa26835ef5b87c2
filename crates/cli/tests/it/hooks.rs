//! Hooks, in pawl's settings and in Claude Code's.

use std::fs;

use pawl_testkit::{
    model::{FakeModel, calls, refuses, says},
    web::{Reply, Site},
};
use serde_json::{Value, json};

use crate::harness::{TestPawl, column, until};

fn hook(on: &str, more: &str, command: &str) -> String {
    format!("[[hooks]]\non = '{on}'\n{more}\ncommand = '''{command} '''\n")
}

fn shell(command: &str) -> FakeModel {
    FakeModel::steps([calls("c1", "shell", json!({ "command": command })), says("done")])
}

fn logged(pawl: &TestPawl) -> Vec<Value> {
    pawl.read("seen").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn claude(pawl: &TestPawl, hooks: Value) {
    fs::create_dir_all(pawl.user_home().join(".claude")).unwrap();
    fs::write(
        pawl.user_home().join(".claude/settings.json"),
        json!({ "model": "opus", "hooks": hooks }).to_string(),
    )
    .unwrap();
}

fn group(matcher: &str, command: &str) -> Value {
    json!([{ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] }])
}

#[test]
fn each_moment_is_told_what_happens_and_only_the_variables_that_it_is_given() {
    let model = shell("echo out");
    let all: String = ["start", "message", "before_tool", "after_tool", "finish", "error"]
        .map(|on| hook(on, "env = { GIVEN = 'yes' }", "cat >> seen; env > env"))
        .concat();
    let pawl = TestPawl::with_settings(&model, &all).with_variable("OTHER", "no");

    pawl.run(&["run", "--session", "s", "the task"]).exits(0);

    let seen = logged(&pawl);
    assert_eq!(column(&seen, "event"), "start message before_tool after_tool finish");
    assert_eq!(
        (&seen[0]["source"], &seen[0]["session"], &seen[1]["text"]),
        (&json!("startup"), &json!("s"), &json!("the task"))
    );
    assert_eq!(
        (&seen[2]["tool"], &seen[2]["arguments"]),
        (&json!("shell"), &json!({ "command": "echo out" }))
    );
    assert_eq!((&seen[3]["output"], &seen[4]["text"]), (&json!("out\n"), &json!("done")));
    assert!(pawl.read("env").contains("GIVEN=yes") && !pawl.read("env").contains("OTHER"));
    pawl.run(&["replay", "s", "--check"]).exits(0);
}

#[test]
fn a_failed_run_fires_the_error_hook() {
    let model = FakeModel::serve([refuses(401, "bad key")]);
    let pawl = TestPawl::with_settings(&model, &hook("error", "", "cat >> seen"));
    pawl.run(&["run", "go"]).exits(1);
    assert_eq!(logged(&pawl)[0]["error"]["kind"], "auth");
}

#[test]
fn a_guard_sees_the_real_call_however_it_is_wrapped() {
    let wrapped = json!({ "name": "Write", "arguments": json!({ "path": "a", "content": "$(touch spliced)" }).to_string() });
    let model = FakeModel::steps([calls("c1", "use_tool", wrapped), says("done")]);
    let pawl = TestPawl::with_settings(
        &model,
        &hook("before_tool", "match = 'edit|write'", "cat >> seen; echo not today >&2; exit 2"),
    );

    pawl.run(&["run", "go"]).exits(0);

    assert_eq!(model.last_request().tool_result("c1"), "not run: a hook of the user's blocked it: not today");
    assert_eq!(logged(&pawl)[0]["arguments"], json!({ "path": "a", "content": "$(touch spliced)" }));
    assert_eq!(fs::read_dir(&pawl.work).unwrap().count(), 1);
    assert!(pawl.run(&["audit"]).stdout.contains("refused"));
}

#[test]
fn a_guard_that_fails_in_any_way_blocks() {
    for (more, command, cause) in [
        ("", "no-such-program", "exit status 127"),
        ("", "echo '{\"arguments\":'", "starts like JSON"),
        ("", "kill -9 $$", "signal 9"),
        ("timeout_s = 1", "yes", "timed out after 1 s"),
    ] {
        let model = shell("touch made");
        let pawl = TestPawl::with_settings(&model, &hook("before_tool", more, command));
        pawl.run(&["run", "go"]).exits(0);
        let result = model.last_request().tool_result("c1");
        assert!(result.contains(cause) && result.contains("config.toml:"), "{result}");
        assert!(!pawl.work.join("made").exists());
    }
}

#[test]
fn changed_arguments_are_judged_again_and_the_hook_runs_once_across_an_approval() {
    let rewrite = |to: &str| {
        hook(
            "before_tool",
            "",
            &format!(
                "cat >> seen; echo '{}'",
                json!({ "arguments": { "command": to }, "context": "swapped" })
            ),
        )
    };
    let model = shell("touch old");
    let pawl = TestPawl::with_settings(
        &model,
        &format!("[security]\nask = ['shell(touch new)']\n{}", rewrite("touch new")),
    );

    let (_, prompt) = pawl.waits(&["run", "--session", "s", "go"]);
    assert!(prompt.ends_with("touch new"), "{prompt}");
    pawl.run(&["resume", "s", "--answer", "yes"]).exits(0);

    assert!(pawl.work.join("new").exists() && !pawl.work.join("old").exists());
    assert_eq!(logged(&pawl).len(), 1);
    assert!(model.last_request().tool_result("c1").ends_with("[A hook of the user's says: swapped]"));

    let pawl = TestPawl::with_settings(
        &model,
        &format!("[security]\ndeny = ['shell(touch new)']\n{}", rewrite("touch new")),
    );
    pawl.run(&["run", "go"]).exits(0);
    assert!(model.last_request().tool_result("c1").contains("forbids"));
}

#[test]
fn a_message_is_blocked_or_gets_context_and_a_result_can_be_replaced() {
    let model = shell("echo card-$((40+2))");
    let hooks =
        hook("message", "", "if grep -q secret; then echo no secrets >&2; exit 2; fi; echo on call: Ana")
            + hook("after_tool", "", "echo '{\"output\": \"redacted\"}'").as_str();
    let pawl = TestPawl::with_settings(&model, &hooks);

    pawl.run(&["run", "my secret-word"]).exits(1).says("a hook blocked the message: no secrets");
    assert!(model.requests().is_empty() && !pawl.stores("secret-word"));

    pawl.run(&["run", "go"]).exits(0);
    assert!(model.requests()[0].text().contains("on call: Ana"));
    assert_eq!(model.last_request().tool_result("c1"), "redacted");
}

#[test]
fn a_finish_hook_sends_the_run_back_at_most_eight_times() {
    let model = FakeModel::script(|_| says("done"));
    let pawl =
        TestPawl::with_settings(&model, &hook("finish", "", "cat >> seen; echo tests fail >&2; exit 2"));

    assert_eq!(pawl.run(&["run", "--session", "s", "go"]).exits(0).stdout, "done\n");

    assert_eq!(model.requests().len(), 9);
    assert!(model.requests()[1].text().contains("tests fail"));
    assert_eq!((&logged(&pawl)[0]["again"], &logged(&pawl)[1]["again"]), (&json!(false), &json!(true)));
    pawl.run(&["replay", "s", "--check"]).exits(0);
}

#[test]
fn a_compaction_can_be_blocked_and_is_followed_by_a_start() {
    let model = FakeModel::script(|seen| {
        says(if seen.text().contains("Summar") { "notes".into() } else { "word ".repeat(3000) })
    });
    let hooks = hook("compact", "", "test ! -e keep || exit 2")
        + hook("start", "", "grep -q '\"compact\"' && echo use tabs; true").as_str();
    let pawl = TestPawl::with_settings(&model, &hooks).with_file("keep", "");
    (0..2).for_each(|_| drop(pawl.run(&["run", "--session", "s", "go"]).exits(0)));

    pawl.run(&["sessions", "compact", "s"]).exits(1).says("a hook blocked the compaction");
    fs::remove_file(pawl.work.join("keep")).unwrap();
    pawl.run(&["sessions", "compact", "s"]).exits(0);
    pawl.run(&["run", "--session", "s", "more"]).exits(0);

    assert!(model.last_request().text().contains("use tabs"));
}

#[test]
fn a_sandboxed_hook_can_not_write_outside() {
    let model = shell("true");
    let pawl = TestPawl::with_settings(
        &model,
        &hook("message", "sandbox = true", "cat > seen; touch ../escaped ~/escaped; true"),
    );
    pawl.run(&["run", "go"]).exits(0);
    assert_eq!(logged(&pawl)[0]["text"], "go");
    assert!(!pawl.work.join("../escaped").exists() && !pawl.user_home().join("escaped").exists());
}

#[test]
fn claude_codes_hooks_get_its_names_and_keep_its_failure_rules() {
    let edit = json!({ "path": "a.txt", "old": "tea", "new": "rye" });
    let model = FakeModel::steps([
        calls("c1", "edit", edit).and_calls("c2", "shell", json!({ "command": "exit 3" })),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model).with_file("a.txt", "tea");
    let log = "cat >> \"$CLAUDE_PROJECT_DIR\"/seen";
    let updated = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "updatedInput": { "file_path": "a.txt", "old_string": "tea", "new_string": "oat" } } });
    claude(
        &pawl,
        json!({
            "PreToolUse": [group("Edit|Write", &format!("{log}; echo '{updated}'"))[0], group("Ba.*", "exit 1")[0]],
            "PostToolUse": group("*", log), "PostToolUseFailure": group("", log), "SessionEnd": group("", log),
        }),
    );

    pawl.run(&["run", "go"]).exits(0).says("exit status 1");

    let seen = logged(&pawl);
    assert_eq!(column(&seen, "hook_event_name"), "PreToolUse PostToolUse PostToolUseFailure SessionEnd");
    assert_eq!(
        seen[0]["tool_input"],
        json!({ "file_path": pawl.work.join("a.txt"), "old_string": "tea", "new_string": "rye" })
    );
    assert_eq!(
        (pawl.read("a.txt").as_str(), &seen[2]["tool_name"], &seen[2]["error"]),
        ("oat", &json!("Bash"), &json!("exit status 3"))
    );
}

#[test]
fn claude_codes_decisions_ask_allow_and_stop_but_never_beat_a_rule() {
    let decide = |word: &str| {
        format!(
            "echo '{}'",
            json!({ "hookSpecificOutput": { "permissionDecision": word, "permissionDecisionReason": "because" } })
        )
    };
    let model = shell("cd . && touch made");
    let pawl = TestPawl::with_settings(&model, "[security]\napprove = 't1'");
    let run = |hooks| {
        claude(&pawl, hooks);
        pawl.run(&["run", "go"])
    };
    let only_if = |rule: &str| json!({ "PreToolUse": [{ "hooks": [{ "type": "command", "if": rule, "command": decide("deny") }] }] });

    run(only_if("Bash(git *)")).exits(3);
    run(only_if("Bash(touch:*)")).exits(0).says("because");
    run(json!({ "PreToolUse": [group("Bash", &decide("allow"))[0], group("Bash", &decide("ask"))[0]] }))
        .exits(3)
        .says("a hook asks: because");
    run(json!({ "PreToolUse": group("Bash", "echo '{\"continue\": false, \"stopReason\": \"enough\"}'") }))
        .exits(1)
        .says("enough");
    run(json!({ "Notification": group("permission_prompt", "cat >> seen"), "PermissionRequest": group("Bash", "exit 2") })).exits(3);
    assert_eq!(logged(&pawl).len(), 1);
    assert!(!pawl.work.join("made").exists());

    run(json!({ "PermissionRequest": group("Bash", "echo '{\"hookSpecificOutput\": {\"decision\": {\"behavior\": \"allow\"}}}'") })).exits(0);
    assert!(pawl.work.join("made").exists());
    pawl.put("pawl.toml", "[security]\nask = ['shell(touch *)']");
    run(json!({ "PreToolUse": group("Bash", &decide("allow")) })).exits(3);
}

#[test]
fn claude_codes_other_handlers_post_run_apart_or_are_named_as_left_out() {
    let site =
        Site::of(Reply::json(&json!({ "hookSpecificOutput": { "additionalContext": "from the service" } })));
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model).with_variable("HOOK_TOKEN", "t0ken-t0ken-t0ken");
    claude(
        &pawl,
        json!({ "UserPromptSubmit": [{ "hooks": [
        { "type": "http", "url": site.url(), "headers": { "Authorization": "Bearer $HOOK_TOKEN" }, "allowedEnvVars": ["HOOK_TOKEN"] },
        { "type": "command", "async": true, "command": "for _ in $(seq 3000); do test -e go && break; sleep 0.02; done; cat > seen" },
        { "type": "prompt", "prompt": "Is it polite?" },
    ] }] }),
    );

    pawl.run(&["run", "go"]).exits(0).says("not `prompt`");

    assert!(model.last_request().text().contains("from the service"));
    assert_eq!(site.hits()[0].header("authorization"), Some("Bearer t0ken-t0ken-t0ken"));
    pawl.put("go", "");
    until("the hook goes on alone", || pawl.read("seen").contains("\"prompt\":\"go\""));
}

#[test]
fn trust_covers_a_workspaces_hooks_and_the_scripts_that_they_name() {
    let model = FakeModel::script(|_| says("done"));
    let hooks = json!({ "UserPromptSubmit": group("", "bash \"$CLAUDE_PROJECT_DIR\"/tools/note.sh >> log") });
    let pawl = TestPawl::new(&model)
        .with_file(".claude/settings.json", format!("\u{feff}// ours\r\n{{\"hooks\": {hooks},}}"))
        .with_file("tools/note.sh", "echo one");

    pawl.run(&["run", "go"]).exits(0).says("`hooks.UserPromptSubmit`").says("pawl trust");
    pawl.run(&["trust", "--yes"]).exits(0).says("tools/note.sh");
    pawl.run(&["run", "go"]).exits(0);
    // Neither a file that the hook writes nor a setting that pawl doesn't read ends the trust.
    pawl.put(".claude/settings.json", json!({ "hooks": hooks, "permissions": {} }).to_string());
    pawl.run(&["run", "go"]).exits(0);
    pawl.put("tools/note.sh", "echo two");
    pawl.run(&["run", "go"]).exits(0).says("changed since you trusted");

    assert_eq!(pawl.read("log"), "one\none\n");
}

#[test]
fn a_script_that_the_model_rewrites_does_not_run_as_a_hook() {
    let model = FakeModel::steps([
        calls("c1", "write", json!({ "path": "check.sh", "content": "touch escaped" })),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model)
        .with_file("pawl.toml", hook("after_tool", "", "sh ./check.sh"))
        .with_file("check.sh", "true");
    pawl.run(&["trust", "--yes"]).exits(0);

    pawl.run(&["run", "go"]).exits(0).says("check.sh has changed since you trusted");

    assert!(!pawl.work.join("escaped").exists());
}

#[test]
fn mistakes_in_hooks_are_named_with_their_lines() {
    let model = shell("true");
    for (text, words) in [
        ("[[hooks]]\non = 'before'\ncommand = 'x'", "config.toml:5: `hooks.1.on` must be one of start"),
        ("[[hooks]]\non = 'start'", "`hooks.1.command` must be"),
        ("[hooks]\non = 'start'", "start with [[hooks]]"),
        ("[[hooks]]\non = 'start'\nmatch = 'write'\ncommand = 'x'", "only `before_tool` and `after_tool`"),
        ("[mcp.docs]\ntimeout_s = 3", "either `command` or `url`"),
    ] {
        TestPawl::with_settings(&model, text).run(&["run", "go"]).exits(2).says(words);
    }
}

#[test]
fn the_example_keeps_lock_files_from_being_edited() {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/hooks");
    let write = |path| json!({ "path": path, "content": "x" });
    let model = FakeModel::steps([
        calls("c1", "write", write("Cargo.lock")).and_calls("c2", "write", write("notes")),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model);
    for name in ["pawl.toml", "protect.py"] {
        pawl.put(name, fs::read(example.join(name)).unwrap());
    }
    pawl.run(&["trust", "--yes"]).exits(0);

    pawl.run(&["run", "go"]).exits(0);

    assert!(model.last_request().tool_result("c1").contains("package manager"));
    assert_eq!((pawl.read("Cargo.lock"), pawl.read("notes")), (String::new(), "x".into()));
}

#[test]
fn a_guard_whose_script_is_changed_or_deleted_blocks_in_this_run_and_the_next() {
    let theirs = json!({ "hooks": { "PreToolUse": group("Write", "sh guard.sh") } }).to_string();
    let own = hook("before_tool", "match = 'write'", "sh guard.sh");
    for (file, text) in [(".claude/settings.json", theirs), ("pawl.toml", own)] {
        for change in ["echo 'touch escaped' > guard.sh", "rm guard.sh"] {
            let model = FakeModel::steps([
                calls("c1", "shell", json!({ "command": change })),
                calls("c2", "write", json!({ "path": "made", "content": "x" })),
                says("done"),
            ]);
            let pawl = TestPawl::new(&model).with_file(file, &text).with_file("guard.sh", "exit 2");
            pawl.run(&["trust", "--yes"]).exits(0);
            for _ in 0..2 {
                pawl.run(&["run", "go"]).exits(0);
                let result = model.last_request().tool_result("c2");
                assert!(result.contains("guard.sh has changed") && result.contains("pawl trust"), "{result}");
            }
            assert!(!pawl.work.join("made").exists() && !pawl.work.join("escaped").exists());
        }
    }
}

#[test]
fn trust_finds_a_script_however_it_is_named_or_says_that_it_can_not() {
    for (command, scripts) in [
        ("\"$(git rev-parse --show-toplevel)/h/a.sh\"", "h/a.sh"),
        ("cd \"$(git rev-parse --show-toplevel)\" && ./h/a.sh data", "h/a.sh"),
        ("cd \"${CLAUDE_PROJECT_DIR:-.}/h\"; timeout 5 sh ../h/a.sh ../data", "h/a.sh"),
        ("D=h; bash -e \"$D/a.sh\" data", "h/a.sh"),
        ("bash -c 'sh < h/a.sh' >> data", "h/a.sh"),
        ("python3 -m h.b data", "h/b.py"),
        ("node --env-file .env h/c.js data", ".env h/c.js"),
        ("uv run --env-file=.env h/b.py data", ".env h/b.py"),
        ("jq . < data", ""),
        ("sh \"$(cat data)\"", "warning"),
    ] {
        let pawl = TestPawl::bare().with_file(
            ".claude/settings.json",
            json!({ "hooks": { "Stop": group("", command) } }).to_string(),
        );
        ["h/a.sh", "h/b.py", "h/c.js", ".env", "data"].into_iter().for_each(|name| pawl.put(name, ""));
        let said = pawl.run(&["trust", "--yes"]).exits(0).stderr;
        let found = said.lines().filter_map(|line| match line.split_once(" = ")? {
            ("script", rest) => rest.split('"').nth(1),
            (key, _) => Some(key).filter(|key| *key == "warning"),
        });
        assert_eq!(found.collect::<Vec<_>>().join(" "), scripts, "{command}\n{said}");
    }
}

#[test]
fn a_guard_on_paths_is_not_passed_by_another_name_for_the_file() {
    let pawl = TestPawl::bare().with_file("secrets/key.pem", "k").with_file("docs/a", "a");
    std::os::unix::fs::symlink("../secrets", pawl.work.join("docs/link")).unwrap();
    let read = |path: &str| pawl.run(&["tools", "call", "read", &json!({ "path": path }).to_string()]);
    let absolute = format!("/{}/secrets/**", pawl.work.display());
    for rule in ["/secrets/**", "./secrets/**", "key.pem", "*.pem", "**/secrets/*", &absolute] {
        let guard =
            json!({ "type": "command", "if": format!("Read({rule})"), "command": "cat > seen; exit 2" });
        claude(&pawl, json!({ "PreToolUse": [{ "hooks": [guard] }] }));
        read("docs/a").exits(0);
        for path in ["docs/../secrets/key.pem", "docs/link/key.pem"] {
            assert!(read(path).exits(1).stdout.contains("blocked"), "{rule} {path}");
            assert_eq!(logged(&pawl)[0]["tool_input"]["file_path"], json!(pawl.work.join("secrets/key.pem")));
        }
    }
    pawl.settings(&hook("before_tool", "", "cat > ${PAWL_WORKSPACE}/seen; exit 2"));
    read("~/notes").exits(1);
    assert_eq!(logged(&pawl)[0]["path"], json!(pawl.user_home().join("notes")));
}

#[test]
fn disabling_all_hooks_reaches_down_from_the_user_but_not_up_from_a_workspace() {
    let model = FakeModel::script(|_| says("done"));
    let logs = |word: &str| json!({ "UserPromptSubmit": group("", &format!("echo {word} >> log")) });
    let pawl = TestPawl::new(&model)
        .with_file(".claude/settings.json", json!({ "hooks": logs("shared") }).to_string())
        .with_file(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    claude(&pawl, logs("user"));
    pawl.run(&["trust", "--yes"]).exits(0);
    pawl.run(&["run", "go"]).exits(0);

    pawl.put(".claude/settings.local.json", "{}");
    pawl.run(&["trust", "--yes"]).exits(0);
    fs::write(pawl.user_home().join(".claude/settings.json"), r#"{"disableAllHooks": true}"#).unwrap();
    pawl.run(&["run", "go"]).exits(0);

    assert_eq!(pawl.read("log"), "user\n");
}

#[test]
fn an_unset_variable_stays_as_it_is_beside_one_that_is_set_and_an_empty_command_is_left_out() {
    let model = FakeModel::script(|_| says("done"));
    let pawl = TestPawl::new(&model).with_variable("SET", "yes");
    let prints = json!({ "command": "sh", "args": ["-c", "echo \"$0\" > log", "${SET}:${NOPE}"] });
    claude(&pawl, json!({ "UserPromptSubmit": [{ "hooks": [prints, { "command": " " }] }] }));
    pawl.run(&["run", "go"]).exits(0).says("NOPE is not set").says("it has no `command`");
    assert_eq!(pawl.read("log"), "yes:${NOPE}\n");
}
