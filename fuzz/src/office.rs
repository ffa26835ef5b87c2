//! What calendar and mail servers send.

use pawl_office::parsers::{Address, Component, Response, Token, Window, folder_name, series};

use crate::Dice;

pub fn check_calendar(bytes: &[u8]) {
    let Ok(calendar) = Component::parse(&String::from_utf8_lossy(bytes)) else { return };
    let written = |calendar: &Component| {
        let mut text = String::new();
        calendar.write(&mut text);
        text
    };
    let text = written(&calendar);
    assert!(text.split("\r\n").all(|line| line.len() <= 75 && !line.contains(['\r', '\n'])), "{text:?}");
    assert_eq!(written(&Component::parse(&text).expect("what was written can't be read")), text);

    let zone = jiff::tz::TimeZone::get(Dice::of(bytes).pick(&["UTC", "America/New_York"])).unwrap();
    let window = Window::new(&Some("2027-03-01".into()), &Some("2027-04-30".into()), zone).unwrap();
    for occurrence in series::within(&calendar, &window).unwrap_or_default().iter().take(20) {
        assert!(occurrence.start.instant(&window.zone).unwrap() < window.to);
        // A stranger's invitation must not pass for a further event of the list.
        let shown = pawl_office::parsers::Entry::of(occurrence).show(&window.zone, 1000);
        assert!(shown.lines().skip(1).all(|line| line.starts_with("  ")), "{shown}");
    }
}

pub fn check_mail(bytes: &[u8]) {
    let mut response = Response::default();
    response.extend(bytes);
    assert!(response.0.len() <= bytes.len());
    assert!(
        response.number("UID").is_none() || response.words().any(|word| word.eq_ignore_ascii_case("UID"))
    );

    let text = String::from_utf8_lossy(bytes);
    let mut quoted = Response::default();
    quoted.extend(format!("(\"{}\")", text.replace('\\', "\\\\").replace('"', "\\\"")).as_bytes());
    assert!(quoted.0 == [Token::Open, Token::Bytes(text.as_bytes().into()), Token::Close]);

    for name in [text.to_string(), folder_name::decode(&text)] {
        let encoded = folder_name::encode(&name);
        assert!(encoded.bytes().all(|byte| (0x20..0x7f).contains(&byte)));
        assert_eq!(folder_name::decode(&encoded), name);
    }
    if let Ok(address) = Address::parse(&text) {
        assert!(address.email.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>,;\"".contains(&byte)));
        let again = Address::parse(&Address::show_all(std::slice::from_ref(&address))).unwrap();
        assert_eq!(again.email, address.email);
    }
}
