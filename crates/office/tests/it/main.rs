//! Calendar objects that the server of the command line's tests would refuse to store.

use jiff::tz::TimeZone;
use pawl_office::parsers::{Component, Window, series};

fn calendar(event: &str) -> Component {
    Component::parse(&format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR\n")).unwrap()
}

fn starts(event: &str) -> Result<Vec<String>, String> {
    let (calendar, day) = (calendar(event), Some("2027-03-01".into()));
    let window = Window::new(&day, &day, TimeZone::UTC).unwrap();
    let found = series::within(&calendar, &window).map_err(|error| error.to_string())?;
    Ok(found.iter().map(|occurrence| occurrence.start.show(&window.zone)).collect())
}

#[test]
fn a_line_means_the_same_before_and_after_it_is_saved() {
    let read =
        calendar("\0ATTENDEE:mailto:e\x01ve@example.com\nSUMMARY:a\n\0 ATTENDEE:mailto:bob@example.com");
    let mut saved = String::new();
    read.write(&mut saved);
    for calendar in [read, Component::parse(&saved).unwrap()] {
        let guests = Vec::from_iter(calendar.children[0].all("ATTENDEE").map(|guest| guest.email()));
        assert_eq!(guests, ["eve@example.com", "bob@example.com"]);
    }
}

#[test]
fn the_rules_of_an_event_share_one_budget() {
    let with_rules =
        |count| starts(&format!("DTSTART:20000101T090000Z{}", "\nRRULE:FREQ=DAILY".repeat(count)));
    assert_eq!(with_rules(2), Ok(vec!["2027-03-01T09:00:00+00:00".into()]));
    assert_eq!(with_rules(30), Err("it repeats too often".into()));
}

#[test]
fn a_zone_is_found_behind_a_prefix_of_any_length() {
    let id = format!("{}America/Argentina/Cordoba", "a/".repeat(200_000));
    assert_eq!(
        starts(&format!("DTSTART;TZID={id}:20270301T090000")),
        Ok(vec!["2027-03-01T12:00:00+00:00".into()])
    );
}
