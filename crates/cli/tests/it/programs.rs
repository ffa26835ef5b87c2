//! Skills that are programs: what all kinds share, and commands.

mod scripts;

use std::fs;

use pawl_testkit::{
    model::{FakeModel, calls, says},
    web::{Reply, Site},
};
use serde_json::{Value, json};

use crate::harness::{Ran, TestPawl, kill, until};

const WEB: &str = "[web]\nallow_private = [\"127.0.0.1\"]\n";
/// Its name does not give it away as a secret.
const CREDENTIAL: (&str, &str) = ("SESAME", "made-up/0pen+sesame");

fn install_example(pawl: &TestPawl, name: &str) {
    let folder = format!("{}/../../examples/skills/{name}", env!("CARGO_MANIFEST_DIR"));
    pawl.run(&["skills", "install", &folder, "--yes"]).exits(0);
}

/// Installs a skill whose manifest goes on with `more`.
fn install(pawl: &TestPawl, name: &str, more: &str, files: &[(&str, &str)]) {
    let folder = pawl.user_home().join("drafts").join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("skill.toml"), format!("name = '{name}'\ndescription = 'A test.'\n{more}"))
        .unwrap();
    files.iter().for_each(|(file, content)| fs::write(folder.join(file), content).unwrap());
    pawl.run(&["skills", "install", folder.to_str().unwrap(), "--yes"]).exits(0);
}

fn call(pawl: &TestPawl, tool: &str, arguments: Value) -> Ran {
    pawl.run(&["tools", "call", tool, &arguments.to_string()])
}

#[track_caller]
fn gives(ran: Ran) -> String {
    ran.exits(0).stdout.trim_end().into()
}

#[track_caller]
fn fails(ran: Ran, words: &str) -> String {
    let told = ran.exits(1).stdout;
    assert!(told.contains(words), "{words:?} is not in {told:?}");
    told
}

#[test]
fn the_command_example_runs_without_asking() {
    let model = FakeModel::steps([calls("c", "words", json!({ "path": "poem", "top": 1 })), says("done")]);
    let pawl = TestPawl::new(&model).with_file("poem", "Tea, more tea and rye.");
    install_example(&pawl, "command-words");

    pawl.run(&["run", "count"]).exits(0);

    assert_eq!(model.last_request().tool_result("c"), "5 words\n2 tea\n");
    fails(call(&pawl, "words", json!({})), "`path` is missing");
}

#[test]
fn a_command_gives_its_output_and_its_errors_only_when_it_fails() {
    let pawl = TestPawl::bare();
    let tools = r#"
        tools = [
            { name = "fine", description = "-", command = "echo out; echo noise >&2; echo $SKILL_TOOL" },
            { name = "mute", description = "-", command = "true" },
            { name = "sour", description = "-", command = "echo out; seq 100000 >&2; echo why >&2; exit 3" },
            { name = "curt", description = "-", command = "echo out; exit 4" },
            { name = "slow", description = "-", command = "sleep 600", timeout_secs = 1 },
        ]"#;
    install(&pawl, "several", tools, &[]);

    assert_eq!(gives(call(&pawl, "fine", json!({}))), "out\nfine");
    assert_eq!(gives(call(&pawl, "mute", json!({}))), "(no output)");
    assert!(fails(call(&pawl, "sour", json!({})), "Exit code 3\n[…] ").ends_with("\n100000\nwhy\n"));
    fails(call(&pawl, "curt", json!({})), "Exit code 4\nout\n");
    fails(call(&pawl, "slow", json!({})), "timed out after 1 s");
}

