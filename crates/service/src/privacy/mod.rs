//! Checks on the promise that no text is kept.
//!
//! | File | Job |
//! |---|---|
//! | `search` | Goes through everything that is stored for a tenant, decoded |
//! | here | `runfacts privacy scan` |
//! | `canaries` | The server's part of `runfacts privacy test` |

mod canaries;
mod search;

use std::collections::BTreeMap;

pub use canaries::{CANARY_HEADER, CanaryReport};
use regex::RegexBuilder;
use runfacts_model::{Class, TraceId};
use schemars::JsonSchema;
pub use search::Store;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::search::Search;
use crate::access::Permission;
use crate::audit::Act;
use crate::{Caller, Error, Result, Service};

/// Anything shorter is in nearly every id.
const SHORTEST: usize = 3;
const LONGEST: usize = 1_000;

/// Runs named for each place.
const EXAMPLES: usize = 5;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScanQuestion {
    /// Found in any letter case, and as part of a longer value.
    pub text: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Scan {
    /// Where the text itself is stored.
    pub found: Vec<Match>,
    /// Where its pseudonym or keyed digest is stored in its place.
    pub stand_ins: Vec<Match>,
    /// How many items of each store were searched. `content` is there only for a caller who may read it.
    pub searched: BTreeMap<Store, u64>,
    /// Whether there may be captured content that was not searched.
    pub content_skipped: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "ScanMatch")]
pub struct Match {
    pub store: Store,
    pub field: String,
    pub count: u64,
    /// The first few.
    pub runs: Vec<TraceId>,
}

impl Service {
    /// Neither the answer nor the audit log quotes the text, or anything around it.
    pub fn privacy_scan(&self, caller: &Caller, question: ScanQuestion) -> Result<Scan> {
        let (tenant, text) = (caller.may(Permission::Evidence)?, question.text.trim());
        if !(SHORTEST..=LONGEST).contains(&text.chars().count()) {
            return Err(Error::Invalid(format!("`text` must have from {SHORTEST} to {LONGEST} characters")));
        }
        // Repeated searches would spell a value out, so they need the same permission as reading it.
        let with_content = self.may_read_content(caller)?;
        self.audit(caller, Act::PrivacyScan, json!({"content": with_content}))?;

        let key = self.pseudonym_key.for_tenant(tenant);
        let stand_ins =
            [Class::Person, Class::Id].map(|class| key.stand_in(class, text.as_bytes()).as_str().to_owned());
        let pattern = format!("{}|{}", regex::escape(text), stand_ins.join("|"));
        let pattern = RegexBuilder::new(&pattern).case_insensitive(true).build();
        let pattern = pattern.map_err(|_| Error::Invalid("`text` is too long to search for".into()))?;

        let mut matches: BTreeMap<(bool, Store, String), (u64, Vec<TraceId>)> = BTreeMap::new();
        let mut note = |store, field: &str, run: Option<TraceId>, matched: &str| {
            let is_stand_in = stand_ins.iter().any(|stand_in| stand_in == matched);
            let (count, runs) = matches.entry((is_stand_in, store, field.into())).or_default();
            *count += 1;
            runs.extend(run.filter(|run| runs.len() < EXAMPLES && !runs.contains(run)));
        };
        let searched = self.search_everything(tenant, with_content, Search::new(&pattern, &mut note))?;

        let content_skipped =
            !with_content && self.grants(caller)?.grants.iter().any(|grant| grant.key_destroyed_at.is_none());
        let mut scan = Scan { found: Vec::new(), stand_ins: Vec::new(), searched, content_skipped };
        for ((is_stand_in, store, field), (count, runs)) in matches {
            let list = if is_stand_in { &mut scan.stand_ins } else { &mut scan.found };
            list.push(Match { store, field, count, runs });
        }
        Ok(scan)
    }
}
