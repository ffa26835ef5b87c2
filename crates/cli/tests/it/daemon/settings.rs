use super::*;

fn changes(served: &Served) -> Vec<String> {
    let entries =
        served.get("/api/audit").items().into_iter().filter(|entry| entry["rule"] == "settings").skip(1);
    entries
        .map(|entry| {
            format!("{} by {}: {}", text(&entry["decision"]), text(&entry["device"]), text(&entry["subject"]))
        })
        .collect()
}

#[test]
fn an_edit_counts_at_once_and_a_bad_one_not_at_all() {
    let model = echo();
    let mut served = Served::of(&model, "");
    let good = fs::read_to_string(served.pawl.home.join("config.toml")).unwrap()
        + "[agents.default]\ninstructions = 'Speak French'\n";
    served.pawl.settings(&good);
    served.chat("a", "go");
    assert!(model.last_request().text().contains("Speak French"));

    let worse = good.replace("French", "German");
    for bad in [
        "[limits]\nturns = 'many'",
        "[security]\ndeny = ['shel']",
        "[schedules.x]\nat = 'often'\nprompt = 'p'",
        "[limits",
    ] {
        served.pawl.settings(&format!("{worse}{bad}"));
        served.chat("a", "go");
        assert!(!model.last_request().text().contains("German"), "{bad}");
    }

    let journaled = changes(&served);
    assert_eq!(journaled[0], "changed by daemon: agents.default.instructions = \"Speak French\"");
    assert!(
        journaled.len() == 5 && journaled[1..].iter().all(|change| change.starts_with("refused")),
        "{journaled:?}"
    );
    assert!(served.log().contains("the last good ones stay"));
    served.kill();
    served.pawl.settings(&worse);
    served.restart();
    assert!(changes(&served)[5].contains("Speak German"));
}

#[test]
fn writing_keeps_comments_variables_and_secrets() {
    let model = echo();
    let written = "api_key = '${MY_KEY}' # from the vault\n\n# Careful!\n[limits]\nturns = 9 # enough\ntokens = '${TOKENS}'\n\n[sandbox]\nread = ['${HOME}/notes']\n";
    let pawl = TestPawl::with_settings(&model, written)
        .with_variable("MY_KEY", "made-up-0123456789")
        .with_variable("TOKENS", "50000");
    let served = Served::new(pawl);
    let file = || fs::read_to_string(served.pawl.home.join("config.toml")).unwrap();
    let (before, mut shown) = (file(), served.get("/api/config").is(200).json);
    assert!(
        !shown.to_string().contains("made-up")
            && text(&shown["sources"]["limits.turns"]).ends_with("config.toml:8")
    );
    assert_eq!(
        (&served.put("/api/config", shown.clone()).is(200).json["changes"], file()),
        (&json!([]), before.clone())
    );

    shown["settings"]["limits.turns"] = json!(12);
    shown["settings"]["sandbox.read"].as_array_mut().unwrap().push(json!("/opt"));
    shown["settings"]["agents"] = json!({ "new.one": { "instructions": "Use ${TOKENS}" } });
    served.put("/api/config", shown).is(200);

    let after = before.replace("= 9", "= 12").replace("notes']", "notes', \"/opt\"]")
        + "\n[agents.\"new.one\"]\ninstructions = \"Use ${TOKENS}\"\n";
    assert_eq!(file(), after);
    served.post("/api/chat", json!({ "message": "go", "agent": "new.one" })).is(200);
    assert!(model.last_request().text().contains("Use 50000"));
    for (change, why) in [
        (json!({ "limits.turns": 1, "limits.turnz": 1 }), "did you mean `turns`"),
        (json!({ "limits": { "turns": 1, "tokens": "lots" } }), "whole number"),
        (json!({ "model.api_key": "${UNSET}" }), "UNSET"),
        (json!({ "model.api_key": "x********" }), "without a mask"),
        (json!({ "model.id": "nowhere/m" }), "nowhere"),
        (json!({ "hooks.1.command": "x" }), "in the file itself"),
    ] {
        served.put("/api/config", change).refuses(400, why);
        assert_eq!(file(), after);
    }
    served
        .put("/api/config", json!({ "model.api_key": "made-up-9876543210", "agents": { "new.one": null } }))
        .is(200);
    assert_eq!(
        changes(&served).last().unwrap(),
        "changed by api: agents.\"new.one\".instructions = null, model.api_key = \"********\""
    );
    served.chat("s", "go");
    assert_eq!(model.last_request().headers["authorization"], "Bearer made-up-9876543210");
}

