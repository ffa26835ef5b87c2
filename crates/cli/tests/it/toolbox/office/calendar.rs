//! The tools of `[calendar]`, with Radicale.

use std::{fs, process::Command};

use super::{
    servers::{PASSWORD, Servers, python},
    *,
};

/// As Outlook names and defines it.
const PACIFIC: &str = "BEGIN:VTIMEZONE\nTZID:Pacific Standard Time\nBEGIN:STANDARD\nDTSTART:16010101T020000\n\
TZOFFSETFROM:-0700\nTZOFFSETTO:-0800\nRRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11\nEND:STANDARD\nBEGIN:DAYLIGHT\n\
DTSTART:16010101T020000\nTZOFFSETFROM:-0800\nTZOFFSETTO:-0700\nRRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3\n\
END:DAYLIGHT\nEND:VTIMEZONE\n";

fn start() -> Option<(Servers, TestPawl)> {
    let (servers, pawl) = (Servers::start("calendar", "")?, TestPawl::bare());
    pawl.settings(&format!(
        "[calendar]\nurl = 'http://127.0.0.1:{}'\nuser = 'ann'\npassword = '{PASSWORD}'\n\
         address = 'ann@example.com'\ntimezone = 'Europe/Berlin'\ndefault = 'Home'\n",
        servers.ports["caldav"]
    ));
    Some((servers, pawl))
}

/// Stores an object in the calendar `home`, as another program would.
fn seed(servers: &Servers, name: &str, zone: &str, events: &[&str]) {
    let event = |lines| format!("BEGIN:VEVENT\nUID:{name}\nDTSTAMP:20260101T000000Z\n{lines}\nEND:VEVENT\n");
    let events: String = events.iter().map(event).collect();
    let text = format!("BEGIN:VCALENDAR\nVERSION:2.0\nPRODID:test\n{zone}{events}END:VCALENDAR\n");
    fs::write(servers.path(&format!("collection-root/ann/home/{name}.ics")), text.replace('\n', "\r\n"))
        .unwrap();
}

/// Unfolded; empty if there is none.
fn stored(servers: &Servers, id: &str) -> String {
    let text = fs::read_to_string(servers.path(&format!("collection-root/ann/{id}"))).unwrap_or_default();
    text.replace("\r\n", "\n").replace("\n ", "")
}

/// The first line of each event.
fn agenda(pawl: &TestPawl, arguments: Value) -> Vec<String> {
    let listing = told(pawl, "calendar_events", arguments);
    let lines = heads(&listing);
    lines[1..lines.len() - 1].iter().map(|line| line.to_string()).collect()
}

fn march(pawl: &TestPawl) -> Vec<String> {
    agenda(pawl, json!({ "from": "2027-03-01", "to": "2027-03-31" }))
}

