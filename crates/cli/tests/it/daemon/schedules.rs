use super::*;

fn next(at: &str, zone: &str, from: &str, count: &str) -> String {
    let times = TestPawl::bare()
        .run(&["cron", "next", at, "--tz", zone, "--from", from, "--count", count, "--output", "json"]);
    Vec::from_iter(times.exits(0).json().as_array().unwrap().iter().map(|time| text(time)[5..16].to_owned()))
        .join(" ")
}

#[test]
fn times_are_those_of_standard_cron_and_survive_changes_of_the_clocks() {
    for (at, zone, from, times) in [
        ("0 9 * * 0", "UTC", "2026-10-22T12:00:00Z", "10-25T09:00 11-01T09:00"),
        ("0 9 * * 7", "UTC", "2026-10-22T12:00:00Z", "10-25T09:00"),
        ("0 9 * * mon-TUE", "utc", "2026-10-22T12:00:00.5Z", "10-26T09:00 10-27T09:00"),
        ("0 0 1 * 5", "UTC", "2026-10-24T00:00:00Z", "10-30T00:00 11-01T00:00"),
        ("@monthly", "Asia/Kolkata", "2026-10-22 12:00", "10-31T18:30"),
        ("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", "03-28T01:00 03-29T00:30"),
        ("30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z", "10-25T00:30 10-26T01:30"),
        ("0,30 2 * * *", "Europe/Berlin", "2026-10-25T00:31:00Z", "10-26T01:00"),
        ("0 * * * *", "Europe/Berlin", "2026-10-24T23:30:00Z", "10-25T00:00 10-25T01:00 10-25T02:00"),
        ("Every 90 minutes", "UTC", "2026-10-22T12:00:00Z", "10-22T13:30 10-22T15:00"),
        ("2027-03-28 02:30", "Europe/Berlin", "2027-01-01T00:00:00Z", "03-28T01:00"),
    ] {
        assert_eq!(next(at, zone, from, &times.split(' ').count().to_string()), times, "{at}");
    }
}

#[test]
fn a_daily_time_comes_once_on_every_day_in_any_zone() {
    let mut rng = fastrand::Rng::with_seed(10);
    for zone in
        ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Africa/Casablanca"]
    {
        for hour in 0..4 {
            let at = format!("{} {hour} * * *", rng.u8(..60));
            let out = TestPawl::bare()
                .run(&["cron", "next", &at, "--tz", zone, "--from", "2026-12-31 12:00", "--count", "365"])
                .exits(0);
            let days = std::collections::BTreeSet::from_iter(
                out.stdout.lines().map(|line| line.split(' ').nth(3).unwrap()),
            );
            assert_eq!((days.len(), days.last().copied()), (365, Some("2027-12-31")), "{at} in {zone}");
        }
    }
}

#[test]
fn a_wrong_schedule_is_refused_with_its_mend() {
    let pawl = TestPawl::bare();
    let add = |name, at, more: &[&str]| {
        pawl.run(&[&["cron", "add", name, "--at", at, "--prompt", "p"], more].concat())
    };
    add("a", "61 * * * *", &[]).exits(2).says("five cron fields");
    add("a", "* * * * * *", &[]).exits(2).says("five cron fields");
    add("a", "0 0 30 2 *", &[]).exits(2).says("never comes");
    add("a", "every 0s", &[]).exits(2).says("from 1s");
    add("a", "2020-01-01T00:00:00Z", &[]).exits(2).says("has passed");
    add("a", "@daily", &["--tz", "new york"]).exits(2).says("America/New_York");
    add("a", "@daily", &["--agent", "nobody"]).exits(2).says("nobody");
    add("a", "@daily", &["--allow", "shel(x)"]).exits(2).says("did you mean `shell`");
    add("a", "@daily", &["--deliver", "ftp://x"]).exits(2).says("session:ID");
    add("a b", "@daily", &[]).exits(2).says("no name");
    add("a", "@daily", &[]).exits(0).says("only while `pawl serve` runs");
    add("a", "@hourly", &[]).exits(2).says("already");
    pawl.run(&["cron", "remove", "aa"]).exits(2).says("did you mean `a`");
    pawl.run(&["cron", "remove", "a"]).exits(0);
    assert_eq!(pawl.run(&["cron", "list", "--output", "json"]).json(), json!([]));
}

