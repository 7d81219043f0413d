//! The newest runs of a selection, each with its exact sequence. A summary has no order, so their records are read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use runfacts_fold::sequence::Visit;
use runfacts_model::TraceId;
use runfacts_model::limits::SPANS_WALKED;
use runfacts_model::query::{List, Selection};
use runfacts_model::summary::Summary;

use crate::{Result, Service};

/// In a hurry, these are read whatever it takes, and show what more would cost.
const FIRST_RUNS: usize = 25;

/// Spans folded together, to bound the memory.
const SPANS_AT_ONCE: usize = 20_000;

pub(crate) struct Walked {
    pub summary: Arc<Summary>,
    pub visits: Vec<Visit>,
}

fn spans(summary: &Summary) -> usize {
    summary.run.as_ref().map_or(0, |run| run.span_count as usize)
}

impl Service {
    /// Newest first: `most` runs, or those that fit the limit on spans and, if there is one, the time. Runs that lie far
    /// apart cost a hundred times as much to read as neighbours, so no one number suits every filter.
    pub(crate) fn walk(&self, selection: Selection, most: usize, time: Option<Duration>) -> Result<Vec<Walked>> {
        let (began, tenant) = (Instant::now(), selection.tenant);
        let mut list = List { selection, after: None, limit: if time.is_some() { FIRST_RUNS.min(most) } else { most } };
        let (mut walked, mut spans_read) = (Vec::new(), 0);
        while list.limit > 0 {
            let round = Instant::now();
            let page = self.telemetry.list(&list)?;
            let mut left = &page[..];
            while !left.is_empty() && spans_read < SPANS_WALKED {
                let (mut ids, enough) = (Vec::<TraceId>::new(), spans_read + SPANS_AT_ONCE);
                while let Some((_, summary)) = left.get(ids.len()).filter(|_| spans_read < enough) {
                    spans_read += spans(summary);
                    ids.push(summary.id);
                }
                let visits: Vec<_> =
                    self.fold(tenant, &ids, &[], |folded| ids.iter().map(|id| folded.sequence(*id)).collect())?;
                let of_run =
                    |((_, summary), visits): (&(_, Arc<Summary>), _)| Walked { summary: summary.clone(), visits };
                walked.extend(left.iter().zip(visits).map(of_run));
                left = &left[ids.len()..];
            }
            let Some(time) = time.filter(|_| page.len() == list.limit && spans_read < SPANS_WALKED) else { break };
            let rounds_left = time.saturating_sub(began.elapsed()).div_duration_f64(round.elapsed());
            list.after = page.last().map(|(position, _)| *position);
            // The newest runs are often cached, and say too little about the rest for one long leap.
            list.limit = ((rounds_left.min(4.0) * page.len() as f64) as usize).min(most - walked.len());
            // So few would not be worth another scan.
            if list.limit < FIRST_RUNS.min(most - walked.len()) {
                break;
            }
        }
        Ok(walked)
    }
}
