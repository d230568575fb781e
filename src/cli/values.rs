//! Parses the values of flags.

use std::time::Duration;

use crate::store::local::index::Limits;

const DAY_SECS: u64 = 24 * 60 * 60;
/// Ten years. It keeps sums of times far from overflow.
const LONGEST: Duration = Duration::from_secs(3653 * DAY_SECS);
/// The largest request and its items must fit the three quarters that large calls may use.
const MIN_INFLIGHT_BYTES: u64 = 32 << 20;
const MAX_WORKERS: u64 = 1024;

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text.trim()).ok().filter(|&length| length <= LONGEST);
    duration
        .ok_or_else(|| "give a number and a unit, such as 90s, 12h or 7d, up to 10 years".into())
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|length| !length.is_zero())
        .ok_or_else(|| "it must be above 0".into())
}

pub fn window_secs(text: &str) -> Result<u32, String> {
    let secs = duration(text)?.as_secs() as u32;
    Some(secs).filter(|&secs| secs >= 1).ok_or_else(|| "it must be at least 1s".into())
}

/// A number of days, which may have a fraction, as seconds.
pub fn days(text: &str) -> Result<u32, String> {
    let secs = text.parse::<f64>().map(|days| days * DAY_SECS as f64).ok();
    let secs = secs.filter(|secs| (1.0..=LONGEST.as_secs_f64()).contains(secs));
    secs.map(|secs| secs as u32).ok_or_else(|| "give a number of days above 0, up to 3653".into())
}

pub fn switch(text: &str) -> Result<bool, String> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("give 1, true, yes or on; or 0, false, no or off".into()),
    }
}

pub fn count(text: &str) -> Result<u64, String> {
    let count = text.trim().replace('_', "").parse::<i64>().ok().filter(|&count| count >= 1);
    count.map(|count| count as u64).ok_or_else(|| "give a whole number above 0".into())
}

pub fn entries_per_user(text: &str) -> Result<u64, String> {
    let most = Limits::MAX_ENTRIES_PER_USER;
    Some(count(text)?).filter(|&count| count <= most).ok_or_else(|| format!("the most is {most}"))
}

pub fn size(text: &str) -> Result<u64, String> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit_bytes = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "kib" | "ki" => Some(1 << 10),
        "mib" | "mi" => Some(1 << 20),
        "gib" | "gi" => Some(1 << 30),
        _ => None,
    };
    let bytes = unit_bytes.zip(count(number).ok()).and_then(|(unit, n)| n.checked_mul(unit));
    bytes.ok_or_else(|| "give a whole number of bytes above 0, or of KiB, MiB or GiB".into())
}

pub fn inflight_size(text: &str) -> Result<u64, String> {
    let bytes = Some(size(text)?).filter(|&bytes| bytes >= MIN_INFLIGHT_BYTES);
    bytes.ok_or_else(|| "it must be at least 32MiB, so that the largest request fits".into())
}

pub fn workers(text: &str) -> Result<usize, String> {
    let count = count(text).ok().filter(|&count| count <= MAX_WORKERS);
    count
        .map(|count| count as usize)
        .ok_or_else(|| format!("give a number from 1 to {MAX_WORKERS}"))
}

/// A variable that has no flag. An empty one is unset.
pub fn variable<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    let parsed = Some(value.trim()).filter(|value| !value.is_empty()).map(parse).transpose();
    parsed.map_err(|rule| format!("invalid value {value:?} for {name}: {rule}"))
}
