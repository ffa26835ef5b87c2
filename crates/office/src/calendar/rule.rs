//! Recurrence rules (RFC 5545, section 3.3.10), on the wall clock.

use jiff::{
    Span,
    civil::{Date, DateTime, Weekday},
};
use pawl_core::{text::one_line, tool::ToolError};

use crate::call::refuse;

/// How many days and times the rules of one event may look at, together.
const BUDGET: usize = 500_000;

#[derive(Clone, Copy, Default, PartialEq)]
enum Frequency {
    #[default]
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

#[derive(Default)]
pub struct Rule {
    frequency: Frequency,
    interval: Option<i32>,
    count: Option<usize>,
    /// As it is written, since its meaning depends on the event's zone.
    pub until: Option<String>,
    week_start: Option<Weekday>,
    pub months: Vec<i16>,
    pub month_days: Vec<i16>,
    year_days: Vec<i16>,
    /// Each with its place in the month or year; 0 for any.
    pub weekdays: Vec<(i16, Weekday)>,
    hours: Vec<i16>,
    minutes: Vec<i16>,
    positions: Vec<i16>,
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, ToolError> {
        let (mut rule, text) = (Self::default(), text.to_ascii_uppercase());
        for part in text.split(';').filter(|part| !part.is_empty()) {
            if part.split_once('=').and_then(|(name, value)| rule.take(name, value)).is_none() {
                refuse!("`{}` is wrong or not supported", one_line(part, 60));
            }
        }
        if !text.contains("FREQ=") || (rule.count.is_some() && rule.until.is_some()) {
            refuse!("it needs FREQ, and can't have both COUNT and UNTIL");
        }
        Ok(rule)
    }

    fn take(&mut self, name: &str, value: &str) -> Option<()> {
        let numbers = |low: i16, high: i16| -> Option<Vec<i16>> {
            let fits = |number: &i16| (low..=high).contains(number) && (*number != 0 || low == 0);
            let mut list: Vec<_> =
                value.split(',').map(|item| item.parse().ok().filter(fits)).collect::<Option<_>>()?;
            list.sort_unstable();
            list.dedup();
            Some(list)
        };
        match (name, value) {
            ("FREQ", "DAILY") => self.frequency = Frequency::Daily,
            ("FREQ", "WEEKLY") => self.frequency = Frequency::Weekly,
            ("FREQ", "MONTHLY") => self.frequency = Frequency::Monthly,
            ("FREQ", "YEARLY") => self.frequency = Frequency::Yearly,
            ("INTERVAL", _) => self.interval = Some(value.parse().ok().filter(|n| (1..=10_000).contains(n))?),
            ("COUNT", _) => self.count = Some(value.parse().ok().filter(|count| *count > 0)?),
            ("UNTIL", _) => self.until = Some(super::stamp::civil(value).map(|_| value.into())?),
            ("WKST", _) => self.week_start = Some(weekday(value)?),
            ("BYMONTH", _) => self.months = numbers(1, 12)?,
            ("BYMONTHDAY", _) => self.month_days = numbers(-31, 31)?,
            ("BYYEARDAY", _) => self.year_days = numbers(-366, 366)?,
            ("BYHOUR", _) => self.hours = numbers(0, 23)?,
            ("BYMINUTE", _) => self.minutes = numbers(0, 59)?,
            ("BYSECOND", "0") => {}
            ("BYSETPOS", _) => self.positions = numbers(-366, 366)?,
            ("BYDAY", _) if value.len() < 500 => {
                let one = |item: &str| {
                    let (place, day) = item.split_at_checked(item.len().checked_sub(2)?)?;
                    Some((if place.is_empty() { 0 } else { place.parse::<i8>().ok()?.into() }, weekday(day)?))
                };
                self.weekdays = value.split(',').map(one).collect::<Option<_>>()?;
            }
            _ => return None,
        }
        Some(())
    }

