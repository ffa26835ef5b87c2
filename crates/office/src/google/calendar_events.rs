//! `google_calendar_events`.

use jiff::{Timestamp, tz::TimeZone};
use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Api, Service, text};
use crate::{
    calendar::listing::{self, Entry, MAX_EVENTS, guest},
    call::{self, given, line},
    time::{self, When, Window},
};

pub const CALENDARS: &str = "calendar/v3/calendars";
/// Google's name for the user's own calendar.
pub const OWN: &str = "primary";

/// List the events in the user's Google Calendar: meetings, appointments and the agenda for today, tomorrow or any
/// days. Use it to see what is scheduled, and when the user is free or busy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoogleCalendarEvents {
    /// A day like 2027-03-14 or a time like 2027-03-14T09:30; today unless given.
    from: Option<String>,
    /// The last day, or a time; a week is listed unless given.
    to: Option<String>,
    /// Only events with these words.
    text: Option<String>,
    /// A calendar's id, which is often an address; the user's own unless given.
    calendar: Option<String>,
    /// Like Europe/Berlin; the user's unless given.
    timezone: Option<String>,
}

impl Tool for GoogleCalendarEvents {
    const NAME: &'static str = "google_calendar_events";
    const GROUP: &'static str = "calendar";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Api::of(Service::Calendar, cx)?;
        self.window(cx).map(|_| call::reading("the user's Google Calendar"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::read(cx, self.list(cx)).await
    }
}

impl GoogleCalendarEvents {
    fn window(&self, cx: &ToolContext) -> Result<Window, ToolError> {
        Window::new(&self.from, &self.to, time::zone(&self.timezone, "google", cx)?)
    }

    async fn list(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (api, window) = (Api::of(Service::Calendar, cx)?, self.window(cx)?);
        let (from, to) = (window.from.to_string(), window.to.to_string());
        let mut query =
            vec![("singleEvents", "true"), ("orderBy", "startTime"), ("timeMin", &from), ("timeMax", &to)];
        query.extend(window.zone.iana_name().map(|name| ("timeZone", name)));
        if let Some(words) = given(&self.text) {
            query.push(("q", line("text", words, cx)?));
        }
        let calendar = line("calendar", given(&self.calendar).unwrap_or(OWN), cx)?;
        let url = api.url(CALENDARS, &[calendar, "events"], &query)?;
        let (events, next) = api.list(&url, ("items", "maxResults"), MAX_EVENTS + 1, None).await?;
        let note = if next.is_some() && events.len() <= MAX_EVENTS {
            "\n[there may be more; ask for fewer days]"
        } else {
            ""
        };
        let mut entries = Vec::new();
        for entry in events.iter().filter_map(|event| entry(event, &window.zone)) {
            // Google goes by the days of the calendar's own zone.
            if window.meets(&entry.start, &entry.end)? {
                entries.push(entry);
            }
        }
        Ok(Output::text(listing::list(entries, &window) + note))
    }
}

fn entry(event: &Value, zone: &TimeZone) -> Option<Entry> {
    let when = |edge: &Value| match edge["dateTime"].as_str() {
        Some(time) => Some(When::Time(time.parse::<Timestamp>().ok()?.to_zoned_datetime(zone.clone()))),
        None => text(&edge["date"]).parse().ok().map(When::Day),
    };
    let attendees = event["attendees"].as_array().into_iter().flatten();
    let attendees = attendees.map(|person| guest(text(&person["email"]), person["responseStatus"].as_str()));
    let details = vec![
        ("location", text(&event["location"]).into()),
        ("video call", text(&event["hangoutLink"]).into()),
        ("description", text(&event["description"]).into()),
        ("attendees", Vec::from_iter(attendees).join(", ")),
        ("id", text(&event["id"]).into()),
    ];
    Some(Entry {
        start: when(&event["start"])?,
        end: when(&event["end"])?,
        title: text(&event["summary"]).into(),
        details,
    })
}
