//! What needs attention, the trend and its releases, in one answer.

use serde::Serialize;

use super::{Attention, Trend};
use crate::read::Params;
use crate::releases::ReleaseList;
use crate::{Caller, Result, Service};

/// The filters that releases have too.
const OF_RELEASES: [&str; 5] = ["from", "to", "service", "agent", "environment"];

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Overview {
    #[serde(flatten)]
    pub attention: Attention,
    pub trend: Trend,
    #[serde(flatten)]
    pub releases: ReleaseList,
}

impl Service {
    /// Takes `every` and the filters of runs. What needs attention does so however old it is, so `from` and `to` are
    /// for the trend and the releases alone.
    pub fn overview(&self, caller: &Caller, params: Params) -> Result<Overview> {
        let only =
            |is_kept: fn(&str) -> bool| Params(params.0.iter().filter(|(name, _)| is_kept(name)).cloned().collect());
        Ok(Overview {
            trend: self.trend(caller, params.clone())?,
            attention: self.attention(caller, only(|name| !["every", "from", "to"].contains(&name)))?,
            releases: self.releases(caller, only(|name| OF_RELEASES.contains(&name)))?,
        })
    }
}
