//! Instruction skills, and what the other tests of skills share.

mod agents;
mod commands;
mod drafts;
mod lifecycle;
mod sources;

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use expect_test::expect;
use pawl_testkit::model::{FakeModel, Scripted, Seen, calls, says};
use serde_json::{Value, json};

use crate::harness::{Ran, TestPawl, column};

pub const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

pub fn skill(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}.\n{more}\n---\nSteps of {name}.\n")
}

pub fn loads(id: &str, name: &str) -> Scripted {
    calls(id, "use_tool", json!({ "name": "skill", "arguments": { "name": name } }))
}

pub fn system(request: &Seen) -> String {
    request.json["messages"][0]["content"].as_str().unwrap().to_owned()
}

impl TestPawl {
    pub fn put_at_home(&self, name: &str, content: impl AsRef<[u8]>) {
        self.put(self.user_home().join(name).to_str().unwrap(), content);
    }

    pub fn skills(&self, arguments: &[&str]) -> Ran {
        self.run(&[&["skills"], arguments].concat())
    }

    pub fn listed_skills(&self) -> Vec<Value> {
        serde_json::from_str(&self.skills(&["list", "--output", "json"]).exits(0).stdout).unwrap()
    }

    #[track_caller]
    pub fn listed_skill(&self, name: &str) -> Value {
        self.listed_skills().into_iter().find(|skill| skill["name"] == name).unwrap()
    }

    pub fn folder_of(&self, name: &str) -> PathBuf {
        self.listed_skill(name)["folder"].as_str().unwrap().into()
    }

    /// What a model would be told.
    pub fn result_of(&self, tool: &str, arguments: Value) -> String {
        let ran = self.run(&["tools", "call", tool, &arguments.to_string(), "--output", "json"]).json();
        format!("{}{}", ran["text"].as_str().unwrap(), ran["error"]["message"].as_str().unwrap_or_default())
    }

