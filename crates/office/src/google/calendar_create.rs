//! `google_calendar_create`.

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use reqwest::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    api::{Api, Service, accepted, with_json},
    calendar_events::{CALENDARS, OWN},
};
use crate::{
    calendar::draft::{Draft, Event, concerning},
    call::{self, given, line},
    mail::address::Address,
    time::When,
};

/// Add an event to the user's Google Calendar: schedule a meeting, book an appointment or block a day. It can repeat,
/// and invite people.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GoogleCalendarCreate {
    #[serde(flatten)]
    draft: Draft,
    /// A calendar's id, which is often an address; the user's own unless given.
    calendar: Option<String>,
}

impl Tool for GoogleCalendarCreate {
    const NAME: &'static str = "google_calendar_create";
    const GROUP: &'static str = "calendar";
    const EFFECT: EffectClass = EffectClass::Once;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Api::of(Service::Calendar, cx)?;
        let event = self.draft.check("google", cx)?;
        // Anyone can open a calendar to the user, so another than their own is a recipient too.
        let other =
            Some(line("calendar", self.calendar(), cx)?).filter(|id| *id != OWN).map(str::to_lowercase);
        Ok(concerning(
            "creates an event",
            event.attendees.iter().map(Address::subject).chain(other).collect(),
        ))
    }

    async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(self.draft.check("google", cx)?.preview(self.calendar())))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::change(cx, async {
            let (api, event) = (Api::of(Service::Calendar, cx)?, self.draft.check("google", cx)?);
            let url = api.url(CALENDARS, &[self.calendar(), "events"], &[("sendUpdates", "all")])?;
            let (id, body) = (call::key(cx), resource(&event, cx));
            let answer = api.attempt(Method::POST, &url, |request| with_json(request, &body)).await?;
            if answer.status != 409 {
                accepted(answer)?;
            }
            Ok(event.created(&id))
        })
        .await
    }

    /// The id follows from the call, and Google answers 409 to one that it has.
    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        self.run(cx).await
    }
}

impl GoogleCalendarCreate {
    fn calendar(&self) -> &str {
        given(&self.calendar).unwrap_or(OWN)
    }
}

fn resource(event: &Event<'_>, cx: &ToolContext) -> Value {
    let edge = |when: &When| match when {
        When::Day(day) => json!({ "date": day }),
        When::Time(_) => json!({ "dateTime": when.show(&event.zone), "timeZone": event.zone.iana_name() }),
    };
    let attendees = event.attendees.iter().map(|one| json!({ "email": one.email, "displayName": one.name }));
    json!({
        "id": call::key(cx),
        "summary": event.title,
        "location": event.location,
        "description": event.description,
        "start": edge(&event.start),
        "end": edge(&event.end),
        "attendees": Vec::from_iter(attendees),
        "recurrence": event.rule.as_ref().map(|rule| [format!("RRULE:{rule}")]),
    })
}
