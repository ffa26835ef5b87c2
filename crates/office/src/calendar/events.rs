//! `calendar_events`.

use std::collections::BTreeMap;

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    dav::Dav,
    ical::Component,
    listing::{self, Entry},
    series,
};
use crate::{
    call::{self, given},
    time::{self, Window},
};

/// List the events in the user's calendar (CalDAV): meetings, appointments and the agenda for today, tomorrow or any
/// days. Use it to see what is scheduled, and when the user is free or busy.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CalendarEvents {
    /// A day like 2027-03-14 or a time like 2027-03-14T09:30; today unless given.
    from: Option<String>,
    /// The last day, or a time; a week is listed unless given.
    to: Option<String>,
    /// Only events with this in their title, location or description.
    text: Option<String>,
    /// A calendar's name; all unless given.
    calendar: Option<String>,
    /// Like Europe/Berlin; the user's unless given.
    timezone: Option<String>,
}

impl Tool for CalendarEvents {
    const NAME: &'static str = "calendar_events";
    const GROUP: &'static str = "calendar";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Dav::of(cx)?;
        self.window(cx).map(|_| call::reading("the user's calendar"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::read(cx, self.list(cx)).await
    }
}

impl CalendarEvents {
    fn window(&self, cx: &ToolContext) -> Result<Window, ToolError> {
        Window::new(&self.from, &self.to, time::zone(&self.timezone, "calendar", cx)?)
    }

    async fn list(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (dav, window) = (Dav::of(cx)?, self.window(cx)?);
        let calendars = match given(&self.calendar) {
            Some(name) => vec![dav.calendar(Some(name)).await?],
            None => dav.calendars().await?,
        };
        let (mut entries, mut notes) = (Vec::new(), String::new());
        for calendar in &calendars {
            for (file, content) in dav.events(calendar, &window).await? {
                let id = calendar.id(&file);
                match self.entries(&id, &content, &window) {
                    Ok(found) => entries.extend(found),
                    Err(error) => {
                        notes += &format!("\n[`{id}` may fall in this time, but can't be placed: {error}]")
                    }
                }
                // Expanding many series takes a while, and must not hold off a cancellation.
                tokio::task::yield_now().await;
            }
        }
        let names = Vec::from_iter(calendars.iter().map(|calendar| calendar.name.as_str())).join(", ");
        Ok(Output::text(format!("{}{notes}\nCalendars: {names}", listing::list(entries, &window))))
    }

    fn entries(&self, id: &str, content: &str, window: &Window) -> Result<Vec<Entry>, ToolError> {
        let (calendar, wanted) =
            (Component::parse(content)?, given(&self.text).unwrap_or_default().to_lowercase());
        let mut found = series::within(&calendar, window)?;
        // A series may have a long text and very many occurrences, so each event is searched once.
        let mut searched = BTreeMap::new();
        found.retain(|occurrence| {
            let holds = |name: &&str| occurrence.event.text(name).to_lowercase().contains(&wanted);
            let search = || ["SUMMARY", "LOCATION", "DESCRIPTION"].iter().any(holds);
            *searched.entry(std::ptr::from_ref(occurrence.event)).or_insert_with(search)
        });
        found.sort_by_cached_key(|occurrence| occurrence.start.instant(&window.zone).ok());
        let entries = found.iter().take(listing::MAX_EVENTS + 1).map(|occurrence| {
            let mut entry = Entry::of(occurrence);
            entry.details.push(("id", id.into()));
            entry
                .details
                .extend(occurrence.slot.as_ref().map(|slot| ("occurrence", slot.show(&window.zone))));
            entry
        });
        Ok(entries.collect())
    }
}