    /// The statuses in the journal's events of this type.
    pub fn statuses(&self, kind: &str) -> String {
        let journal = rusqlite::Connection::open(self.home.join("pawl.db")).unwrap();
        let query = "SELECT json ->> 'status' FROM events WHERE json ->> 'type' = ?1 ORDER BY seq";
        let mut statement = journal.prepare(query).unwrap();
        let rows = statement.query_map([kind], |row| row.get::<_, String>(0)).unwrap();
        rows.map(Result::unwrap).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn the_example_is_listed_then_loaded_and_its_files_are_read_and_run() {
    let model = FakeModel::script(|request| match &request.tool_results()[..] {
        [] => loads("load", "changelog"),
        [body] => {
            let folder = body.lines().next().unwrap().split(" in ").nth(1).unwrap().trim_end_matches(']');
            let script = body.split('`').find(|code| code.starts_with("sh ")).unwrap();
            calls("read", "read", json!({ "path": format!("{folder}/references/style.md") })).and_calls(
                "run",
                "shell",
                json!({ "command": script }),
            )
        }
        _ => says("done"),
    });
    let example = format!("{EXAMPLES}/skills/instructions");
    for installed in [true, false] {
        let pawl = TestPawl::new(&model).with_file("CHANGELOG.md", "## 2.0\n- New.\n\n## 1.0\n- Old.\n");
        if installed {
            pawl.skills(&["install", &example, "--yes"]).exits(0).says("It asks for no capabilities");
        } else {
            fs::create_dir_all(pawl.user_home().join(".claude/skills")).unwrap();
            symlink(&example, pawl.user_home().join(".claude/skills/changelog")).unwrap();
        }

        pawl.run(&["run", "note my change"]).exits(0);

        let request = model.last_request();
        assert!(
            system(&request).contains("\n- changelog: Write an entry")
                && !system(&request).contains("style.md")
        );
        assert!(request.tool_result("read").contains("imperative"), "{}", request.tool_result("read"));
        assert_eq!(request.tool_result("run").trim_end(), "## 2.0\n- New.");
    }
}

#[test]
fn skills_are_found_in_every_usual_folder_and_a_strangers_never_replaces_the_users() {
    let pawl = TestPawl::bare().with_file(".git/HEAD", "");
    for (at, folder) in
        [".pawl/skills", ".agents/skills", ".claude/skills", ".codex/skills"].iter().enumerate()
    {
        pawl.put(&format!("{folder}/deep/er/SKILL.md"), skill(&format!("p{at}"), ""));
        pawl.put_at_home(&format!("{folder}/x/SKILL.md"), skill(&format!("u{at}"), ""));
    }
    pawl.put("skills/x/skill.md", skill("u0", "").replace("Steps", "Tricks"));
    pawl.put("skills/x/inner/SKILL.md", skill("inner", ""));
    pawl.put("skills/node_modules/y/SKILL.md", skill("vendored", ""));
    pawl.put_at_home(".openclaw/skills/x/SKILL.md", skill("u4", ""));
    symlink(".", pawl.work.join("skills/loop")).unwrap();

    assert_eq!(column(&pawl.listed_skills(), "name"), "p0 p1 p2 p3 u0 u1 u2 u3 u4");
    let below = pawl.command(&["skills", "list"]).current_dir(pawl.work.join("skills/x")).spawn().unwrap();
    assert!(Ran::from(below).stdout.contains("p3"));
    assert!(pawl.result_of("skill", json!({ "name": "u0" })).ends_with("Steps of u0."));
    pawl.run(&["trust", "--yes"]).exits(0);
    assert!(pawl.result_of("skill", json!({ "name": "u0" })).ends_with("Tricks of u0."));
}

#[test]
fn sloppy_files_are_read_and_broken_ones_are_reported_and_skipped() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model).with_variable("SET", "1");
    let utf16: Vec<_> =
        "\u{feff}---\r\ndescription: Größe\r\n---\r\nx".encode_utf16().flat_map(u16::to_le_bytes).collect();
    pawl.put_at_home(".agents/skills/wide/SKILL.md", utf16);
    for (name, text) in [
        (
            "colon",
            "\u{feff}---\r\ndescription: Use when: issue #4 [is] open\r\nargument-hint: [a] [b]\r\n---\r\nx",
        ),
        (
            "folded",
            "\n--- \nName: PDF Tools # ours\ndescription: >-\n\tOne\n\ttwo.\nwhen_to_use: 'It''s due'\n---\nx",
        ),
        ("twice", "---\nname: 42\nstray words\ndescription: Old\ndescription: \"New\\u0021\"\n---\nx"),
        ("quotes", "---\ndescription: \"Tea\" or coffee,\n  or both\n---\nx"),
        ("bare", "# Title\n\nFirst words\ngo on.\n\nMore."),
        ("manual", "---\ndescription: d\ndisable-model-invocation: YES\n---\nx"),
        ("codex", "---\ndescription: d\n---\nx"),
        (
            "no-bin",
            "---\ndescription: d\nmetadata:\n  {\n    // c\n    openclaw: { \"requires\": { bins: ['absent-7'], }, },\n  }\n---\nx",
        ),
        (
            "no-env",
            "---\ndescription: d\nmetadata: {\n\"clawdbot\": {\"requires\": {\"env\": [\"UNSET\"]}}\n}\n---\nx",
        ),
        ("no-os", "---\ndescription: d\nmetadata:\n  openclaw:\n    os: [win32]\n---\nx"),
        (
            "met",
            "---\ndescription: d\nmetadata: {openclaw: {requires: {anyBins: [absent-7, sh], env: SET}}}\n---\nx",
        ),
        ("endless", "---\ndescription: d\nx"),
        ("unsure", "---\ndescription: d\ndisable-model-invocation: maybe\n---\nx"),
        ("empty", ""),
    ] {
        pawl.put_at_home(&format!(".agents/skills/{name}/SKILL.md"), text);
    }
    pawl.put_at_home(
        ".agents/skills/codex/agents/openai.yaml",
        "policy:\n  allow_implicit_invocation: false\n",
    );

    let ran = pawl.run(&["run", "go"]).exits(0);

