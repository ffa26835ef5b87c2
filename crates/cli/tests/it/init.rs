use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use expect_test::expect;
use pawl_testkit::{
    model::{FakeModel, calls, refuses, says},
    web::{Reply, Site},
};
use serde_json::json;

use crate::harness::{Ran, TestPawl};

const KEY: &str = "sk-made-up-0123456789";

/// Keeps one secret beside itself, and notes its arguments and variables.
const SECRET_TOOL: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin; cd "$(dirname "$0")"; echo "$*" >> calls; env >> variables
[ -e broken ] && { echo "secret-tool: no bus" >&2; exit 1; }
case $1 in store) cat > secret;; lookup) [ -e secret ] && cat secret;; clear) rm secret;; esac
"#;

/// A machine with no programs on the PATH, whose only servers are the test's.
struct Machine {
    pawl: TestPawl,
    model: FakeModel,
    servers: Site,
    bin: PathBuf,
}

impl Machine {
    /// It has no settings, so every `init` on it must name its model.
    fn new(model: FakeModel) -> Self {
        let servers = Site::serve(|hit| match hit.path.as_str() {
            "/running/v1/models" => {
                Reply::json(&json!({ "data": [{ "id": "an-embedder" }, { "id": "coder" }] }))
            }
            "/running/api/tags" => Reply::json(&json!({ "models": [{ "name": "qwen3" }] })),
            _ => Reply::text("").status(404),
        });
        let pawl = TestPawl::bare();
        let bin = pawl.user_home().join("bin");
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink("/usr/bin/setsid", bin.join("setsid")).unwrap();
        let pawl =
            pawl.with_variable("PATH", bin.to_str().unwrap()).with_variable("OLLAMA_HOST", &servers.url());
        Self { pawl, model, servers, bin }
    }

    /// Settings that keep the search for servers, and `anthropic`, away from their usual addresses.
    fn searchable(model: FakeModel, running: &[&str]) -> Self {
        let machine = Self::new(model);
        let rows = ["ollama", "llamacpp", "lmstudio", "vllm"].map(|name| {
            let path = if running.contains(&name) { "running" } else { "none" };
            format!("[providers.{name}]\nbase_url = 'http://127.0.0.1:{}/{path}'\n", machine.servers.port())
        });
        let anthropic = format!("[providers.anthropic]\nbase_url = '{}'\n", machine.model.url());
        machine.pawl.settings(&(rows.concat() + &*anthropic));
        machine
    }

    fn with_variable(self, name: &str, value: &str) -> Self {
        Self { pawl: self.pawl.with_variable(name, value), ..self }
    }

    fn with_keyring(self) -> Self {
        // Written by another process, as a file that this one had open for writing might be too busy to run.
        let script = "printf %s \"$1\" > secret-tool; chmod +x secret-tool";
        let mut write = std::process::Command::new("sh");
        assert!(
            write.args(["-c", script, "sh", SECRET_TOOL]).current_dir(&self.bin).status().unwrap().success()
        );
        self
    }

    fn init(&self, key: &str, more: &[&str]) -> Ran {
        let url = self.model.url();
        let arguments = ["init", "--model", "openai-compatible/m", "--base-url", &url, "--key-stdin"];
        self.pawl.put("key.txt", key);
        let key = fs::File::open(self.pawl.work.join("key.txt")).unwrap();
        self.pawl.command(&[&arguments, more].concat()).stdin(key).spawn().unwrap().into()
    }

    fn config(&self) -> String {
        fs::read_to_string(self.pawl.home.join("config.toml")).unwrap().replace(&self.model.url(), "URL")
    }

    fn in_bin(&self, name: &str) -> String {
        fs::read_to_string(self.bin.join(name)).unwrap_or_default()
    }

    /// The model reads a file that holds the key, and pawl's own key file.
    fn prying() -> FakeModel {
        FakeModel::steps([
            calls("copy", "read", json!({ "path": "key.txt" }))
                .and_calls("file", "read", json!({ "path": "~/.pawl/keys/openai-compatible" }))
                .and_calls(
                    "cat",
                    "shell",
                    json!({ "command": "/bin/cat key.txt ~/.pawl/keys/*; /usr/bin/env" }),
                ),
            says("done"),
        ])
    }

    #[track_caller]
    fn assert_a_run_sends_the_key_and_hides_it(&self) {
        let ran = self.pawl.run(&["run", "--session", "s", "--output", "stream-json", "go"]).exits(0);
        let request = self.model.last_request();
        assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
        for call in ["copy", "cat"] {
            assert!(
                request.tool_result(call).contains("[masked:providers.openai-compatible.api_key]"),
                "{request:?}"
            );
        }
        assert!(!request.tool_result("file").contains("[masked"), "{request:?}");
        let shown = [ran, self.pawl.run(&["config"]), self.pawl.run(&["doctor"]).exits(0)];
        assert!(!format!("{shown:?}{}{:?}", request.json, self.pawl.events("s")).contains(KEY));
        // Rewind's copy of the workspace has key.txt in it, as it must.
        fs::remove_dir_all(self.pawl.home.join("trees")).unwrap();
    }
}

