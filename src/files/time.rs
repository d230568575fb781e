//! Reads times as exports and spreadsheets write them, and refuses to guess.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::tz::{Offset, TimeZone};

use super::{Excerpt, RowError};

/// No way of writing a time is longer.
const MAX_TIME_BYTES: usize = 100;
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// How to read a date such as 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

/// What the user has settled about times that are ambiguous.
#[derive(Clone, Debug, Default)]
pub struct TimeRules {
    pub zone: Option<TimeZone>,
    pub order: Option<DateOrder>,
}

/// Looks up a zone by its IANA name or its offset.
pub fn parse_zone(name: &str) -> Result<TimeZone, &'static str> {
    let zone = match name {
        "local" => TimeZone::try_system().ok(),
        _ => fixed_zone(name).or_else(|| TimeZone::get(name).ok()),
    };
    zone.ok_or("expected UTC, an offset such as +08:00, a name such as Europe/Berlin, or local")
}

impl TimeRules {
    /// The moment that `cell` names.
    pub fn parse(&self, cell: &str) -> Result<Timestamp, RowError> {
        let cell = cell.trim();
        let unreadable = || RowError::Time(Excerpt::of(cell));
        if cell.len() > MAX_TIME_BYTES {
            return Err(unreadable());
        }
        if let Some(time) = epoch(cell).or_else(|| cell.parse().ok()) {
            return Ok(time);
        }
        let (local, zone) = match iso_local(cell) {
            Some(found) => found,
            None => {
                let parts = TimeParts::parse(cell).ok_or_else(unreadable)?;
                let date = match parts.dates(self.order)[..] {
                    [] => return Err(unreadable()),
                    [date] => date,
                    _ => {
                        let needs_zone = parts.zone.is_none() && self.zone.is_none();
                        return Err(RowError::DateOrder { date: Excerpt::of(cell), needs_zone });
                    }
                };
                (date.to_datetime(parts.time), parts.zone)
            }
        };
        let zone = zone.as_ref().or(self.zone.as_ref());
        let zone = zone.ok_or_else(|| RowError::NoZone(Excerpt::of(cell)))?;
        // Where clocks went back, the earlier reading ends the window sooner: the safe side.
        zone.to_ambiguous_timestamp(local).earlier().map_err(|_| unreadable())
    }
}

/// Tells the unit by the number of digits. Other lengths are compact dates or spreadsheet serials.
fn epoch(cell: &str) -> Option<Timestamp> {
    let (mantissa, exponent) = cell.split_once(['e', 'E']).unwrap_or((cell, "0"));
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    let second_digits = match whole.len().checked_add(exponent.parse().ok()?)? {
        10 | 13 | 16 | 19 => 10,
        9 => 9,
        // Twelve digits that start with a year are a date, as in 202603041530.
        12 if !whole.starts_with(['1', '2']) => 9,
        _ => return None,
    };
    // A spreadsheet's 1.77E+12 has lost the digits that matter.
    if digits().count() < second_digits || !digits().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let seconds = digits().take(second_digits).fold(0, |n, digit| n * 10 + i64::from(digit - b'0'));
    Timestamp::from_second(seconds).ok()
}

/// ISO 8601 with no offset, perhaps with a zone in brackets.
fn iso_local(cell: &str) -> Option<(DateTime, Option<TimeZone>)> {
    let fragments = Pieces::parse(cell).ok().filter(|fragments| fragments.offset().is_none())?;
    let time = fragments.time().unwrap_or(Time::midnight());
    Some((fragments.date().to_datetime(time), fragments.to_time_zone().ok()?))
}

/// `Z`, `UTC`, `GMT`, `+02`, `+02:00` or `GMT+0200`.
fn fixed_zone(word: &str) -> Option<TimeZone> {
    let word = word.to_ascii_uppercase();
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|name| word.strip_prefix(name));
    match offset.unwrap_or(&word) {
        "" if offset.is_some() => Some(TimeZone::fixed(Offset::UTC)),
        offset if offset.starts_with(['+', '-']) => {
            DateTimeParser::new().parse_time_zone(offset).ok()
        }
        _ => None,
    }
}

/// A time in words, such as `Wed, 4 Mar 2026 15:30:00 GMT` or `3/4/2026 3:30 PM`.
#[derive(Default)]
struct TimeParts<'a> {
    numbers: Vec<&'a str>,
    month: Option<i8>,
    time: Time,
    zone: Option<TimeZone>,
}

