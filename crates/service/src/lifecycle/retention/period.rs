//! A length of retention, as people write it.

use std::fmt;
use std::str::FromStr;

use runfacts_model::Nanos;
use runfacts_model::time::{self, DAY, HOUR, SECOND};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Such as `30d`, `12h`, `7y` or `forever`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, schemars::JsonSchema)]
#[schemars(inline, with = "String")]
pub enum Period {
    For(Nanos),
    Forever,
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        if text == "forever" {
            return Ok(Self::Forever);
        }
        if text.ends_with('m') {
            return Err("`m` could mean minutes or months; write it in hours or days, such as \"180d\"");
        }
        // A year is taken long, since a duty to keep is counted by the calendar.
        let in_years = |years| time::parse_duration(&format!("{years}d")).map(|days| days.saturating_mul(366));
        match text.strip_suffix('y').map_or_else(|| time::parse_duration(&text), in_years) {
            Some(length) if length >= SECOND => Ok(Self::For(length)),
            Some(_) => Err("that would remove everything as it arrives; to keep it all, write \"forever\""),
            None => Err("expected a length of time such as \"12h\", \"30d\" or \"7y\", or \"forever\""),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Forever => f.write_str("forever"),
            Self::For(length) if length % DAY == 0 => write!(f, "{}d", length / DAY),
            Self::For(length) if length % HOUR == 0 => write!(f, "{}h", length / HOUR),
            Self::For(length) => write!(f, "{}s", length / SECOND),
        }
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).unwrap_or_default().parse().map_err(de::Error::custom)
    }
}
