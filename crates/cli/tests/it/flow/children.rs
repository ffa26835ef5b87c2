use pawl_testkit::{
    model::{FakeModel, Scripted, calls, refuses, says},
    web::{Reply, Site},
};
use serde_json::json;

use super::*;
use crate::harness::{HOLDING, column, kill, until};

const GO: [&str; 4] = ["run", "--session", "s", "parent-task"];

fn spawn(task: &str) -> Scripted {
    calls("p1", "spawn_agent", json!({ "task": task }))
}

fn shell(command: &str) -> Scripted {
    calls("c1", "shell", json!({ "command": command }))
}

/// Each agent makes its one reply with calls, and then repeats their results.
fn family(parent: Scripted, child: impl Fn(&str) -> Scripted + Send + Sync + 'static) -> FakeModel {
    FakeModel::script(move |request| match request.tool_results() {
        results if !results.is_empty() => says(results.join(" | ")),
        _ if latest(request).ends_with("parent-task") => parent.clone(),
        _ => child(latest(request).lines().last().unwrap()),
    })
}

fn child_of(pawl: &TestPawl) -> String {
    of_type(pawl, "s", "child_reported")[0]["child"].as_str().unwrap().into()
}

#[test]
fn children_work_side_by_side_each_in_its_own_context() {
    let both = spawn("north").and_calls("p2", "spawn_agent", json!({ "task": "south" }));
    let model = family(both, |way| {
        shell(&format!("touch {way}; until [ -e north -a -e south ]; do sleep 0.01; done; echo saw-{way}"))
    });
    let pawl = TestPawl::with_settings(
        &model,
        "[models.'openai-compatible/scripted']\ninput_usd = 1000.0\noutput_usd = 1000.0",
    );

    let out = pawl.run(&GO).exits(0).says("▸ default: north").says("✓ default: south · ").says(" tokens · $");

    assert_eq!(out.stdout, "saw-north\n | saw-south\n");
    assert_eq!(model.requests().iter().filter(|request| request.text().contains("parent-task")).count(), 2);
    let (result, costs) = (
        pawl.run(&["resume", "s", "--output", "json"]).json(),
        pawl.run(&["costs", "--by", "session", "--output", "json"]).json(),
    );
    assert_eq!(
        (costs.as_array().unwrap().len(), &result["usage"]["output_tokens"]),
        (1, &costs[0]["output_tokens"])
    );
    assert_eq!(
        column(pawl.run(&["sessions", "list", "--output", "json"]).json().as_array().unwrap(), "id"),
        "s"
    );
}

#[test]
fn a_childs_session_can_be_read_but_not_driven_and_goes_with_its_parent() {
    let model = family(spawn("sub"), |_| {
        calls("c1", "write", json!({ "path": "made", "content": "only-the-child-knows" }))
    });
    let pawl = TestPawl::new(&model);
    let events = pawl.run(&[&GO[..], &["--output", "stream-json"]].concat()).exits(0).lines();
    let child = child_of(&pawl);

    assert!(events.iter().any(|event| event["type"] == "child_event" && event["event"]["session"] == *child));
    assert_eq!(events.iter().filter(|event| event["type"] == "run_finished").count(), 1);
    assert!(pawl.run(&["sessions", "show", &child]).exits(0).stdout.contains("→ write made"));
    pawl.run(&["replay", &child, "--check"]).exits(0);
    for refused in [
        &["run", "--session", &child, "go"][..],
        &["resume", &child],
        &["sessions", "delete", &child, "--yes"],
        &["sessions", "fork", "s", "--as", "s~99"],
    ] {
        pawl.run(refused).exits(2).says("sub-agent");
    }
    pawl.run(&["sessions", "rewind", "s", "--to", "1", "--yes"]).exits(0);
    assert!(!pawl.work.join("made").exists());
    pawl.run(&["sessions", "delete", "s", "--yes"]).exits(0);
    assert!(!pawl.stores("only-the-child-knows"));
}

#[test]
fn a_child_has_no_tool_that_its_parent_lacks_whatever_its_agent_has() {
    let through = calls(
        "p1",
        "use_tool",
        json!({ "name": "spawn_agent", "arguments": { "task": "sub", "agent": "mighty" } }),
    );
    let model = family(through, |_| shell("touch made"));
    let agents = "[agents.reader]\ntools = ['read', 'spawn_agent']\n[agents.mighty]\ndescription = 'Does all'\ntools = ['read', 'shell']\ninstructions = 'Be mighty.'";
    let pawl = TestPawl::with_settings(&model, agents);

    assert!(
        pawl.run(&[&GO[..], &["--agent", "reader"]].concat())
            .exits(0)
            .stdout
            .starts_with("there is no tool `shell`")
    );

    let requests = model.requests();
    assert!(requests[0].text().contains("- mighty Does all") && requests[1].text().contains("Be mighty."));
    assert_eq!(
        (requests[0].tools().join(" "), requests[1].tools().join(" ")),
        ("read spawn_agent".into(), "read".into())
    );
}