impl<'a> TimeParts<'a> {
    fn parse(cell: &'a str) -> Option<Self> {
        // JavaScript ends a date with its zone's name in parentheses.
        let cell = cell.split_once(" (").map_or(cell, |(before, _)| before);
        let mut parts = Self::default();
        let Some(colon) = cell.find(':') else {
            parts.add_date(cell)?;
            return Some(parts);
        };
        let date = cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let rest = &cell[date.len()..];
        let clock_len = rest.find(|c| !matches!(c, '0'..='9' | ':' | '.' | ','));
        let (clock, rest) = rest.split_at(clock_len.unwrap_or(rest.len()));
        parts.add_date(date.strip_suffix('T').unwrap_or(date))?;
        parts.time =
            format!("{}{clock}", if clock.find(':')? == 1 { "0" } else { "" }).parse().ok()?;
        rest.split_whitespace().try_for_each(|word| parts.add_suffix(word))?;
        Some(parts)
    }

    fn add_date(&mut self, date: &'a str) -> Option<()> {
        let is_gap = |c: char| c.is_whitespace() || "/-.,年月日".contains(c);
        for word in date.split(is_gap).filter(|word| !word.is_empty()) {
            if word.bytes().all(|byte| byte.is_ascii_digit()) {
                self.numbers.push(word);
            } else if let (None, Some(month)) = (self.month, find_name(&MONTHS, word)) {
                self.month = Some(month);
            } else {
                find_name(&WEEKDAYS, word)?;
            }
        }
        Some(())
    }

    /// Takes in a word that follows the clock time.
    fn add_suffix(&mut self, word: &'a str) -> Option<()> {
        let half_day = ["am", "pm"].iter().position(|half| word.eq_ignore_ascii_case(half));
        if let Some(half) = half_day {
            let hour = Some(self.time.hour()).filter(|hour| (1..=12).contains(hour))?;
            self.time = self.time.with().hour(hour % 12 + [0, 12][half]).build().ok()?;
        } else if word.len() == 4 && word.bytes().all(|byte| byte.is_ascii_digit()) {
            self.numbers.push(word);
        } else if self.zone.is_some() {
            // Go names the zone after giving its offset.
            let is_name = word.bytes().all(|byte| byte.is_ascii_uppercase());
            return (is_name || fixed_zone(word) == self.zone).then_some(());
        } else {
            // An abbreviation such as CST names several zones, so only full names are looked up.
            let by_name = || TimeZone::get(word).ok().filter(|_| word.contains('/'));
            self.zone = Some(fixed_zone(word).or_else(by_name)?);
        }
        Some(())
    }

    /// Every date that this could be.
    fn dates(&self, order: Option<DateOrder>) -> Vec<Date> {
        let date = |year: &str, month: Option<i8>, day: &str| {
            let year = match year.len() {
                2 => 2000 + year.parse::<i16>().ok()?,
                4 => year.parse().ok()?,
                _ => return None,
            };
            Date::new(year, month?, day.parse().ok()?).ok()
        };
        let numeric = |year, month: &str, day| date(year, month.parse().ok(), day);
        let candidates = match (&self.numbers[..], self.month, order) {
            (&[year, day], Some(month), _) if year.len() == 4 => vec![date(year, Some(month), day)],
            (&[day, year], Some(month), _) => vec![date(year, Some(month), day)],
            (&[year, month, day], None, _) if year.len() == 4 => vec![numeric(year, month, day)],
            (&[day, month, year], None, Some(DateOrder::Dmy))
            | (&[month, day, year], None, Some(DateOrder::Mdy)) => vec![numeric(year, month, day)],
            (&[a, b, c], None, None) => vec![numeric(c, b, a), numeric(c, a, b), numeric(a, b, c)],
            _ => Vec::new(),
        };
        let mut dates: Vec<_> = candidates.into_iter().flatten().collect();
        dates.dedup();
        dates
    }
}

/// The number, from 1, of the name that `word` spells out or shortens.
fn find_name(names: &[&str], word: &str) -> Option<i8> {
    let word = word.to_ascii_lowercase();
    let found = (1..).zip(names).find(|(_, name)| word.len() >= 3 && name.starts_with(&word));
    found.map(|(number, _)| number)
}
