//! `[limits]` in the config.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Deserializer, de};

/// Each limit holds for each tenant by itself. Nothing is limited by default.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub records_per_second: Option<NonZeroU64>,
    pub bytes_per_second: Option<Size>,
    pub calls_per_second: Option<NonZeroU64>,
    pub stored_records: Option<NonZeroU64>,
    /// A tenant's own limits outrank those above.
    pub tenants: BTreeMap<String, Config>,
}

impl Config {
    pub fn over(&self, others: &Self) -> Self {
        Self {
            records_per_second: self.records_per_second.or(others.records_per_second),
            bytes_per_second: self.bytes_per_second.or(others.bytes_per_second),
            calls_per_second: self.calls_per_second.or(others.calls_per_second),
            stored_records: self.stored_records.or(others.stored_records),
            tenants: BTreeMap::new(),
        }
    }
}

/// Bytes, written such as `"20 MiB"` or `"500kB"`.
#[derive(Debug, Clone, Copy)]
pub struct Size(pub u64);

impl Size {
    fn parse(text: &str) -> Option<Self> {
        let (amount, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        let unit = unit.trim().to_ascii_lowercase();
        let (prefix, base) = unit.strip_suffix("ib").map_or((unit.strip_suffix('b')?, 1e3), |prefix| (prefix, 1024.0));
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
        let bytes = amount.trim().parse::<f64>().ok()? * f64::powi(base, power as i32);
        (bytes >= 1.0).then_some(Self(bytes as u64))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = String::deserialize(deserializer).ok().and_then(|text| Self::parse(&text));
        parsed.ok_or_else(|| de::Error::custom(r#"expected a size in quotes, such as "500 kB" or "20 MiB""#))
    }
}