#[test]
fn events_are_listed_on_the_users_clock_with_their_repetitions_and_exceptions() {
    let Some((servers, pawl)) = start() else { return };
    let series = [
        "SUMMARY:Sync\nDTSTART;TZID=Pacific Standard Time:20270301T090000\nDURATION:PT30M\n\
         RRULE:FREQ=WEEKLY;UNTIL=20270329T160000Z\nEXDATE;TZID=Pacific Standard Time:20270308T090000",
        "SUMMARY:Late sync\nRECURRENCE-ID;TZID=Pacific Standard Time:20270322T090000\n\
         DTSTART:20270323T223000Z\nDTEND:20270323T233000Z",
    ];
    seed(&servers, "sync", PACIFIC, &series);
    seed(
        &servers,
        "trip",
        "",
        &["SUMMARY:Trip\\, north\nDTSTART;VALUE=DATE:20270227\nDTEND;VALUE=DATE:20270302"],
    );
    seed(&servers, "over", "", &["SUMMARY:Over\nDTSTART;VALUE=DATE:20270228\nDTEND;VALUE=DATE:20270301"]);
    seed(&servers, "born", "", &["SUMMARY:Birthday\nDTSTART;VALUE=DATE:19800331\nRRULE:FREQ=YEARLY"]);
    seed(&servers, "off", "", &["SUMMARY:Off\nSTATUS:CANCELLED\nDTSTART:20270310T100000Z"]);
    seed(
        &servers,
        "run",
        "",
        &["SUMMARY:Run\nDTSTART:20270305T070000\nDTEND:20270305T080000\nRDATE:20270330T070000"],
    );

    assert_eq!(
        march(&pawl),
        [
            "Sat 2027-02-27 to Mon 2027-03-01, all day: Trip, north",
            "Mon 2027-03-01 18:00 to 18:30: Sync",
            "Fri 2027-03-05 07:00 to 08:00: Run",
            // America has changed its clocks, and Europe not yet.
            "Mon 2027-03-15 17:00 to 17:30: Sync",
            "Tue 2027-03-23 23:30 to Wed 2027-03-24 00:30: Late sync",
            "Mon 2027-03-29 18:00 to 18:30: Sync",
            "Tue 2027-03-30 07:00 to 08:00: Run",
            "Wed 2027-03-31, all day: Birthday",
        ]
    );
    assert_eq!(class(&pawl), "t2 read");
    let tokyo = json!({ "from": "2027-03-02", "to": "2027-03-02", "timezone": "Asia/Tokyo", "text": "SYNC" });
    assert_eq!(agenda(&pawl, tokyo), ["Tue 2027-03-02 02:00 to 02:30: Sync"]);
    assert!(agenda(&pawl, json!({ "from": "2027-03-01", "calendar": "büro" })).is_empty());
    seed(&servers, "pill", "", &["SUMMARY:Pill\nDTSTART:20270601T070000Z\nRRULE:FREQ=HOURLY;COUNT=3"]);
    holds(
        &told(&pawl, "calendar_events", json!({ "from": "2027-06-01" })),
        &["`home/pill.ics` may fall in this time"],
    );
    fails(&pawl, "calendar_events", json!({ "timezone": "Mars" }), "like Europe/Berlin");
    assert_eq!(taint_of(&pawl, "calendar_events", json!({})), "the user's calendar");
}

#[test]
fn a_dense_series_with_a_long_text_is_searched() {
    let Some((servers, pawl)) = start() else { return };
    let up_to = |end| Vec::from_iter((0..end).map(|number: u8| number.to_string())).join(",");
    let rule = format!("RRULE:FREQ=DAILY;BYHOUR={};BYMINUTE={}", up_to(24), up_to(60));
    let words = "É".repeat(20_000);
    seed(
        &servers,
        "long",
        "",
        &[&format!("SUMMARY:Long\nDTSTART:20270301T000000Z\nDESCRIPTION:{words}\n{rule}")],
    );

    let found = |text| agenda(&pawl, json!({ "from": "2027-03-01", "text": text }));

    assert_eq!(found("absent"), [""; 0]);
    assert_eq!(found("éé")[0], "Mon 2027-03-01 01:00 to 01:00: Long");
}

#[test]
fn rules_expand_as_they_do_in_dateutil() {
    let Some((servers, pawl)) = start() else { return };
    let rules = [
        ("20270131T090000", "FREQ=MONTHLY"),
        ("20240229T090000", "FREQ=YEARLY"),
        ("20270129T090000", "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"),
        ("20270112T090000", "FREQ=MONTHLY;INTERVAL=2;BYDAY=2TU,-1FR;COUNT=7"),
        ("20270105T090000", "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU;COUNT=9"),
        ("20270105T090000", "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;COUNT=9"),
        ("20261113T090000", "FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13"),
        ("20270517T090000", "FREQ=YEARLY;BYDAY=20MO"),
        ("20271125T090000", "FREQ=YEARLY;BYMONTH=11;BYDAY=4TH"),
        ("20270410T090000", "FREQ=YEARLY;BYYEARDAY=100,-1"),
        ("20270130T090000", "FREQ=MONTHLY;BYMONTHDAY=-2;UNTIL=20270629T090000"),
        ("20200101T090000", "FREQ=DAILY;INTERVAL=45;BYHOUR=9,17;BYMINUTE=0,30"),
    ];
    for (at, (start, rule)) in rules.iter().enumerate() {
        seed(
            &servers,
            &format!("r{at}"),
            "",
            &[&format!("SUMMARY:{at:02}\nDTSTART:{start}\nDURATION:PT1M\nRRULE:{rule}")],
        );
    }
    let script = "import json, sys\nfrom datetime import datetime as d, timedelta\nfrom dateutil.rrule import rrulestr\n\
        rules = [rrulestr(f'DTSTART:{start}\\nRRULE:{rule}') for start, rule in json.loads(sys.argv[1])]\n\
        times = sorted((t, at) for at, rule in enumerate(rules) for t in rule.between(d(2027, 1, 1), d(2029, 1, 1)))\n\
        for t, at in times: print(f'{t:%a %F %R} to {t + timedelta(minutes=1):%R}: {at:02}')";
    let ran = Command::new(python()).args(["-c", script, &json!(rules).to_string()]).output().unwrap();
    let expected = String::from_utf8(ran.stdout).unwrap();
    assert!(expected.lines().count() > 100, "{}", String::from_utf8_lossy(&ran.stderr));
    let listed = agenda(&pawl, json!({ "from": "2027-01-01", "to": "2028-12-31" }));
    assert_eq!(listed, Vec::from_iter(expected.lines()));
}