#[test]
fn no_time_fires_twice_however_often_the_daemon_is_killed() {
    let model = echo();
    let mut served =
        Served::of(&model, "[schedules.tick]\nat = 'every 1s'\nprompt = 'tock'\ndeliver = 'session:main'");
    let mut rng = fastrand::Rng::with_seed(10);
    while served.notices("main").len() < 4 {
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(200..900)));
        served.restart();
    }
    served.put("/api/config", json!({ "schedules.tick.at": "2099-01-01" })).is(200);

    let started = |served: &Served| {
        Vec::from_iter(served.history("tick").into_iter().filter(|firing| firing["outcome"] == "started"))
    };
    until("all is delivered", || {
        started(&served).iter().all(|firing| firing["deliveries"][0]["fate"] == "delivered")
    });
    let dues =
        std::collections::BTreeSet::from_iter(started(&served).iter().map(|firing| text(&firing["due"])));
    assert_eq!(served.notices("main"), vec!["tock"; dues.len()]);
    assert_eq!(started(&served).len(), dues.len());
    assert!(model.requests().iter().all(|request| request.text().matches("tock").count() == 1));
    served.chat("main", "what was that?");
    assert!(model.last_request().text().contains("The user was told this by schedule tick:\\ntock"));
    served.pawl.run(&["verify"]).exits(0);
}

