//! `calendar_update`.

use pawl_core::{
    event::EffectClass,
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use pawl_fetch::refuse_secrets;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    create,
    dav::Dav,
    draft, exceptions,
    ical::Property,
    series::{self, Occurrence},
    stamp::Clock,
    target::{Target, is_marked},
};
use crate::{
    call::{self, given, line, refuse},
    mail::address::Address,
    time::{self, When},
};

const DONE: &str = "the event is changed";

/// Change an event in the user's calendar (CalDAV): reschedule or move a meeting to another time, rename it, or edit
/// its place, notes or guests. What is not given stays as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CalendarUpdate {
    /// From calendar_events.
    id: String,
    /// From calendar_events, to change only that one of a series.
    occurrence: Option<String>,
    title: Option<String>,
    /// A time like 2027-03-14T09:30, or a day. The length stays unless `end` is given.
    start: Option<String>,
    /// A time, or the last day.
    end: Option<String>,
    /// Of the times given, like Europe/Berlin; the user's unless given.
    timezone: Option<String>,
    /// Empty text removes it.
    location: Option<String>,
    /// Empty text removes it.
    description: Option<String>,
    /// The whole new list of addresses.
    attendees: Option<Vec<String>>,
    /// A new RRULE, like FREQ=WEEKLY;UNTIL=20270630.
    repeat: Option<String>,
}

impl Tool for CalendarUpdate {
    const NAME: &'static str = "calendar_update";
    const GROUP: &'static str = "calendar";
    const EFFECT: EffectClass = EffectClass::Once;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let mut target = self.target(cx).await?;
        let mut people = target.attendees();
        self.edit(&mut target, cx)?;
        people.extend(target.attendees());
        Ok(target.assess("changes", people))
    }

    async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        let mut target = self.target(cx).await?;
        let count = |target: &Target| target.object.calendar.parts("VEVENT").count();
        let (before, events) = (target.show()?, count(&target));
        self.edit(&mut target, cx)?;
        let dropped = match events - count(&target) {
            0 => String::new(),
            some => format!("\nThis removes {some} edited occurrence(s) that the new rule leaves out."),
        };
        let zone = time::zone_name(&target.zone);
        Ok(Some(format!("In {zone}, from\n{before}\nto\n{}{dropped}", target.show()?)))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        call::change(cx, async {
            let mut target = self.target(cx).await?;
            self.edit(&mut target, cx)?;
            target.save(cx).await.map(|()| DONE.into())
        })
        .await
    }

    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        match Dav::of(cx)?.get(&self.id).await? {
            Some(object) if is_marked(&object, cx) => Ok(Output::text(DONE)),
            // It changes only the version that was judged.
            Some(_) | None => self.run(cx).await,
        }
    }
}

impl CalendarUpdate {
    async fn target(&self, cx: &ToolContext) -> Result<Target, ToolError> {
        Target::find(&self.id, given(&self.occurrence), time::zone(&self.timezone, "calendar", cx)?, cx).await
    }

    fn edit(&self, target: &mut Target, cx: &ToolContext) -> Result<(), ToolError> {
        let texts = [
            ("SUMMARY", given(&self.title)),
            ("LOCATION", self.location.as_deref()),
            ("DESCRIPTION", self.description.as_deref()),
        ];
        let moves = given(&self.start).or(given(&self.end)).is_some();
        if !moves
            && texts.iter().all(|(_, text)| text.is_none())
            && self.attendees.is_none()
            && given(&self.repeat).is_none()
        {
            refuse!("there is nothing to change; give `title`, `start` or another field");
        }
        line("title", given(&self.title).unwrap_or_default(), cx)?;
        let before = target.object.calendar.clone();
        for (name, text) in texts.into_iter().filter_map(|(name, text)| Some((name, text?.trim()))) {
            refuse_secrets("the event", text, cx)?;
            target.event_mut().remove(&[name]);
            target.event_mut().properties.extend((!text.is_empty()).then(|| Property::of_text(name, text)));
        }
        if moves {
            self.reschedule(target)?;
        }
        if let Some(text) = given(&self.repeat) {
            repeat(target, text)?;
        }
        if let Some(attendees) = &self.attendees {
            invite(target, &Address::list("attendees", attendees, cx)?, cx)?;
        }
        exceptions::follow(target, &before)
    }