#[test]
fn trusting_the_workspace_lets_its_settings_in() {
    let model = logging();
    let served = Served::new(
        TestPawl::with_settings(&model, STRICT).with_file("pawl.toml", "[security]\nallow = ['shell']"),
    );
    assert_eq!(served.chat("before", "go")["status"], "waiting");
    served.pawl.run(&["trust", "--yes"]).exits(0);
    until("they are in", || served.get("/api/config").json["settings"]["security.allow"] == json!(["shell"]));
    assert_eq!(served.chat("after", "go")["status"], "completed");
}

#[test]
fn wrong_settings_keep_it_from_starting() {
    for (settings, why) in [
        (
            "[schedules.x]\nat = '0 9 * *'\nprompt = 'p'",
            "config.toml:2: [schedules.x]: \"0 9 * *\" is no schedule",
        ),
        ("[schedules.x]\nat = 'in 2h'\nprompt = 'p'", "would move with each start"),
        ("[schedules.x]\nat = '@daily'", "needs a `prompt`"),
        ("[schedules.x]\nat = '@daily'\nprompt = 'p'\ndeliver = 'main'", "session:main"),
        ("[heartbeat]\nevery = '30m'\nactive_hours = 'days'", "08:00-22:00"),
        ("[webhooks.x]\nprompt = 'p'", "needs a `secret`"),
        ("[gateway]\nbind = '127.0.0.1:port'", "must end in a port"),
    ] {
        let pawl = TestPawl::bare();
        pawl.settings(settings);
        pawl.run(&["serve"]).exits(2).says(why);
    }
}

#[test]
fn the_daemon_and_the_command_line_share_a_file_of_variables() {
    let model = echo();
    let pawl = TestPawl::with_settings(&model, "api_key = '${MY_KEY}'");
    let file = pawl.home.join("env");
    fs::write(&file, "\u{feff}# keys\r\nMY_KEY=old\r\nexport MY_KEY = \"made-up-first\" # the new one\r\n")
        .unwrap();
    pawl.run(&["run", "go"]).exits(0);
    assert_eq!(model.last_request().headers["authorization"], "Bearer made-up-first");
    let served = Served::new(pawl);
    fs::write(&file, "MY_KEY=made-up-second").unwrap();
    served.chat("s", "go");
    assert_eq!(model.last_request().headers["authorization"], "Bearer made-up-second");
    fs::write(&file, "made-up-bare").unwrap();
    assert!(
        !served
            .pawl
            .run(&["run", "go"])
            .exits(2)
            .says("line 1 must be NAME=VALUE")
            .stderr
            .contains("made-up")
    );
}

#[test]
fn a_broken_file_can_be_mended_from_afar() {
    let served = Served::new(TestPawl::bare());
    served.pawl.settings("[gateway]\nmax_runs = 0\n");
    served
        .put("/api/config", json!({ "gateway.max_runs": 4, "gateway.bind": "nonsense:x" }))
        .refuses(400, "must end in a port");
    served
        .put("/api/config", json!({ "gateway.max_runs": 4, "heartbeat.deliver": ["htps://h.example/hush"] }))
        .refuses(400, "not shown");
    served.put("/api/config", json!({ "gateway.max_runs": 4 })).is(200);
    assert!(!served.pawl.stores("hush"));
}