#[test]
fn missed_times_run_once_or_are_skipped() {
    let model = echo();
    let pawl = TestPawl::new(&model);
    for missed in ["once", "skip"] {
        pawl.run(&["cron", "add", missed, "--at", "0 0 29 2 *", "--prompt", missed, "--missed", missed])
            .exits(0);
    }
    pawl.sql("UPDATE events SET json = json_set(json, '$.time', '2010-01-01T00:00:00Z') WHERE stream = '$schedules'");

    let mut served = Served::new(pawl);

    until("both are dealt with", || {
        served.history("skip").len() == 1
            && served.history("once").iter().any(|firing| firing["status"] == "completed")
    });
    served.restart();
    served.chat("s", "after");
    assert_eq!(
        [column(&served.history("once"), "outcome"), column(&served.history("skip"), "outcome")],
        ["started", "missed"]
    );
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_schedule_does_not_overlap_itself_and_its_grants_are_its_own() {
    let model = logging();
    let served = Served::of(&model, STRICT);
    served.put("/api/schedules/asks", json!({ "at": "every 1s", "prompt": "go" })).is(200);
    until("it overlaps", || {
        served.history("asks").iter().filter(|firing| firing["outcome"] == "overlapped").count() >= 2
    });
    assert_eq!((model.requests().len(), served.get("/api/approvals").items().len()), (1, 1));
    served.post("/api/schedules/asks/firings", json!({})).refuses(409, "has not ended");
    served.ask("DELETE", "/api/schedules/asks", "").is(200);

    served.pawl.run(&["cron", "add", "may", "--at", "in 1s", "--prompt", "go", "--allow", "shell"]).exits(0);
    until("it runs", || served.history("may").iter().any(|firing| firing["status"] == "completed"));
    assert_eq!(served.get("/api/schedules").items()[0]["next"], Value::Null);
    let session = text(&served.history("may")[0]["session"]);
    served.pawl.run(&["sessions", "fork", &session, "--at", "5", "--as", "copy"]).exits(0);
    served.pawl.waits(&["resume", "copy"]);
    assert_eq!(served.pawl.read("log"), "ran\n");
}

#[test]
fn cron_run_works_with_and_without_a_daemon() {
    let model = echo();
    let pawl =
        TestPawl::new(&model).with_file(".pawl/workflows/w.toml", "[steps.a]\nvalue = 'got {{ input }}'");
    pawl.run(&[
        "cron",
        "add",
        "w",
        "--at",
        "@yearly",
        "--workflow",
        "w",
        "--prompt",
        "this",
        "--deliver",
        "session:main",
    ])
    .exits(0);
    assert_eq!(pawl.run(&["cron", "run", "w"]).exits(0).stdout, "got this\n");
    let served = Served::new(pawl);
    assert_eq!(served.pawl.run(&["cron", "run", "w"]).exits(0).stdout, "got this\n");
    until("both arrive", || served.notices("main").len() == 2);
    assert_eq!(
        served.pawl.run(&["cron", "history", "w"]).stdout.matches("session:main: delivered").count(),
        2
    );
}

#[test]
fn an_agent_adds_a_schedule_after_a_yes_and_its_taint_goes_along() {
    let model = FakeModel::script(|request| match latest(request).lines().last().unwrap() {
        "remind me" => calls("c1", "cron_add", json!({ "name": "tea", "at": "in 1s", "prompt": "tea time" })),
        "grant" => calls(
            "c1",
            "cron_add",
            json!({ "name": "big", "at": "@daily", "prompt": "p", "allow": ["unsandboxed"] }),
        ),
        "elsewhere" => calls(
            "c1",
            "cron_add",
            json!({ "name": "x", "at": "@daily", "prompt": "p", "deliver": ["session:s"] }),
        ),
        other => says(other),
    });
    let served = Served::of(&model, "");
    let [ann, bob] = ["ann", "bob"].map(|name| served.client(name, "operator"));

    let waiting = ann.chat("s", "remind me")["waiting"].clone();
    assert_eq!(
        waiting["prompt"],
        "`cron_add` adds a schedule (t3):\ntea: in 1s\nresults go to: session:s\nThe task:\ntea time"
    );
    ann.post(&format!("/api/approvals/{}", text(&waiting["id"])), json!({ "decision": "approve" })).is(200);

    until("it is delivered", || served.notices("s") == ["tea time"]);
    let session = text(&ann.get("/api/schedules/tea/firings").items()[0]["session"]);
    let input = &ann.get(&format!("/api/sessions/{session}/events?types=input_received")).items()[0];
    assert_eq!([&input["principal"], &input["relayed"]["taint"]], ["ann", "messages from ann"]);
    assert!(
        bob.get("/api/schedules").items().is_empty()
            && text(&bob.chat("t", "elsewhere")["text"]).contains("no conversation `s`")
    );
    bob.ask("DELETE", "/api/schedules/tea", "").is(404);
    assert!(
        served
            .pawl
            .waits(&["run", "--approve", "t3", "grant"])
            .1
            .contains("(t4):\nbig: @daily\nwithout asking: unsandboxed")
    );

    served.pawl.run(&["keys", "revoke", "ann"]).exits(0);
    served.post("/api/schedules/tea/firings", json!({})).refuses(409, "no key any more");
}

#[test]
fn adding_says_by_whose_clock_a_schedule_is_due() {
    let add = ["cron", "add", "tea", "--at", "2099-01-31 09:00", "--tz", "Europe/Berlin", "--prompt", "go"];
    assert_eq!(
        TestPawl::bare().with_variable("TZ", "UTC").run(&add).exits(0).stdout,
        "added tea; it is next due 2099-01-31 08:00:00 by this machine's clock\n"
    );
}

#[test]
fn cron_add_can_be_explained_without_a_session() {
    let call = r#"{"name": "tea", "at": "@daily", "prompt": "go"}"#;
    let explained = TestPawl::bare().run(&["policy", "explain", "cron_add", call]).exits(0).stdout;
    assert!(explained.starts_with("asks (t3)"), "{explained}");
}

#[test]
fn the_tools_list_and_remove() {
    let pawl = TestPawl::bare();
    pawl.run(&["cron", "add", "tea", "--at", "2099-01-01 09:00", "--tz", "UTC", "--prompt", "brew"]).exits(0);
    assert_eq!(
        pawl.run(&["tools", "call", "cron_list", "{}"]).exits(0).stdout,
        "tea (2099-01-01T09:00:00Z; next Thu 2099-01-01 09:00): brew\n"
    );
    pawl.run(&["tools", "call", "cron_remove", r#"{"name": "tea"}"#, "--approve", "t3"]).exits(0);
    assert_eq!(pawl.run(&["tools", "call", "cron_list"]).stdout, "There is no schedule.\n");
}

#[test]
fn a_name_that_an_operator_has_taken_gives_it_nothing_of_the_owners() {
    let model = FakeModel::script(|request| match latest(request).ends_with("add") {
        true => calls("c1", "cron_add", json!({ "name": "pay", "at": "@yearly", "prompt": "p" })),
        false => says("private"),
    });
    let served = Served::of(&model, "[security]\napprove = 't3'");
    let ann = served.client("ann", "operator");
    ann.chat("main", "mine");
    served
        .put("/api/schedules/pay", json!({ "at": "in 1s", "prompt": "p", "deliver": ["session:main"] }))
        .is(200);
    until("it is refused", || {
        json!(served.history("pay")).to_string().contains("session main belongs to ann")
    });
    served.ask("DELETE", "/api/schedules/pay", "").is(200);
    ann.chat("main", "add");
    assert!(served.notices("main").is_empty() && ann.get("/api/schedules/pay/firings").items().is_empty());
}

#[test]
fn a_time_of_the_settings_that_has_passed_runs_and_a_missing_workflow_is_reported() {
    let settings = "[schedules.late]\nat = '2020-01-01 09:00'\nworkflow = 'gone'\ndeliver = 'session:main'";
    let served = Served::of(&echo(), settings);
    until("it is reported", || !served.notices("main").is_empty());
    assert!(served.notices("main")[0].starts_with("The run failed: there is no file or workflow `gone`"));
    assert_eq!(served.get("/api/schedules").items().len(), 1);
}