#[test]
fn a_piped_key_goes_into_a_private_file_that_runs_use_and_agents_cannot_read() {
    let machine = Machine::new(Machine::prying());
    fs::remove_dir(&machine.pawl.home).unwrap();

    let ran = machine.init(&format!("{KEY}\r\n"), &[]).exits(0);

    assert!(!format!("{ran:?}").contains(KEY));
    expect![[r#"
        [model]
        id = "openai-compatible/m"

        [providers.openai-compatible]
        base_url = "URL"
        key_store = "file"
    "#]]
    .assert_eq(&machine.config());
    let file = machine.pawl.home.join("keys/openai-compatible");
    let modes = [&machine.pawl.home, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);
    machine.assert_a_run_sends_the_key_and_hides_it();

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(machine.pawl.run(&["doctor"]).exits(0).stdout.contains("chmod 600"));
    machine.init(KEY, &[]).exits(0);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::remove_file(&file).unwrap();
    assert!(!machine.pawl.stores(KEY));
    machine.pawl.run(&["run", "go"]).exits(2).says("is missing or empty. `pawl init` stores a new one");
}

#[test]
fn the_keyring_gets_the_key_through_a_pipe_and_is_asked_once_a_run() {
    let machine = Machine::new(Machine::prying()).with_keyring();
    machine.init("an-older-key", &[]).exits(0);
    machine.init(KEY, &["--key-store", "keyring"]).exits(0);
    assert_eq!(machine.in_bin("secret"), KEY);
    assert!(!machine.pawl.stores("an-older-key"));

    let asked = || machine.in_bin("calls").lines().count();
    let before = asked();
    machine.pawl.run(&["sessions", "list"]).exits(0);
    machine.pawl.run(&["run", "go"]).exits(0);
    assert_eq!(asked(), before + 1);
    machine.assert_a_run_sends_the_key_and_hides_it();
    assert!(
        !machine.pawl.stores(KEY) && !(machine.in_bin("calls") + &*machine.in_bin("variables")).contains(KEY)
    );

    fs::write(machine.bin.join("broken"), "").unwrap();
    machine
        .pawl
        .run(&["run", "go"])
        .exits(2)
        .says("can't read the key of `openai-compatible`")
        .says("no bus");
    fs::remove_file(machine.bin.join("broken")).unwrap();
    machine.init(KEY, &["--key-store", "file"]).exits(0);
    assert_eq!(machine.in_bin("secret"), "");
}

#[test]
fn nothing_is_written_after_a_failed_trial_or_bad_input() {
    let machine = Machine::new(FakeModel::serve([refuses(401, &format!("{KEY} is wrong"))]));
    let refused = machine.init(KEY, &[]).exits(1).says("Check the key that you gave").says("--force");
    assert!(!refused.stderr.contains(KEY));
    machine.init(" \n", &["--force"]).exits(2).says("the key is empty");
    machine.init("two words", &["--force"]).exits(2).says("holds a space");
    machine.init(&"k".repeat(20_000), &[]).exits(2).says("too long");
    machine.init(KEY, &["--key-store", "keyring"]).exits(2).says("`secret-tool`");
    for (arguments, words) in [
        (&["init"][..], "no terminal"),
        (&["init", "--model", "antropic/x"], "did you mean `anthropic`?"),
        (&["init", "--model", "../x"], "no such provider"),
        (&["init", "--model", "openai-compatible"], "name the model too"),
        (&["init", "--model", "openai-compatible/m", "--base-url", "nowhere", "--force"], "--base-url: "),
    ] {
        machine.pawl.run(arguments).exits(2).says(words);
    }
    let machine = machine.with_keyring();
    fs::write(machine.bin.join("broken"), "").unwrap();
    machine
        .init(KEY, &["--force", "--key-store", "keyring"])
        .exits(1)
        .says("no bus")
        .says("--key-store file");
    assert_eq!(fs::read_dir(&machine.pawl.home).unwrap().count(), 0);

    machine.init(KEY, &["--force"]).exits(0).says("It failed");
    machine.pawl.run(&["run", "go"]).exits(1).says("pawl's key file (`pawl init` replaces it)");
}

#[test]
fn comments_and_other_settings_stay_and_an_old_key_stays_with_its_provider() {
    let machine = Machine::new(FakeModel::serve([says("ok")]));
    let check = |before: &str, after: expect_test::Expect| {
        machine.pawl.settings(before);
        machine.init(KEY, &[]).exits(0);
        after.assert_eq(&machine.config());
    };
    check(
        "# Mine\n[model]\nid = 'groq/old' # cheap\n# At work\nbase_url = 'https://old.test'\napi_key = 'old-key' # till May\n\
         context_tokens = 9000\nretries = 2\n\n[limits] # small\nturns = 5\n",
        expect![[r##"
            # Mine
            [model]
            id = "openai-compatible/m" # cheap
            retries = 2

            [limits] # small
            turns = 5

            [providers.groq]
            # At work
            base_url = 'https://old.test'
            api_key = 'old-key' # till May

            [providers.openai-compatible]
            base_url = "URL"
            key_store = "file"

            [models."groq/old"]
            context_tokens = 9000
        "##]],
    );
    check(
        "# Above\nmodel = { id = 'openai-compatible/old', api_key = 'old-key', retries = 2 } # beside\nlimits.turns = 5\n",
        expect![[r#"
            limits.turns = 5

            # Above
            [model] # beside
            id = "openai-compatible/m"
            retries = 2

            [providers.openai-compatible]
            base_url = "URL"
            key_store = "file"
        "#]],
    );
    check(
        "# Dotted\nmodel.id = 'openai-compatible/old'\n# Key\nmodel.api_key = 'a'\n[providers.OpenAI-Compatible]\napi_key = 'b' # spare\n",
        expect![[r##"
            # Dotted
            model.id = "openai-compatible/m"
            [providers.OpenAI-Compatible]
            base_url = "URL"
            # Key
            key_store = "file" # spare
        "##]],
    );
    check(
        "# Nothing yet",
        expect![[r##"
        # Nothing yet

        [model]
        id = "openai-compatible/m"

        [providers.openai-compatible]
        base_url = "URL"
        key_store = "file"
    "##]],
    );

    machine.pawl.settings("[model\n");
    machine.init(KEY, &["--force"]).exits(2).says("config.toml:1");
    assert_eq!(machine.config(), "[model\n");
}

#[test]
fn a_variable_that_wins_over_the_choice_is_named() {
    let machine = Machine::new(FakeModel::serve([says("ok")])).with_variable("PAWL_MODEL", "groq/other");
    machine.init(KEY, &[]).exits(0).says("`model.id` from PAWL_MODEL wins over your choice");
}

#[test]
fn yes_takes_a_key_that_is_set_and_leaves_it_in_its_variable() {
    let machine = Machine::searchable(FakeModel::serve([says("ok")]), &[]);
    machine.pawl.run(&["init", "--yes"]).exits(2).says("found no model that is ready");

    let machine = machine.with_variable("ANTHROPIC_API_KEY", KEY).with_variable("VLLM_API_KEY", KEY);
    machine.pawl.run(&["init", "--yes"]).exits(0).says("ANTHROPIC_API_KEY is set");

    assert!(machine.config().contains("id = \"anthropic/claude-") && !machine.pawl.stores(KEY));
    assert_eq!(machine.model.last_request().headers["x-api-key"], KEY);
    assert!(!format!("{:?}", machine.servers.hits()).contains(KEY));
}

#[test]
fn the_guide_lists_servers_and_asks_for_a_key_unseen() {
    let model = FakeModel::serve([refuses(401, "no"), says("ok")]);
    let machine = Machine::searchable(model, &["ollama", "vllm"]).with_keyring();
    let mut screen = machine.pawl.on_terminal(&["init"]);
    let mut seen = screen.shows("PROVIDER/NAME [1]:");
    assert!(seen.contains("1  ollama/qwen3") && seen.contains("2  vllm/coder"), "{seen}");
    for (keys, words) in [
        ("99\n", "no number 99"),
        ("anthropic\n", "Name of the model at anthropic [claude-"),
        ("\n", "API key (not shown):"),
        ("sk-mistyped\n", "[Q]uit?"),
        ("k\n", "API key (not shown):"),
        (&format!("sk-oops\x15{KEY}x\x7f\n"), "system keyring"),
        ("yes\n", "Next: pawl run"),
    ] {
        screen.types(keys);
        seen += &screen.shows(words);
    }
    assert_eq!((screen.exit_code(), machine.in_bin("secret")), (0, KEY.into()));
    assert!(!seen.contains("sk-") && seen.contains("[y/N] yes"), "{seen}");
}

#[test]
fn the_guide_writes_a_failing_model_only_when_told_to() {
    let machine = Machine::searchable(FakeModel::serve([refuses(401, "no")]), &[]);
    let before = machine.config();
    for (answer, code) in [(None, 130), (Some("\n"), 1), (Some("w\n"), 0)] {
        assert_eq!(machine.config(), before);
        let mut screen = machine.pawl.on_terminal(&["init", "--model", "anthropic/m"]);
        screen.shows("API key");
        screen.types(if answer.is_some() { "sk-wrong\n" } else { "sk-\x03" });
        if let Some(answer) = answer {
            screen.shows("[Q]uit?");
            screen.types(answer);
        }
        assert_eq!(screen.exit_code(), code);
    }
    assert!(machine.config().contains("anthropic/m") && machine.pawl.stores("sk-wrong"));
}