#[test]
fn a_child_of_a_run_in_plan_mode_changes_nothing() {
    let model = family(spawn("sub"), |_| calls("c1", "write", json!({ "path": "made", "content": "" })));
    let pawl = TestPawl::new(&model);
    assert!(pawl.waits(&[&GO[..], &["--plan"]].concat()).1.contains("in plan mode nothing may change"));
    assert!(!pawl.work.join("made").exists());
}

#[test]
fn a_grandchilds_approval_reaches_the_user_once_and_either_answer_reaches_it() {
    let model =
        family(
            spawn("child"),
            |task| if task == "child" { spawn("grandchild") } else { shell("echo ran >> log") },
        );
    let (pawl, strict) = (TestPawl::new(&model), [&GO[..], &["--approve", "t1"]].concat());

    let (id, prompt) = pawl.waits(&strict);
    assert!(
        prompt.starts_with("Sub-agent `default`: `shell`") && prompt.ends_with("echo ran >> log"),
        "{prompt}"
    );
    assert_eq!(
        column(pawl.run(&["approvals", "--output", "json"]).json().as_array().unwrap(), "session"),
        "s"
    );
    pawl.run(&["approve", &id]).exits(0);
    pawl.run(&["resume", "s"]).exits(0);
    assert_eq!((pawl.read("log").as_str(), model.requests().len()), ("ran\n", 6));

    let pawl = TestPawl::new(&model);
    pawl.waits(&strict);
    assert!(
        pawl.run(&["resume", "s", "--answer", "not today"]).exits(0).stdout.contains("They say: not today")
    );
    assert_eq!(pawl.read("log"), "");
}

#[test]
fn two_children_ask_in_turn_and_a_lasting_answer_covers_both() {
    let both = spawn("one").and_calls("p2", "spawn_agent", json!({ "task": "two" }));
    let model = family(both, |_| shell("mkdir -p made"));
    let strict = [&GO[..], &["--approve", "t1"]].concat();
    let pawl = TestPawl::new(&model);
    let first = pawl.waits(&strict).0;
    assert_ne!(pawl.waits(&["resume", "s", "--answer", "y"]).0, first);
    pawl.run(&["resume", "s", "--answer", "y"]).exits(0);

    let pawl = TestPawl::new(&model);
    pawl.waits(&strict);
    pawl.run(&["resume", "s", "--answer", "session"]).exits(0);

    let pawl = TestPawl::new(&model);
    pawl.waits(&strict);
    pawl.run(&["resume", "s", "--approve", "t2"]).exits(0);
}

#[test]
fn a_childs_command_survives_a_kill() {
    let model =
        family(spawn("sub"), |_| shell("echo ran >> log; until [ -e go ]; do sleep 0.01; done; echo late"));
    let pawl = TestPawl::new(&model);
    let child = pawl.start(&GO);
    until("it starts", || !pawl.read("log").is_empty());
    kill(child);
    pawl.put("go", "");

    assert_eq!(pawl.run(&["resume", "--all"]).exits(0).stdout, "late\n");
    assert_eq!((pawl.read("log").as_str(), model.requests().len()), ("ran\n", 4));
}

#[test]
fn stopping_goes_down_the_tree_also_after_a_kill() {
    let model =
        family(spawn("child"), |task| if task == "child" { spawn("grandchild") } else { shell(HOLDING) });
    for is_killed in [false, true] {
        let pawl = TestPawl::new(&model);
        let mut child = pawl.start(&GO);
        until("it starts", || !pawl.holders().is_empty());
        if is_killed {
            child.kill().unwrap();
        }
        pawl.run(&["stop", "s"]).exits(0);
        child.wait().unwrap();

        assert_eq!(pawl.holders(), [false]);
        assert_eq!(of_type(&pawl, &child_of(&pawl), "run_finished")[0]["status"], "cancelled");
    }
}