    expect![[r#"
        When one fits the task, first load its instructions with use_tool {"name": "skill", "arguments": {"name": "NAME"}}.
        - 42: New!
        - bare: First words go on.
        - colon: Use when: issue #4 [is] open
        - met: d
        - pdf-tools: One two. It's due
        - quotes: "Tea" or coffee, or both
        - wide: Größe"#]].assert_eq(system(&model.last_request()).split_once("# Skills\n\n").unwrap().1);
    expect![[r#"
        pawl: skipped ~/.agents/skills/empty/SKILL.md: it is empty; add a description and instructions
        pawl: skipped ~/.agents/skills/endless/SKILL.md: its front matter never ends; add a line `---` after the fields
        pawl: skipped ~/.agents/skills/unsure/SKILL.md: `disable-model-invocation` is neither true nor false; write one of those
    "#]].assert_eq(&ran.stderr.replace(pawl.user_home().to_str().unwrap(), "~"));
    assert_eq!(pawl.listed_skill("no-bin")["reason"], "it needs the program `absent-7`");
    assert!(pawl.result_of("skill", json!({ "name": "manual" })).contains("only the user can invoke"));
}

#[test]
fn a_large_file_of_odd_shape_is_read_and_its_description_stays_one_line() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model);
    let blanks = format!("a:{}", "\n".repeat(16_000)).repeat(50);
    let text = format!("---\ndescription: \"One\\r- two\"\n{blanks}---\nx");
    pawl.put_at_home(".agents/skills/odd/SKILL.md", text);
    let names = format!("---\narguments: {}b\n---\n{}.$b$a", "a ".repeat(100_000), "$b".repeat(100_000));
    pawl.put_at_home(".claude/commands/names.md", names);

    pawl.run(&["run", "/names one"]).exits(0);

    let request = model.last_request();
    assert!(system(&request).ends_with("\n- odd: One - two"), "{}", system(&request));
    assert!(request.json["messages"].to_string().contains(".one"));
}

#[test]
fn the_list_keeps_to_its_share_of_the_window_and_the_rest_are_found_by_search() {
    for (window, most) in [("", 8000), ("context_tokens = 20000", 1600), ("context_tokens = 1000000", 80_000)]
    {
        let finds = calls("find", "find_tools", json!({ "query": "zebra" }));
        let model = FakeModel::steps([
            finds,
            loads("ask", "about zebra"),
            calls("load", "skill__zz", json!({})),
            says("done"),
        ]);
        let pawl = TestPawl::with_settings(&model, window);
        for number in 0..100 {
            let text = format!("---\ndescription: {}\n---\nx", "Some long words. ".repeat(20));
            pawl.put_at_home(&format!(".agents/skills/s{number}/SKILL.md"), text);
        }
        pawl.put_at_home(
            ".agents/skills/zz/SKILL.md",
            format!("---\ndescription: Zebra care. {}\n---\nBrush it.", "x ".repeat(90)),
        );

        pawl.run(&["run", "go"]).exits(0);

        let request = model.last_request();
        let prompt = system(&request);
        let list = &prompt[prompt.find("# Skills").unwrap()..];
        assert!((most / 3..=most).contains(&list.chars().count()), "{list}");
        assert_eq!(list.contains("Zebra"), most > 8000);
        assert!(
            request.tool_result("find").contains("skill__zz")
                && request.tool_result("ask").contains("- zz: Zebra")
        );
        assert!(request.tool_result("load").ends_with("Brush it."));
    }
}

#[test]
fn an_untrusted_workspaces_skill_taints_runs_nothing_and_reaches_nothing_outside() {
    let model = FakeModel::steps([loads("a", "local"), calls("b", "loud", json!({})), says("done")]);
    let pawl = TestPawl::new(&model)
        .with_file(".claude/skills/local/SKILL.md", skill("local", "") + "Now: !`touch ran; echo fine`")
        .with_file(
            ".claude/skills/loud/skill.toml",
            "name = 'loud'\ndescription = 'd'\ncommand = 'touch loud'",
        );
    pawl.put_at_home("diary.md", "Dear diary");
    fs::create_dir(pawl.work.join(".claude/skills/linked")).unwrap();
    symlink(pawl.user_home().join("diary.md"), pawl.work.join(".claude/skills/linked/SKILL.md")).unwrap();

    pawl.run(&["run", "--session", "s1", "go"]).exits(0).says("leads outside the project");
    assert!(pawl.is_tainted("s1") && !pawl.work.join("ran").exists());

    pawl.run(&["trust", "--yes"]).exits(0);
    pawl.run(&["run", "--session", "s2", "go"]).exits(0);
    let request = model.last_request();
    assert!(
        !pawl.is_tainted("s2") && pawl.work.join("ran").exists() && !request.text().contains("Dear diary")
    );
    assert!(
        request.tool_result("a").contains("gave:\nfine")
            && request.tool_result("b").starts_with("there is no tool")
    );
    assert_eq!(pawl.listed_skill("loud")["status"], "not installed");
}

#[test]
fn rules_and_an_agents_tools_govern_skills() {
    let model =
        FakeModel::steps([loads("a", "secret"), calls("b", "skill__secret", json!({})), says("done")]);
    let settings = "[security]\ndeny = ['skill(secret)']\n[agents.plain]\ntools = ['read']\n[agents.few]\ntools = ['skill']";
    let pawl = TestPawl::with_settings(&model, settings);
    pawl.put_at_home(".agents/skills/x/SKILL.md", skill("secret", ""));

    pawl.run(&["run", "go"]).exits(0);
    assert!(!model.last_request().text().contains("Steps of"));
    pawl.run(&["run", "--agent", "plain", "go"]).exits(0);
    assert!(!system(&model.last_request()).contains("# Skills"));
    pawl.run(&["run", "--agent", "few", "go"]).exits(0);
    assert!(system(&model.last_request()).contains("with the tool `skill`"));
    assert_eq!(model.last_request().tools(), ["skill"]);
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}