    fn reschedule(&self, target: &mut Target) -> Result<(), ToolError> {
        let (old, zone) = (series::own(target.event(), target.clock())?, &target.zone);
        let start =
            given(&self.start).map_or(Ok(old.start.clone()), |text| When::parse("start", text, zone))?;
        let keeps_kind = std::mem::discriminant(&start) == std::mem::discriminant(&old.start);
        let end = match given(&self.end) {
            Some(text) if given(&self.start).is_some() => {
                When::parse("end", text, start.zone_or(zone))?.into_end()?
            }
            Some(text) => When::parse("end", text, zone)?.into_end()?,
            None if keeps_kind && old.start != old.end => start.plus(old.length(zone)?)?,
            None => start.plus(draft::usual_length(&start))?,
        };
        draft::check_order(&start, &end)?;
        let model = old.event.get("DTSTART").cloned().unwrap_or_default();
        if series::repeats(old.event) {
            let moved = target.clock().read(&target.clock().write_like(&model, "DTSTART", &start)?)?;
            if !keeps_kind || moved.civil().date() != old.start.civil().date() {
                refuse!(
                    "the series starts at {}, and only its time of day can change. Give that day with a new time, \
                     or an `occurrence`; or end it by `repeat` and create another",
                    old.start.show(zone)
                );
            }
            if let (When::Time(old), When::Time(new)) = (old.start, moved) {
                shift_exceptions(target, &model, old.datetime().until(new.datetime())?)?;
            }
        }
        let period = match keeps_kind {
            true => [
                target.clock().write_like(&model, "DTSTART", &start)?,
                target.clock().write_like(&model, "DTEND", &end)?,
            ],
            false => [super::stamp::write("DTSTART", &start), super::stamp::write("DTEND", &end)],
        };
        target.event_mut().remove(&["DURATION"]);
        period.into_iter().for_each(|property| target.event_mut().set(property));
        Ok(())
    }
}

/// Exceptions name occurrences by their times, so they must follow the series. So do added dates at its time of day.
fn shift_exceptions(target: &mut Target, model: &Property, by: jiff::Span) -> Result<(), ToolError> {
    let before = target.object.calendar.clone();
    let clock = Clock { calendar: &before, zone: &target.zone };
    let When::Time(first) = clock.read(model)? else { return Ok(()) };
    let shift = |when| match when {
        When::Day(_) => Ok::<_, ToolError>(when),
        When::Time(time) => {
            let local = time.with_time_zone(first.time_zone().clone()).datetime();
            if local.time() != first.time() {
                return Ok(When::Time(time));
            }
            Ok(When::Time(local.checked_add(by)?.to_zoned_datetime(first.time_zone().clone())?))
        }
    };
    for event in target.object.calendar.children.iter_mut().filter(|child| child.name == "VEVENT") {
        let names_slot = |property: &mut Property| {
            // A period would lose its end.
            ["EXDATE", "RDATE", "RECURRENCE-ID"].contains(&property.name.as_str())
                && !property.value.contains('/')
        };
        for property in Vec::from_iter(event.properties.extract_if(.., names_slot)) {
            for when in clock.read_all(&property)? {
                event.properties.push(clock.write_like(model, &property.name, &shift(when)?)?);
            }
        }
    }
    Ok(())
}

fn repeat(target: &mut Target, text: &str) -> Result<(), ToolError> {
    if !series::is_master(target.event()) {
        refuse!("one occurrence can't repeat; leave out `occurrence` or `repeat`");
    }
    let Occurrence { event, start, end, .. } = series::own(target.event(), target.clock())?;
    let mut properties = vec![Property::new("RRULE", draft::rule(text, &start, &target.zone)?)];
    // In UTC, a new series would shift on the user's clock twice a year.
    if let When::Time(time) = &start
        && !series::repeats(event)
        && event.text("DTSTART").ends_with('Z')
    {
        let start = When::Time(time.with_time_zone(target.zone.clone()));
        properties.extend(create::period(&mut target.object.calendar, &start, &end)?);
        target.event_mut().remove(&["DURATION"]);
    }
    properties.into_iter().for_each(|property| target.event_mut().set(property));
    Ok(())
}

/// Those who stay keep their answers.
fn invite(target: &mut Target, attendees: &[Address], cx: &ToolContext) -> Result<(), ToolError> {
    let event = target.event_mut();
    let stays = |person: &Property| attendees.iter().any(|address| address.subject() == person.email());
    event.properties.retain(|property| property.name != "ATTENDEE" || stays(property));
    for person in create::people(attendees, cx)? {
        let is_new = |known: &Property| person.name == "ATTENDEE" && known.email() != person.email();
        if event.all(&person.name).all(is_new) {
            event.properties.push(person);
        }
    }
    Ok(())
}
