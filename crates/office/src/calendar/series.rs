//! The occurrences of one calendar object: an event, its repetitions and the exceptions to them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Span, Timestamp, tz::TimeZone};
use pawl_core::tool::ToolError;

use super::{
    ical::Component,
    rule::Rule,
    stamp::{self, Clock},
};
use crate::{
    call::refuse,
    time::{When, Window},
};

pub struct Occurrence<'a> {
    pub event: &'a Component,
    pub start: When,
    pub end: When,
    /// Where the series has it, which is its name even after it was moved. `None` outside a series.
    pub slot: Option<When>,
}

pub fn is_master(event: &Component) -> bool {
    event.name == "VEVENT" && event.get("RECURRENCE-ID").is_none()
}

pub fn is_exception(event: &Component) -> bool {
    event.name == "VEVENT" && !is_master(event)
}

pub fn repeats(event: &Component) -> bool {
    event.get("RRULE").or(event.get("RDATE")).is_some()
}

/// The event as it is written, which for a series is its first occurrence.
pub fn own<'a>(event: &'a Component, clock: Clock<'_>) -> Result<Occurrence<'a>, ToolError> {
    let Some(start) = event.get("DTSTART") else { refuse!("it has no start") };
    let start = clock.read(start)?;
    let end = match (event.get("DTEND"), event.get("DURATION"), &start) {
        (Some(end), _, _) => clock.read(end)?,
        (None, Some(duration), _) => start.plus(duration.value.trim().parse()?)?,
        (None, None, _) => start.clone().into_end()?,
    };
    let slot = event.get("RECURRENCE-ID").map(|slot| clock.read(slot)).transpose()?;
    Ok(Occurrence { event, start, end, slot })
}

impl Occurrence<'_> {
    pub fn length(&self, zone: &TimeZone) -> Result<Span, ToolError> {
        Ok(match (&self.start, &self.end) {
            (When::Day(start), end) => end.civil().date().since(*start)?,
            (When::Time(start), end) => end.instant(zone)?.since(start.timestamp())?,
        })
    }
}

/// Those that meet `window` and are not cancelled.
pub fn within<'a>(calendar: &'a Component, window: &'a Window) -> Result<Vec<Occurrence<'a>>, ToolError> {
    let mut found = Vec::new();
    for occurrence in until(Clock { calendar, zone: &window.zone }, window.to)? {
        if window.meets(&occurrence.start, &occurrence.end)? {
            found.push(occurrence);
        }
    }
    Ok(found)
}

/// All that are not cancelled and start by `horizon`, and perhaps some later ones.
pub fn until<'a>(clock: Clock<'a>, horizon: Timestamp) -> Result<Vec<Occurrence<'a>>, ToolError> {
    let exceptions = clock.calendar.parts("VEVENT").filter(|event| !is_master(event));
    let mut found: Vec<_> = exceptions.map(|event| own(event, clock)).collect::<Result<_, _>>()?;
    let moved = Vec::from_iter(found.iter().filter_map(|exception| exception.slot.clone()));
    let is_on = |event: &Component| !event.text("STATUS").eq_ignore_ascii_case("CANCELLED");
    found.retain(|exception| is_on(exception.event));
    if let Some(event) =
        clock.calendar.children.iter().find(|event| is_master(event)).filter(|event| is_on(event))
    {
        let (first, repeats) = (own(event, clock)?, repeats(event));
        let length = first.length(clock.zone)?;
        for start in starts(&first, moved, clock, horizon)? {
            let slot = repeats.then(|| start.clone());
            found.push(Occurrence { event, end: start.plus(length)?, start, slot });
        }
    }
    Ok(found)
}

/// Whether the rules and listed dates of `master` give this start, cancelled or not.
pub fn has_slot(master: &Component, slot: &When, clock: Clock<'_>) -> Result<bool, ToolError> {
    let mut master = master.clone();
    master.remove(&["EXDATE"]);
    let horizon = slot.plus(Span::new().days(2))?.instant(clock.zone)?;
    Ok(starts(&own(&master, clock)?, Vec::new(), clock, horizon)?.iter().any(|start| match (start, slot) {
        (When::Time(_), When::Time(_)) => start == slot,
        (When::Day(_), _) | (_, When::Day(_)) => start.civil().date() == slot.civil().date(),
    }))
}

/// By the rules and listed dates of the event, without those that it or `skipped` leaves out.
fn starts(
    first: &Occurrence<'_>,
    mut skipped: Vec<When>,
    clock: Clock<'_>,
    horizon: Timestamp,
) -> Result<Vec<When>, ToolError> {
    let zone = match &first.start {
        When::Day(_) => clock.zone,
        When::Time(time) => time.time_zone(),
    };
    let (mut starts, mut work) = (vec![first.start.clone()], 0);
    for rule in first.event.all("RRULE") {
        let rule = Rule::parse(&rule.value)?;
        let last = match rule.until.as_deref().map(|until| stamp::parse(until, zone)).transpose()? {
            Some(When::Time(time)) if matches!(first.start, When::Time(_)) => time.timestamp(),
            Some(day) => day.civil().date().at(23, 59, 59, 0).to_zoned_datetime(zone.clone())?.timestamp(),
            None => horizon,
        };
        for time in rule.expand(first.start.civil(), zone.to_datetime(last.min(horizon)).date(), &mut work)? {
            let start = match first.start {
                When::Day(_) => When::Day(time.date()),
                When::Time(_) => When::Time(time.to_zoned_datetime(zone.clone())?),
            };
            if start.instant(zone)? <= last {
                starts.push(start);
            }
        }
    }
    for (name, list) in [("RDATE", &mut starts), ("EXDATE", &mut skipped)] {
        for property in first.event.all(name) {
            list.extend(clock.read_all(property)?);
        }
    }
    // Some programs name a day to leave out a time, or the reverse.
    let is_timed = |when: &When| matches!(when, When::Time(_));
    let (times, days): (Vec<_>, Vec<_>) =
        skipped.iter().partition(|when| is_timed(when) && is_timed(&first.start));
    let times: BTreeSet<_> = times.iter().map(|time| time.instant(zone)).collect::<Result<_, _>>()?;
    let days = BTreeSet::from_iter(days.iter().map(|day| day.civil().date()));
    let mut kept = BTreeMap::new();
    for start in starts {
        let instant = start.instant(zone)?;
        if !times.contains(&instant) && !days.contains(&start.civil().date()) {
            kept.insert(instant, start);
        }
    }
    Ok(kept.into_values().collect())
}