#[test]
fn an_event_is_created_once_and_its_text_stays_text() {
    let Some((servers, pawl)) = start() else { return };
    let event = json!({
        "title": "Tea; cake", "start": "2027-03-21T09:00", "repeat": "freq=weekly;until=20270328", "calendar": "Büro",
        "description": format!("{}\r\nATTENDEE:mailto:x@example.org", "ü".repeat(80)), "attendees": ["Bo: B <bo@example.com>"],
    });
    holds(
        &asked(&pawl, "calendar_create", event.clone()),
        &["Sun 2027-03-21 09:00 to 10:00", "Büro", "bo@example.com"],
    );

    let id = values(&told(&pawl, "calendar_create", event), "id").remove(0);

    assert_eq!(class(&pawl), "t3 once");
    holds(&after_a_crash(&pawl).exits(0).stdout, &[&id]);
    assert_eq!(servers.files("collection-root/ann/work").len(), 1);
    let text = stored(&servers, &id);
    holds(
        &text,
        &["DTSTART;TZID=Europe/Berlin:20270321T090000", "TZID:Europe/Berlin\n", "UNTIL=20270328T215959Z"],
    );
    holds(&text, &["ü\\nATTENDEE:mailto:x@", "ORGANIZER:mailto:ann@example.com", "CN=\"Bo: B\""]);
    assert_eq!(text.matches("\nATTENDEE").count(), 1);
    let holiday = json!({ "title": "Away", "start": "2027-03-02", "end": "2027-03-03" });
    let id = values(&told(&pawl, "calendar_create", holiday), "id").remove(0);
    holds(&stored(&servers, &id), &["DTSTART;VALUE=DATE:20270302", "DTEND;VALUE=DATE:20270304"]);
    assert_eq!(
        march(&pawl),
        [
            "Tue 2027-03-02 to Wed 2027-03-03, all day: Away",
            "Sun 2027-03-21 09:00 to 10:00: Tea; cake",
            "Sun 2027-03-28 09:00 to 10:00: Tea; cake",
        ]
    );
    for (key, value, words) in [
        ("repeat", "FREQ=DAILY\nATTENDEE:mailto:x@example.org", "wrong or not supported"),
        ("end", "2027-03-21T08:00", "must come after"),
        ("description", PASSWORD, "secret"),
        ("calendar", "Elsewhere", "no calendar `Elsewhere`"),
    ] {
        fails(
            &pawl,
            "calendar_create",
            json!({ "title": "x", "start": "2027-03-21T09:00", key: value }),
            words,
        );
    }
}

