//! Numbers and times as people read them.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Older times are listed by their date, as `ls` does.
const RECENT: SignedDuration = SignedDuration::from_hours(180 * 24);

pub fn count(number: f64) -> String {
    indicatif::HumanCount(number.round() as u64).to_string()
}

pub fn plural(number: f64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1.0 { "" } else { "s" })
}

pub fn duration(millis: f64) -> String {
    let seconds = (millis / 1e3).round() as u64;
    match millis {
        0.0 => "0 ms".into(),
        ..0.05 => "<0.1 ms".into(),
        ..9.95 => format!("{millis:.1} ms"),
        ..999.5 => format!("{millis:.0} ms"),
        ..59_950.0 => format!("{:.1} s", millis / 1e3),
        _ if seconds < 3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ if seconds < 86_400 => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d {:02}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// A model call often costs a fraction of a cent, so small amounts keep two significant digits.
pub fn dollars(amount: f64) -> String {
    let decimals = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 9.0) } else { 2.0 };
    let text = format!("${amount:.*}", decimals as usize);
    let cents = text.len() + 2 - decimals as usize;
    text[..text.trim_end_matches('0').len().max(cents)].into()
}

pub fn percent(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        share if !share.is_finite() => String::new(),
        share if share > 0.0 && share < 1.0 => "<1%".into(),
        share if share > 99.0 && share < 100.0 => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

/// A figure of a named question.
pub fn quantity(unit: &str, number: f64) -> String {
    match unit {
        "ms" => duration(number),
        "usd" => dollars(number),
        "share" if number > 0.0 && number < 0.0005 => "<0.1%".into(),
        "share" if number > 0.9995 && number < 1.0 => ">99.9%".into(),
        "share" => format!("{:.1}%", 100.0 * number),
        "share_change" => format!("{:+.1} pts", 100.0 * number),
        "relative_change" => format!("{:+.0}%", 100.0 * number),
        "count" if number.fract() == 0.0 || number >= 100.0 => count(number),
        _ => format!("{number:.2}"),
    }
}

pub fn bytes(number: f64) -> String {
    indicatif::HumanBytes(number as u64).to_string()
}

/// In the local time zone, as are the next two.
pub fn time(text: &str) -> String {
    local(text, |_| "%Y-%m-%d %H:%M:%S %Z")
}

pub fn short_time(text: &str) -> String {
    local(
        text,
        |time| if Timestamp::now().duration_since(time).abs() < RECENT { "%b %e %H:%M:%S" } else { "%Y-%m-%d %H:%M" },
    )
}

fn local(text: &str, format: impl FnOnce(Timestamp) -> &'static str) -> String {
    let shown = |time: Timestamp| time.to_zoned_datetime(TimeZone::system()).strftime(format(time)).to_string();
    text.parse().map_or_else(|_| text.into(), shown)
}

/// How long after `start` something happened.
pub fn offset(start: &str, time: &str) -> String {
    let (Ok(start), Ok(time)) = (start.parse::<Timestamp>(), time.parse::<Timestamp>()) else { return String::new() };
    let millis = time.duration_since(start).as_millis_f64();
    format!("{}{}", if millis < 0.0 { '-' } else { '+' }, duration(millis.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_shows_a_whole_unit_in_the_smaller_one() {
        let shown = [0.01, 9.96, 999.6, 59_960.0, 3_599_600.0, 90_000_000.0].map(duration);
        assert_eq!(shown, ["<0.1 ms", "10 ms", "1.0 s", "1m 00s", "1h 00m", "1d 01h"]);
    }

    #[test]
    fn small_amounts_and_shares_are_not_shown_as_nothing() {
        assert_eq!([0.0, 0.000_546, 0.25, 1234.5].map(dollars), ["$0.00", "$0.00055", "$0.25", "$1234.50"]);
        assert_eq!([0.0, 1.0, 500.0, 999.0].map(|part| percent(part, 1000.0)), ["0%", "<1%", "50%", ">99%"]);
        assert_eq!(percent(3.0, 0.0), "", "a queue whose capacity is not known");
    }
}
