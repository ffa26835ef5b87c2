//! Time zones, from a `TZID` and to a `VTIMEZONE`.

use jiff::{
    Span, ZonedDateTime,
    tz::{Offset, TimeZone},
};
use pawl_core::{text::one_line, tool::ToolError};

use super::{
    ical::{Component, Property},
    rule::Rule,
    stamp,
};

/// For how many years a definition lists the changes of the clock. Programs go by the zone's name anyway.
const YEARS: i16 = 30;
/// Each time is read against all parts of its zone's definition. London's whole history takes about 250.
const MAX_PARTS: usize = 400;

/// By its IANA name, which some programs put behind a prefix; else as `calendar` defines it, as Outlook does.
pub fn find(id: &str, calendar: &Component) -> Result<TimeZone, ToolError> {
    // No name has more than three parts.
    let endings = Vec::from_iter(id.rmatch_indices('/').take(3).map(|(at, _)| &id[at + 1..]));
    let mut names = [id].into_iter().chain(endings.into_iter().rev());
    let defined = || from_definition(calendar.parts("VTIMEZONE").find(|zone| zone.text("TZID") == id)?);
    let zone = names.find_map(|name| TimeZone::get(name).ok()).or_else(defined);
    zone.ok_or_else(|| ToolError::new(format!("its time zone `{}` is not known", one_line(id, 60))))
}

/// Takes the latest rules for all years.
fn from_definition(definition: &Component) -> Option<TimeZone> {
    (definition.children.len() <= MAX_PARTS).then_some(())?;
    let latest = |name| definition.parts(name).max_by_key(|part| part.text("DTSTART"));
    let (standard, daylight) = (latest("STANDARD"), latest("DAYLIGHT"));
    let changing = || {
        let (standard, daylight) = (standard?, daylight?);
        // POSIX counts offsets westwards.
        let west = |part| offset(part).map(|offset| -offset.seconds() / 60);
        let clock = |minutes: i32| {
            format!("{}{}:{:02}", if minutes < 0 { "-" } else { "" }, minutes.abs() / 60, minutes.abs() % 60)
        };
        let offsets = format!("STD{}DST{}", clock(west(standard)?), clock(west(daylight)?));
        TimeZone::posix(&format!("{offsets},{},{}", onset(daylight)?, onset(standard)?)).ok()
    };
    changing().or_else(|| Some(TimeZone::fixed(offset(standard.or(daylight)?)?)))
}

fn offset(part: &Component) -> Option<Offset> {
    let clock: i32 = part.get("TZOFFSETTO")?.value.get(..5)?.parse().ok()?;
    Offset::from_seconds(clock / 100 * 3600 + clock % 100 * 60).ok()
}

/// When a part comes into force each year, in the form of POSIX.
fn onset(part: &Component) -> Option<String> {
    let rule = Rule::parse(&part.get("RRULE")?.value).ok().filter(|rule| rule.until.is_none())?;
    let (place, weekday) = *rule.weekdays.first()?;
    let week = match place {
        0 => (rule.month_days.first()? + 6) / 7,
        place => place,
    };
    let (month, time) = (rule.months.first()?, stamp::civil(&part.get("DTSTART")?.value)?.time());
    Some(format!("M{month}.{}.{}/{time}", if week < 1 { 5 } else { week }, weekday.to_sunday_zero_offset()))
}

/// The definition of the zone of `start`, from the year before on.
pub fn definition(id: &str, start: &ZonedDateTime) -> Result<Component, ToolError> {
    let (zone, from) = (start.time_zone(), start.checked_sub(Span::new().years(1))?);
    let to = start.checked_add(Span::new().years(YEARS))?.timestamp();
    let first = (from.timestamp(), from.offset(), zone.to_offset_info(from.timestamp()).dst().is_dst());
    let changes = zone.following(from.timestamp()).take_while(|change| change.timestamp() < to);
    let changes = changes.map(|change| (change.timestamp(), change.offset(), change.dst().is_dst()));
    let (mut definition, mut before) =
        (Component::new("VTIMEZONE", [Property::new("TZID", id)]), from.offset());
    for (time, after, is_daylight) in [first].into_iter().chain(changes) {
        let onset = before.to_datetime(time).strftime(stamp::TIME).to_string();
        let [old, new] = [before, after]
            .map(|offset| time.to_zoned_datetime(TimeZone::fixed(offset)).strftime("%z").to_string());
        let is_same =
            |part: &&mut Component| part.text("TZOFFSETFROM") == old && part.text("TZOFFSETTO") == new;
        match definition.children.iter_mut().find(is_same) {
            Some(part) => part.properties.push(Property::new("RDATE", onset)),
            None => definition.children.push(Component::new(
                if is_daylight { "DAYLIGHT" } else { "STANDARD" },
                [
                    Property::new("DTSTART", onset),
                    Property::new("TZOFFSETFROM", old),
                    Property::new("TZOFFSETTO", new),
                ],
            )),
        }
        before = after;
    }
    Ok(definition)
}
