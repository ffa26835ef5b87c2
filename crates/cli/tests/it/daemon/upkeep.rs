use super::*;

#[test]
fn old_sessions_go_whole_and_unfinished_ones_stay() {
    let model = FakeModel::script(
        |request| if latest(request).ends_with("ask") { shell("true") } else { says("ok") },
    );
    let pawl = TestPawl::with_settings(&model, &format!("{STRICT}[retention]\ndays = 30\nsessions = 3"));
    pawl.waits(&["run", "--session", "waits", "ask"]);
    for name in ["surplus", "stale", "kept", "latest"] {
        pawl.run(&["run", "--session", name, &format!("words of {name}")]).exits(0);
    }
    pawl.run(&["sessions", "search", "words"]).exits(0);
    pawl.sql("UPDATE sessions SET updated = 0 WHERE id IN ('stale', 'waits')");

    let served = Served::new(pawl);

    until("they are removed", || served.log().contains("removed 2 old sessions"));
    assert_eq!(column(&served.get("/api/sessions").items(), "id"), "latest kept waits");
    assert!(!served.pawl.stores("words of stale") && !served.pawl.stores("words of surplus"));
    assert_eq!(
        served.get("/api/costs").items().iter().map(|day| day["requests"].as_u64().unwrap()).sum::<u64>(),
        5
    );
    served.pawl.run(&["verify"]).exits(0);
}

#[test]
fn a_unit_lets_commands_outlive_the_daemon_and_quotes_its_paths() {
    let mut pawl = TestPawl::bare();
    pawl.work = pawl.work.join("50% <$off>");
    fs::create_dir(&pawl.work).unwrap();

    pawl.run(&["service", "install", "--system", "systemd", "--bind", "0.0.0.0:1"])
        .exits(0)
        .says("systemctl --user enable --now pawl");

    let file = pawl.user_home().join(".config/systemd/user/pawl.service");
    let unit = fs::read_to_string(&file).unwrap();
    for line in [
        "KillMode=process\n",
        "pawl\" \"serve\" \"--bind\" \"0.0.0.0:1\"\n",
        "/50%% <$off>\n",
        &format!("\"PAWL_HOME={}\"", pawl.home.display()),
    ] {
        assert!(unit.contains(line), "{line} is not in {unit}");
    }
    pawl.put("list", pawl.run(&["service", "install", "--system", "launchd", "--print"]).exits(0).stdout);
    let read = "import plistlib; p = plistlib.load(open('list', 'rb')); print(p['AbandonProcessGroup'], p['WorkingDirectory'])";
    let parsed =
        std::process::Command::new("python3").args(["-c", read]).current_dir(&pawl.work).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&parsed.stdout).trim(), format!("True {}", pawl.work.display()));
    pawl.run(&["service", "uninstall", "--system", "systemd"]).exits(0);
    assert!(!file.exists());
}