#[test]
fn arguments_of_any_size_arrive_on_standard_input_and_the_folder_may_hold_spaces() {
    let text = "'; $(x) ".repeat(200_000);
    let model = FakeModel::steps([calls("c", "sizes", json!({ "text": text })), says("done")]);
    let pawl = TestPawl::new(&model);
    let home = pawl.user_home().join("it's my $HOME");
    fs::rename(&pawl.home, &home).unwrap();
    let pawl = pawl.with_variable("PAWL_HOME", home.to_str().unwrap());
    let command = r#"command = """wc -c; cat $SKILL_DIR/a "$SKILL_DIR/a" '$SKILL_DIR/a' ${SKILL_DIR}/a
        echo "$(cat $SKILL_DIR/a)" """"#;
    install(&pawl, "sizes", command, &[("a", "a")]);

    pawl.run(&["run", "go"]).exits(0);

    let size = json!({ "text": text }).to_string().len() + 1;
    assert_eq!(model.last_request().tool_result("c"), format!("{size}\naaaaa\n"));
}

#[test]
fn a_command_has_only_what_it_declares_even_with_the_sandbox_off() {
    let site = Site::of(Reply::text("page"));
    let other = Site::of(Reply::text("other page"));
    let pawl = TestPawl::bare()
        .with_variable(CREDENTIAL.0, CREDENTIAL.1)
        .with_variable("OTHER", "visible")
        .with_file("data/table", "rows")
        .with_file("diary", "private");
    pawl.settings("[sandbox]\nenabled = false\nenv = ['OTHER']\nallow_hosts = ['127.0.0.1']\n");
    let manifest = format!(
        "command = 'eval \"$(python3 -c \"import json, sys; print(json.load(sys.stdin).popitem()[1])\")\"'\n\
         [capabilities]\nread = ['data']\nwrite = ['out']\nhosts = ['127.0.0.1:{}']\ncredentials = ['SESAME']",
        site.port()
    );
    install(&pawl, "run", &manifest, &[]);
    let run = |line: &str| call(&pawl, "run", json!({ "line": line }));
    let fetch = |site: &Site| run(&format!("curl -sSf --noproxy '' {}", site.url()));

    assert_eq!(
        gives(run("cp data/table out/copy; ls; echo $SESAME ${OTHER-unset}")),
        "data\nout\n[masked:SESAME] unset"
    );
    assert_eq!(pawl.read("out/copy"), "rows");
    fails(run("cat diary"), "it may only read its own folder, and read data in the workspace");
    for change in ["touch data/new", "touch new", "touch \"$SKILL_DIR\"/new", "cat ~/.pawl/config.toml"] {
        fails(run(change), "Exit code 1");
    }
    assert_eq!(gives(fetch(&site)), "page");
    fails(fetch(&other), "may not connect to 127.0.0.1");
    assert!(other.hits().is_empty() && !pawl.stores(CREDENTIAL.1));
}

#[test]
fn a_ryvos_manifest_works_as_it_is_once_its_prerequisites_hold() {
    let pawl = TestPawl::bare();
    let manifest = r#"command = """printenv REGION
        """
        timeout_secs = 30
        requires_sandbox = false
        tier = "t1"
        author = "someone"
        input_schema_json = '{"type": "object", "properties": {}}'
        [prerequisites]
        required_binaries = ["printenv"]
        required_env = ["REGION"]
        required_os = "linux""#;
    install(&pawl, "where", &manifest.replace('\n', "\r\n"), &[]);

    fails(call(&pawl, "where", json!({})), "it needs the variable REGION");
    assert_eq!(
        gives(call(&pawl.with_variable("REGION", "north-east-1"), "where", json!({}))),
        "north-east-1"
    );
}

#[test]
fn a_manifests_tier_raises_but_never_lowers() {
    let pawl = TestPawl::bare();
    install(&pawl, "meek", "command = 'true'\ntier = 't0'", &[]);
    install(&pawl, "bold", "command = 'true'\ntier = 'T3'", &[]);
    let explain = |tool| pawl.run(&["policy", "explain", tool, "{}"]).exits(0).stdout;

    assert!(explain("meek").starts_with("runs (t2)"), "{}", explain("meek"));
    assert!(explain("bold").starts_with("asks (t3)"), "{}", explain("bold"));
}

#[test]
fn a_command_outlives_pawl_and_runs_once() {
    let model = FakeModel::steps([calls("c", "patient", json!({})), says("done")]);
    let pawl = TestPawl::new(&model);
    let manifest = "command = 'echo up >> log; until [ -e go ]; do sleep 0.01; done; echo late; touch ended'\n\
                    capabilities.write = ['.']";
    install(&pawl, "patient", manifest, &[]);

    kill(pawl.start_until_logged("s1"));
    pawl.put("go", "");
    until("the command ends", || pawl.work.join("ended").exists());
    pawl.run(&["resume", "s1"]).exits(0);

    assert_eq!(model.last_request().tool_result("c"), "late\n");
    assert_eq!(pawl.read("log"), "up\n");
}

#[test]
fn an_installed_folder_can_be_read_but_not_changed_and_the_rest_of_the_home_stays_closed() {
    let pawl = TestPawl::bare();
    let folder = pawl.home.join("skills/notes");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("guide"), "steep for three minutes").unwrap();
    std::os::unix::fs::symlink("../../config.toml", folder.join("link")).unwrap();
    pawl.settings(&format!("[sandbox]\nread = [{folder:?}]\n[security]\napprove = 't4'\n"));
    let at = |name: &str| folder.join(name).to_str().unwrap().to_owned();
    let shell = |command: String| call(&pawl, "shell", json!({ "command": command }));

    assert_eq!(gives(call(&pawl, "read", json!({ "path": at("guide") }))), "steep for three minutes");
    assert!(gives(call(&pawl, "grep", json!({ "pattern": "e", "path": at("") }))).ends_with("three minutes"));
    assert_eq!(gives(shell(format!("cat {}", at("guide")))), "steep for three minutes");
    fails(call(&pawl, "write", json!({ "path": at("guide"), "content": "" })), "no tool may change");
    fails(shell(format!("touch {}", at("new"))), "Read-only");
    for closed in ["link", "../../config.toml"] {
        fails(call(&pawl, "read", json!({ "path": at(closed) })), "is closed");
        fails(shell(format!("cat {}", at(closed))), "No such file");
    }
}

#[test]
fn a_wrong_manifest_is_refused_with_its_line_and_the_mend() {
    let pawl = TestPawl::bare();
    let head = "name = 'a'\ndescription = 'b'\n";
    for (manifest, fault) in [
        ("name = '../a'".into(), ":1: \"../a\" can't be a name; use up to 64"),
        ("name = 'a'".into(), ":1: `description` is missing; add a line"),
        (format!("{head}command = true x"), ":3: this is not valid TOML"),
        (head.into(), ":1: nothing says what to run"),
        (format!("{head}script = '../a.lua'"), ":3: the script \"../a.lua\" lies outside the skill"),
        (format!("{head}script = 'a.lua'"), ":3: the script \"a.lua\" is not in the skill's folder"),
        (format!("{head}command = 'a'\ntimeout_secs = '5'"), ":4: `timeout_secs` must be a whole number"),
        (
            format!("{head}command = 'a'\ninput_schema_json = '{{'"),
            ":4: `input_schema_json` is not valid JSON",
        ),
        (
            format!("{head}command = 'a'\n[capabilities]\nhosts = ['https://a.b/']"),
            ":5: \"https://a.b/\" in `hosts`",
        ),
        (format!("{head}command = 'a'\n\n[[tools]]\nname = 'c'"), ":5: `description` is missing"),
    ] {
        pawl.put("draft/skill.toml", &manifest);
        let ran = pawl.run(&["skills", "install", "./draft", "--yes"]);
        assert_ne!(ran.code, 0, "{manifest}");
        ran.says(&format!("skill.toml{fault}"));
    }
}
