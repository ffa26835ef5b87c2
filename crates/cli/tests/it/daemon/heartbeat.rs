use super::*;

const BEAT: &str = "[heartbeat]\nevery = '1h'\ndeliver = 'session:main'\n";

/// Says what became of its delivery, or `None` if no run was needed.
fn beat(served: &Served) -> Option<String> {
    let fired = served.post("/api/schedules/heartbeat/firings", json!({}));
    if fired.status != 202 {
        fired.refuses(409, "nothing new");
        return None;
    }
    let fate = || served.history("heartbeat")[0]["deliveries"][0]["fate"].clone();
    until("it is dealt with", || !fate().is_null());
    Some(text(&fate()))
}

#[test]
fn an_empty_list_calls_no_model() {
    let model = echo();
    let served = Served::of(&model, BEAT);
    assert_eq!(beat(&served), None);
    let utf16 = Vec::from_iter("\u{feff}# List\r\n".encode_utf16().flat_map(u16::to_le_bytes));
    for empty in
        [&b""[..], b"\xef\xbb\xbf \r\n", b"# Heartbeat\n\n<!-- add\nitems -->\n- [ ]\n-\n---\n", &utf16]
    {
        served.pawl.put("HEARTBEAT.md", empty);
        assert_eq!(beat(&served), None);
    }
    fs::remove_file(served.pawl.work.join("HEARTBEAT.md")).unwrap();
    std::os::unix::fs::symlink(served.pawl.home.join("config.toml"), served.pawl.work.join("HEARTBEAT.md"))
        .unwrap();
    assert_eq!(beat(&served), None);
    assert!(model.requests().is_empty());
}

#[test]
fn it_is_silent_while_all_is_well_and_says_each_thing_once() {
    let model = FakeModel::serve(
        [
            "HEARTBEAT_OK",
            "The disk is full.",
            "All fine. **HEARTBEAT_OK**",
            "the disk is full!",
            "The disk is gone.",
        ]
        .map(says),
    );
    let mut served =
        Served::new(TestPawl::with_settings(&model, BEAT).with_file("heartbeat.md", "- Look at the disk"));
    let mut fates = Vec::new();
    for _ in 0..5 {
        fates.extend(beat(&served));
        served.restart();
    }
    assert_eq!(fates, ["silent", "delivered", "silent", "silent", "delivered"]);
    assert_eq!(served.notices("main"), ["The disk is full.", "The disk is gone."]);
    let last = model.last_request();
    assert_eq!(last.json["messages"].as_array().unwrap().len(), 2);
    assert!(
        latest(&last).contains("- Look at the disk")
            && latest(&last).matches("not to be repeated: The disk is full.").count() == 1
    );
}

#[test]
fn its_check_decides_whether_a_model_is_called() {
    let model = FakeModel::serve([says("HEARTBEAT_OK")]);
    let pawl = TestPawl::with_settings(&model, &format!("{BEAT}check = 'grep ERROR app.log'"));
    let served = Served::new(pawl.with_file("HEARTBEAT.md", "Tell me of errors"));
    let mut ran = Vec::new();
    for log in ["fine", "ERROR one", "ERROR one\nfine", "ERROR one\nERROR two"] {
        served.pawl.put("app.log", log);
        ran.push(beat(&served).is_some());
    }
    assert_eq!((ran, model.requests().len()), (vec![false, true, false, true], 2));
    assert!(latest(&model.last_request()).contains("<check>\nERROR one\nERROR two\n</check>"));
}

#[test]
fn it_beats_by_itself_within_its_hours() {
    let model = FakeModel::serve([says("HEARTBEAT_OK")]);
    let hours = |from: i64| {
        let hour = |ahead| (jiff::Timestamp::now().as_second() / 3600 + ahead) % 24;
        format!("{}:00-{}:00", hour(from), hour(from + 3))
    };
    let settings = format!("[heartbeat]\nevery = '1s'\ntz = 'UTC'\nactive_hours = '{}'", hours(5));
    let served = Served::new(TestPawl::with_settings(&model, &settings).with_file("HEARTBEAT.md", "Look"));
    until("it rests", || column(&served.history("heartbeat"), "outcome").starts_with("quiet quiet"));
    assert!(model.requests().is_empty());
    served.put("/api/config", json!({ "heartbeat.active_hours": hours(-1) })).is(200);
    model.wait_for_requests(2);
}

#[test]
fn a_fault_that_comes_back_is_told_again() {
    let model = FakeModel::serve([says("It is down.")]);
    let pawl = TestPawl::with_settings(&model, &format!("{BEAT}check = 'cat state'"));
    let served = Served::new(pawl.with_file("HEARTBEAT.md", "Tell me of outages"));
    for state in ["DOWN", "", "DOWN", "DOWN"] {
        served.pawl.put("state", state);
        beat(&served);
    }
    assert_eq!(served.notices("main"), ["It is down."; 2]);
}