#[test]
fn one_occurrence_or_a_whole_series_is_changed_and_deleted() {
    let Some((servers, pawl)) = start() else { return };
    let series = "SUMMARY:Sync\nDTSTART;TZID=Pacific Standard Time:20270301T090000\nDURATION:PT30M\nX-KEPT:yes\n\
                  RRULE:FREQ=WEEKLY;COUNT=4\nORGANIZER:mailto:ann@example.com\n\
                  ATTENDEE;PARTSTAT=ACCEPTED:mailto:bo@example.com";
    seed(&servers, "a b@c", PACIFIC, &[series]);
    let listing = told(&pawl, "calendar_events", json!({ "from": "2027-03-01", "to": "2027-03-31" }));
    let (id, slots) = (values(&listing, "id").remove(0), values(&listing, "occurrence"));
    let moving = json!({ "id": id, "occurrence": slots[1], "start": "2027-03-09T12:00", "title": "Moved" });
    let question = asked(&pawl, "calendar_update", moving.clone());
    holds(
        &question,
        &["one occurrence", "03-08 18:00 to 18:30: Sync", "03-09 12:00 to 12:30: Moved", "bo@example.com"],
    );

    told(&pawl, "calendar_update", moving);
    assert_eq!(class(&pawl), "t3 once");
    after_a_crash(&pawl).exits(0);
    told(&pawl, "calendar_delete", json!({ "id": id, "occurrence": slots[2] }));
    assert_eq!(class(&pawl), "t3 once");
    after_a_crash(&pawl).exits(0);
    let guests = ["bo@example.com", "cy@example.com"];
    told(&pawl, "calendar_update", json!({ "id": id, "start": "2027-03-01T19:00", "attendees": guests }));

    assert_eq!(
        march(&pawl),
        [
            "Mon 2027-03-01 19:00 to 19:30: Sync",
            "Tue 2027-03-09 12:00 to 12:30: Moved",
            "Mon 2027-03-22 18:00 to 18:30: Sync"
        ]
    );
    holds(
        &stored(&servers, &id),
        &["X-KEPT:yes", "PARTSTAT=ACCEPTED:mailto:bo@", "mailto:cy@", "SEQUENCE:2"],
    );
    fails(&pawl, "calendar_update", json!({ "id": id, "start": "2027-03-22T10:00" }), "only its time of day");
    fails(&pawl, "calendar_delete", json!({ "id": id, "occurrence": slots[2] }), "no such occurrence");
    fails(&pawl, "calendar_delete", json!({ "id": "home/.." }), "no id");
    holds(&asked(&pawl, "calendar_delete", json!({ "id": id })), &["a whole series", "Sync"]);
    told(&pawl, "calendar_delete", json!({ "id": id }));
    after_a_crash(&pawl).exits(0);
    assert!(servers.files("collection-root/ann/home").is_empty());
}