    /// The starts up to the day `last`, of which `start` is the first. `until` is left to the caller.
    /// `work` is what the event's rules have looked at so far.
    pub fn expand(&self, start: DateTime, last: Date, work: &mut usize) -> Result<Vec<DateTime>, ToolError> {
        let first = start.date();
        let (origin, unit) = match self.frequency {
            Frequency::Daily => (first, Span::new().days(1)),
            Frequency::Weekly => {
                let behind = first.weekday().since(self.week_start.unwrap_or(Weekday::Monday));
                (first.checked_sub(Span::new().days(behind))?, Span::new().weeks(1))
            }
            Frequency::Monthly => (first.first_of_month(), Span::new().months(1)),
            Frequency::Yearly => (first.first_of_year(), Span::new().years(1)),
        };
        let step = unit.checked_mul(self.interval.unwrap_or(1).into())?;
        let (mut starts, count) = (vec![start], self.count.unwrap_or(usize::MAX));
        for period in origin.series(step).take_while(|period| *period <= last) {
            let end = period.saturating_add(unit);
            let days = period.series(Span::new().days(1)).take_while(|day| *day < end);
            let days = days.inspect(|_| *work += 1).filter(|day| self.picks(*day, first));
            let set = Vec::from_iter(days.flat_map(|day| self.times(day, start)));
            *work += set.len();
            if *work > BUDGET {
                refuse!("it repeats too often");
            }
            let total = i16::try_from(set.len()).unwrap_or(i16::MAX);
            let chosen = (1..=i16::MAX).zip(set).filter(|(at, _)| is_among(&self.positions, *at, total));
            starts.extend(chosen.map(|(_, time)| time).filter(|time| *time > start));
            if starts.len() >= count {
                break;
            }
        }
        starts.truncate(count);
        Ok(starts)
    }

    fn picks(&self, day: Date, first: Date) -> bool {
        let in_month = (i16::from(day.day()), i16::from(day.days_in_month()));
        let in_year = (day.day_of_year(), day.days_in_year());
        let (at, of) =
            if self.frequency == Frequency::Yearly && self.months.is_empty() { in_year } else { in_month };
        let is_weekday = |&(place, weekday): &(i16, Weekday)| {
            weekday == day.weekday() && [0, (at - 1) / 7 + 1, -((of - at) / 7 + 1)].contains(&place)
        };
        let names_days =
            !(self.weekdays.is_empty() && self.month_days.is_empty() && self.year_days.is_empty());
        let is_like_first = match self.frequency {
            Frequency::Daily => true,
            Frequency::Weekly => day.weekday() == first.weekday(),
            Frequency::Monthly => day.day() == first.day(),
            Frequency::Yearly => {
                day.day() == first.day() && (day.month() == first.month() || !self.months.is_empty())
            }
        };
        (names_days || is_like_first)
            && is_among(&self.months, day.month().into(), 12)
            && is_among(&self.month_days, in_month.0, in_month.1)
            && is_among(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_weekday))
    }

    fn times(&self, day: Date, start: DateTime) -> Vec<DateTime> {
        let or = |given: &[i16], own: i8| match given {
            [] => vec![own],
            _ => given.iter().filter_map(|number| i8::try_from(*number).ok()).collect(),
        };
        let minutes = or(&self.minutes, start.minute());
        let in_hour = |hour| minutes.iter().map(move |minute| day.at(hour, *minute, start.second(), 0));
        or(&self.hours, start.hour()).into_iter().flat_map(in_hour).collect()
    }
}

/// Whether the `at`th of `total` is listed, counted from either end. An empty list has all, and any other is sorted.
fn is_among(list: &[i16], at: i16, total: i16) -> bool {
    list.is_empty() || [at, at - total - 1].iter().any(|place| list.binary_search(place).is_ok())
}

fn weekday(name: &str) -> Option<Weekday> {
    let at = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"].iter().position(|day| *day == name)?;
    Weekday::from_monday_zero_offset(at.try_into().ok()?).ok()
}