#[test]
fn new_input_ends_a_waiting_child() {
    let model = family(spawn("sub"), |_| shell("touch wrong"));
    let pawl = TestPawl::new(&model);
    pawl.waits(&[&GO[..], &["--approve", "t1"]].concat());
    pawl.run(&["run", "--session", "s", "never mind"]).exits(0);
    assert_eq!(of_type(&pawl, &child_of(&pawl), "run_finished")[0]["status"], "cancelled");
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn a_failing_child_is_a_result_and_its_sibling_goes_on() {
    let three = spawn("bad").and_calls("p2", "spawn_agent", json!({ "task": "good" })).and_calls(
        "p3",
        "spawn_agent",
        json!({ "task": "x", "agent": "ghost" }),
    );
    let model = family(three, |task| if task == "bad" { refuses(400, "no way") } else { says("fine") });
    let answer = TestPawl::new(&model).run(&GO).exits(0).stdout;
    assert!(
        answer.starts_with("the agent's run failed") && answer.contains("| fine | there is no agent `ghost`"),
        "{answer}"
    );
}

#[test]
fn depth_and_fan_out_are_bounded() {
    let model = family(spawn("deeper"), |_| spawn("deeper"));
    assert!(TestPawl::new(&model).run(&GO).exits(0).stdout.contains("only 3 deep"));
    assert_eq!(model.requests().len(), 8);

    let many = (2..=52).fold(spawn("x"), |reply, n| {
        reply.and_calls(&format!("p{n}"), "spawn_agent", json!({ "task": "x" }))
    });
    let model = family(many, |_| says("fine"));
    let answer = TestPawl::new(&model).run(&GO).exits(0).stdout;
    assert_eq!((answer.matches("fine").count(), answer.matches("only 50 sub-agents").count()), (50, 2));
}

#[test]
fn children_share_their_parents_budget() {
    let usage = pawl_agent::internal::message::Usage { output_tokens: 100, ..Default::default() };
    let model = FakeModel::script(move |request| {
        let reply = match request.text().contains("parent-task") {
            true => (2..=4).fold(spawn("x"), |reply, n| {
                reply.and_calls(&format!("p{n}"), "spawn_agent", json!({ "task": "x" }))
            }),
            false => calls("c", "glob", json!({ "pattern": format!("{}*", request.tool_results().len()) })),
        };
        reply.usage(usage)
    });
    let result = TestPawl::with_settings(&model, "[limits]\ntokens = 1000")
        .run(&[&GO[..], &["--output", "json"]].concat())
        .exits(4)
        .json();

    // Each of the others may have a request under way when one uses the budget up.
    assert!((10..=13).contains(&model.requests().len()), "{}", model.requests().len());
    assert_eq!(result["usage"]["output_tokens"], 100 * model.requests().len());
}

#[test]
fn taint_goes_down_to_a_child_and_comes_back_up() {
    let site = Site::of(Reply::text("a page"));
    let fetch =
        |id: &str, path: &str| calls(id, "web_fetch", json!({ "url": format!("{}/{path}", site.url()) }));
    let settings = "[web]\nallow_private = ['127.0.0.1']";
    let in_turn = |replies: Vec<Scripted>| FakeModel::serve(replies);

    let model =
        in_turn(vec![fetch("p0", "page"), spawn(&format!("get {}/leak", site.url())), fetch("c1", "leak")]);
    assert!(TestPawl::with_settings(&model, settings).waits(&GO).1.contains("could carry data out"));

    let model = in_turn(vec![spawn("look"), fetch("c1", "page"), says("it says: leak"), fetch("p2", "leak")]);
    assert!(TestPawl::with_settings(&model, settings).waits(&GO).1.contains("could carry data out"));
    assert_eq!(site.paths(), ["/page", "/page"]);

    let model = in_turn(vec![fetch("p0", "page"), spawn("get it"), fetch("c1", "named"), says("done")]);
    TestPawl::with_settings(&model, settings).run(&["run", &format!("read {}/named", site.url())]).exits(0);
}

#[test]
fn tool_hooks_cover_children_and_the_others_fire_once() {
    let model = family(spawn("sub"), |_| shell("touch wrong"));
    let hooks = "[[hooks]]\non = 'before_tool'\nmatch = 'shell'\ncommand = 'echo no shell >&2; exit 2'\n\
                 [[hooks]]\non = 'finish'\ncommand = 'echo finish >> log'";
    let pawl = TestPawl::with_settings(&model, hooks);
    assert!(pawl.run(&GO).exits(0).stdout.contains("no shell"));
    assert_eq!((pawl.read("log").as_str(), pawl.work.join("wrong").exists()), ("finish\n", false));
}

fn git(pawl: &TestPawl, arguments: &str) -> String {
    let mut git = std::process::Command::new("git");
    git.args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
        .args(arguments.split(' '))
        .current_dir(&pawl.work)
        .env("HOME", pawl.user_home());
    let output = git.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_child_that_changes_nothing_in_its_worktree_offers_no_merge() {
    let apart = calls("p1", "spawn_agent", json!({ "task": "look", "worktree": true }));
    let model = family(apart, |_| says("all is well"));
    let pawl = TestPawl::new(&model).with_file("same", "base\n");
    for arguments in ["init -q", "add -A", "commit -qm base"] {
        git(&pawl, arguments);
    }
    assert_eq!(
        pawl.run(&GO).exits(0).stdout,
        "all is well\n[It changed no file, so there is nothing to merge.]\n"
    );
}

#[test]
fn children_in_worktrees_leave_branches_and_the_workspace_alone() {
    let apart = |task: &str| json!({ "task": task, "worktree": true });
    let model = family(
        calls("p1", "spawn_agent", apart("one")).and_calls("p2", "spawn_agent", apart("it's two")),
        |task| shell(&format!("echo \"{task}\" > same; echo x > ../../escaped; true")),
    );
    let pawl = TestPawl::new(&model).with_file("same", "base\n");
    assert!(pawl.run(&GO).exits(0).stdout.contains("It needs a git repository"));
    for arguments in ["init -q", "add -A", "commit -qm base"] {
        git(&pawl, arguments);
    }

    let answer = pawl.run(&["run", "parent-task"]).exits(0).stdout;

    let branches = git(&pawl, "branch --list pawl/* --format=%(refname:short)");
    assert!(branches.lines().all(|branch| answer.contains(&format!("git merge {branch}"))), "{answer}");
    let contents: String =
        branches.lines().map(|branch| git(&pawl, &format!("show {branch}:same"))).collect();
    assert_eq!(sorted(&contents), "it's one two", "{answer}");
    assert_eq!((pawl.read("same").as_str(), git(&pawl, "status --porcelain").as_str()), ("base\n", ""));
    assert_eq!(std::fs::read_dir(pawl.work.join(".pawl-worktrees")).unwrap().count(), 1, "{answer}");
}

#[test]
fn a_child_cannot_be_put_into_any_other_folder() {
    let pawl = TestPawl::bare().with_file(".git/hooks/x", "").with_file(".pawl-worktrees/x", "");
    std::os::unix::fs::symlink(pawl.user_home(), pawl.work.join(".pawl-worktrees/link")).unwrap();
    for folder in [".git/hooks", "/", "..", ".pawl-worktrees/../.git", ".pawl-worktrees/link"] {
        let out = pawl
            .run(&["tools", "call", "spawn_agent", &json!({ "task": "x", "folder": folder }).to_string()])
            .exits(1);
        assert!(out.stdout.contains("no worktree that pawl made"), "{out:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_shows_the_tree_while_it_runs() {
    let model = family(spawn("child"), |task| {
        if task == "child" { spawn("grandchild") } else { shell("until [ -e go ]; do sleep 0.01; done") }
    });
    let settings = "[models.'openai-compatible/scripted']\ninput_usd = 1000.0\noutput_usd = 1000.0";
    for arguments in [&GO[..], &[]] {
        let pawl = TestPawl::with_settings(&model, settings);
        let mut screen = pawl.on_terminal(arguments);
        if arguments.is_empty() {
            screen.sees("scripted");
            screen.types("parent-task\r");
        }
        let text = screen.sees("· shell until");
        assert!(
            text.contains("▸ default: child · ")
                && text.contains("└ ▸ default: grandchild · ")
                && text.contains("tokens · $"),
            "{text}"
        );
        pawl.put("go", "");
        let text = screen.until("both end", |text| text.contains("✓ default: child") && !text.contains('▸'));
        assert_eq!(text.matches("✓ default: grandchild").count(), 1, "{text}");
    }
}

#[test]
fn a_rule_against_a_path_holds_in_a_worktree() {
    let apart = calls("p1", "spawn_agent", json!({ "task": "look", "worktree": true }));
    let model = family(apart, |_| calls("c1", "read", json!({ "path": "private/notes" })));
    let pawl = TestPawl::new(&model).with_file("private/notes", "hush");
    pawl.put("pawl.toml", format!("[security]\ndeny = ['read({}/private/*)']", pawl.work.display()));
    for arguments in ["init -q", "add -A", "commit -qm base"] {
        git(&pawl, arguments);
    }
    let answer = pawl.run(&GO).exits(0).stdout;
    assert!(answer.contains("deny") && !answer.contains("hush"), "{answer}");
}