#[test]
fn rules_see_who_attends_and_an_approval_does_not_outlast_a_change() {
    let Some((servers, pawl)) = start() else { return };
    add_settings(&pawl, "[security]\nallow = ['calendar_update(self)']");
    seed(
        &servers,
        "own",
        "",
        &["SUMMARY:Own\nLOCATION:Here\nDTSTART:20270322T080000Z\nDTEND:20270322T090000Z"],
    );
    let change =
        json!({ "id": "home/own.ics", "title": "", "location": "", "repeat": "FREQ=WEEKLY;COUNT=2" });
    pawl.run(&["tools", "call", "calendar_update", &change.to_string()]).exits(0);
    assert_eq!(march(&pawl), ["Mon 2027-03-22 09:00 to 10:00: Own", "Mon 2027-03-29 09:00 to 10:00: Own"]);
    assert!(!stored(&servers, "home/own.ics").contains("Here"));
    let inviting = json!({ "id": "home/own.ics", "attendees": ["x@example.org"] });
    holds(&asked(&pawl, "calendar_update", inviting), &["x@example.org"]);

    let (approval, _) =
        pawl.waits(&["tools", "call", "calendar_delete", r#"{"id": "home/own.ics"}"#, "--session", "t"]);
    seed(&servers, "own", "", &["SUMMARY:Now vital\nDTSTART:20270322T080000Z"]);
    pawl.run(&["approve", &approval]).exits(0);

    holds(&pawl.waits(&["resume", "t"]).1, &["Now vital"]);
    holds(&stored(&servers, "home/own.ics"), &["Now vital"]);
}

#[test]
fn rules_see_the_address_that_the_server_writes_to() {
    let Some((servers, pawl)) = start() else { return };
    add_settings(&pawl, "[security]\nallow = ['calendar_delete(*@example.com)']");
    let event = "SUMMARY:Talk\nDTSTART:20270322T080000Z\nORGANIZER;EMAIL=boss@example.com:MAILTO:x@outside.test\n\
                 ATTENDEE;EMAIL=bo@example.com:urn:uuid:1";
    seed(&servers, "talk", "", &[event]);
    let question = asked(&pawl, "calendar_delete", json!({ "id": "home/talk.ics" }));
    holds(&question, &["organizer: x@outside.test", "attendees: bo@example.com"]);
    assert!(!question.contains("boss"), "{question}");
}

#[test]
fn edited_occurrences_follow_their_series_where_they_had_its_values() {
    let Some((servers, pawl)) = start() else { return };
    let people = "ORGANIZER:mailto:ann@example.com\nATTENDEE:mailto:bo@example.com";
    let edited = |day: u8, hour: u8, more: &str| {
        format!(
            "RECURRENCE-ID:202703{day:02}T080000Z\nDTSTART:202703{day:02}T{hour:02}0000Z\n{people}\n{more}"
        )
    };
    let events = [
        edited(22, 8, "SUMMARY:Last\nLOCATION:Attic\nDURATION:PT30M"),
        format!(
            "SUMMARY:Sync\nLOCATION:Attic\nDTSTART:20270301T080000Z\nDURATION:PT30M\nRRULE:FREQ=WEEKLY\n{people}"
        ),
        edited(8, 8, "SUMMARY:Renamed\nLOCATION:Attic\nDURATION:PT30M"),
        edited(15, 13, "SUMMARY:Sync\nLOCATION:Garden\nDURATION:PT2H\nATTENDEE:mailto:di@example.com"),
    ];
    seed(&servers, "sync", "", &events.each_ref().map(String::as_str));
    let change = json!({
        "id": "home/sync.ics", "title": "Weekly", "start": "2027-03-01T10:00", "end": "2027-03-01T11:00",
        "location": "Cellar", "attendees": ["cy@example.com"], "repeat": "FREQ=WEEKLY;UNTIL=20270315",
    });
    holds(&asked(&pawl, "calendar_update", change.clone()), &["removes 1 edited occurrence"]);

    told(&pawl, "calendar_update", change);

    assert_eq!(
        march(&pawl),
        [
            "Mon 2027-03-01 10:00 to 11:00: Weekly",
            "Mon 2027-03-08 10:00 to 11:00: Renamed",
            "Mon 2027-03-15 14:00 to 16:00: Weekly",
        ]
    );
    let listing = told(&pawl, "calendar_events", json!({ "from": "2027-03-01", "to": "2027-03-31" }));
    assert_eq!(values(&listing, "location"), ["Cellar", "Cellar", "Garden"]);
    let invited = "cy@example.com (needs-action)";
    assert_eq!(values(&listing, "attendees"), [invited, invited, "di@example.com"]);
    assert_eq!(stored(&servers, "home/sync.ics").matches("SEQUENCE:1").count(), 3);
}

#[test]
fn a_time_may_name_its_zone_in_brackets() {
    let Some((_servers, pawl)) = start() else { return };
    let event = |start: &str| json!({ "title": "Call", "start": start, "end": "2027-03-08T09:30", "repeat": "FREQ=WEEKLY;COUNT=2" });
    told(&pawl, "calendar_create", event("2027-03-08T09:00[America/New_York]"));
    assert_eq!(march(&pawl), ["Mon 2027-03-08 15:00 to 15:30: Call", "Mon 2027-03-15 14:00 to 14:30: Call"]);
    for start in ["2027-03-08T09:00[Mars/Base]", "2027-03-08T09:00+01:00[America/New_York]"] {
        fails(&pawl, "calendar_create", event(start), "`start` is");
    }
}

#[test]
fn a_zone_that_is_defined_in_too_many_parts_is_not_read() {
    let Some((servers, pawl)) = start() else { return };
    let part = |year| {
        format!(
            "BEGIN:STANDARD\nDTSTART:{year}0101T000000\nTZOFFSETFROM:+0100\nTZOFFSETTO:+0100\nEND:STANDARD\n"
        )
    };
    let zone =
        format!("BEGIN:VTIMEZONE\nTZID:Own\n{}END:VTIMEZONE\n", String::from_iter((1600..=2000).map(part)));
    seed(&servers, "odd", &zone, &["SUMMARY:Odd\nDTSTART;TZID=Own:20270310T090000\nDURATION:PT1H"]);

    let listing = told(&pawl, "calendar_events", json!({ "from": "2027-03-01", "to": "2027-03-31" }));

    holds(&listing, &["time zone `Own` is not known"]);
}
