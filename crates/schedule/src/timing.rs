//! The times that a text stands for.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{
    SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime,
    civil::{DateTime, Time},
    tz::TimeZone,
};
use pawl_core::{
    schedule::Missed,
    text::{nearest, one_line},
};

const MAX_TEXT: usize = 400;
/// A time that is dealt with this soon after it was not missed.
const GRACE: SignedDuration = SignedDuration::from_secs(60);
const LONGEST: SignedDuration = SignedDuration::from_hours(24 * 3660);
const FORMS: &str = "write five cron fields such as \"0 9 * * 1-5\", an interval such as \"every 30m\", or a time such as \
                     \"2030-01-31 09:00\" or \"in 2h\"";

#[derive(Clone, Debug)]
pub struct Timing {
    times: Times,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Times {
    Cron(Box<Cron>),
    Every(SignedDuration),
    Once(Timestamp),
}

/// What is to be done about the times that have passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Due {
    pub time: Timestamp,
    pub runs: bool,
    /// Deals with all up to this.
    pub through: Timestamp,
}

impl Timing {
    /// `now` is what `in 2h` counts from. Without it, that form is refused.
    pub fn parse(text: &str, zone: Option<&str>, now: Option<Timestamp>) -> Result<Self, String> {
        let (zone, text) = (zone.map_or_else(|| Ok(TimeZone::system()), find_zone)?, text.trim());
        let unfit = |why: &str| format!("{:?} is no schedule{why}; {FORMS}", one_line(text, 60));
        let lower = text.to_lowercase();
        let times = if text.len() > MAX_TEXT {
            return Err(unfit(", as it is too long"));
        } else if let Some(length) = lower.strip_prefix("every ").or_else(|| lower.strip_prefix("@every ")) {
            Times::Every(duration(length).ok_or_else(|| unfit(", as an interval is from 1s to 3660d"))?)
        } else if let Some(length) = lower.strip_prefix("in ") {
            let now = now.ok_or_else(|| unfit(" here, as it would move with each start"))?;
            Times::Once(
                duration(length).and_then(|length| now.checked_add(length).ok()).ok_or_else(|| unfit(""))?,
            )
        } else if let Some(time) = instant(text, &zone) {
            Times::Once(time)
        } else {
            let parser =
                CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
            let cron = parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text);
            let has_fields = text.split_whitespace().count() == 5;
            let why = |error| if has_fields { format!(" ({error})") } else { String::new() };
            Times::Cron(Box::new(cron.map_err(|error| unfit(&why(error)))?))
        };
        Ok(Self { times, zone })
    }

    /// The time, if there is only one.
    pub fn once(&self) -> Option<Timestamp> {
        if let Times::Once(time) = self.times { Some(time) } else { None }
    }

    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// An interval counts from `time`.
    pub fn after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.times {
            Times::Cron(cron) => {
                // Within a second, the search would keep the fraction.
                let whole = Timestamp::from_second(time.as_second()).ok()?;
                let next = cron.find_next_occurrence(&ZonedDateTime::new(whole, self.zone.clone()), false);
                next.ok().map(|next| next.timestamp())
            }
            Times::Every(length) => time.checked_add(*length).ok(),
            Times::Once(only) => (*only > time).then_some(*only),
        }
    }

    /// `None` if no time lies after `through` and up to `now`.
    pub fn due(&self, through: Timestamp, now: Timestamp, missed: Missed) -> Option<Due> {
        let first = self.after(through).filter(|first| *first <= now)?;
        let recently = now.checked_sub(GRACE).ok()?;
        let (time, through) = match &self.times {
            Times::Every(length) => {
                let late = now.duration_since(first).as_nanos() % length.as_nanos();
                let last = Timestamp::from_nanosecond(now.as_nanosecond() - late).ok()?;
                (last, last)
            }
            Times::Cron(_) => {
                (self.after(recently.max(through)).filter(|time| *time <= now).unwrap_or(first), now)
            }
            Times::Once(_) => (first, now),
        };
        Some(Due { time, runs: time > recently || missed == Missed::Once, through })
    }
}

fn find_zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name.trim()).map_err(|_| {
        let known = Vec::from_iter(jiff::tz::db().available().map(|name| name.to_string()));
        let city = known.iter().map(String::as_str).find(|known| {
            known
                .rsplit('/')
                .next()
                .is_some_and(|city| city.eq_ignore_ascii_case(&name.trim().replace(' ', "_")))
        });
        let near =
            city.or_else(|| nearest(name, known.iter().map(String::as_str))).unwrap_or("Europe/Berlin");
        format!("there is no time zone {:?}; write one like {near}", one_line(name, 60))
    })
}

fn duration(text: &str) -> Option<SignedDuration> {
    let text = text.trim();
    let counted =
        if text.starts_with(|c: char| c.is_ascii_digit()) { text.into() } else { format!("1 {text}") };
    let length = counted.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    (SignedDuration::from_secs(1)..=LONGEST).contains(&length).then_some(length)
}

/// A local time that a change of the clocks skips stands for the end of the gap.
fn instant(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    text.parse().ok().or_else(|| {
        let local: DateTime = text.parse().ok()?;
        let time = zone.to_timestamp(local).ok()?;
        if zone.to_datetime(time) == local {
            return Some(time);
        }
        zone.preceding(time.checked_add(SignedDuration::from_secs(1)).ok()?)
            .next()
            .map(|change| change.timestamp())
    })
}

/// A part of each day, which may run past midnight.
#[derive(Clone, Copy, Debug)]
pub struct Hours(Time, Time);

impl Hours {
    pub fn parse(text: &str) -> Result<Self, String> {
        let time = |text: &str| {
            let (hour, minute) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
            match (hour.parse().ok()?, minute.parse().ok()?) {
                (24, 0) => Some(Time::midnight()),
                (hour, minute) => Time::new(hour, minute, 0, 0).ok(),
            }
        };
        let hours = text.split_once(['-', '–']).and_then(|(from, to)| Some(Self(time(from)?, time(to)?)));
        hours.ok_or_else(|| format!("{:?} are no hours; write them like \"08:00-22:00\"", one_line(text, 60)))
    }

    pub fn hold(self, time: Timestamp, zone: &TimeZone) -> bool {
        let (Self(from, to), now) = (self, zone.to_datetime(time).time());
        if from < to { from <= now && now < to } else { from <= now || now < to }
    }
}
