//! The rows of `spans` and `events`, from the records of some homes. A resend counts once.

use std::ops::Range;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use foldhash::{HashMap, HashSet};
use runfacts_fold::rows::{self, Row};
use runfacts_model::limits::LINKED_RUNS;
use runfacts_model::link::Named;
use runfacts_model::record::FieldSet;
use runfacts_model::{Field, Home, Link, Nanos, Tenant, TraceId};
use runfacts_store::telemetry::Records;

use super::records::{Column, Of};
use super::scan::batch;
use crate::{Result, Service};

pub struct RecordScan {
    pub tenant: Tenant,
    /// For what is outside any run.
    pub time: Range<Nanos>,
    pub of: Of,
    pub columns: Vec<&'static Column>,
    pub schema: SchemaRef,
}

#[derive(Clone, Copy)]
pub struct Selected {
    pub id: TraceId,
    pub is_run: bool,
}

impl RecordScan {
    pub fn read(&self, service: &Service, selected: &[Selected]) -> Result<RecordBatch> {
        let homes = Vec::from_iter(selected.iter().map(|home| Home { tenant: self.tenant, id: home.id }));
        let records = service.telemetry.records(&homes)?;
        match self.of {
            Of::Spans if self.columns.iter().any(|column| column.is_counted()) => {
                self.batch(selected, rows::counted_spans(records.by_home(), &service.settings))
            }
            Of::Spans => self.batch(selected, rows::spans(records.by_home())),
            Of::Events => {
                let sharing = self.sharing_a_run_id(service, &records)?;
                let alone = rows::events(records.by_home().filter(|(home, _)| !sharing.contains(&home.id)));
                service.fold(self.tenant, &sharing, &[], |folded| {
                    self.batch(selected, [alone, folded.event_rows(&sharing)].concat())
                })?
            }
        }
    }

    /// The homes that name a `run_id` which some other home names too.
    fn sharing_a_run_id(&self, service: &Service, records: &Records) -> Result<Vec<TraceId>> {
        let mut naming: HashMap<Link, Vec<TraceId>> = HashMap::default();
        for (home, records) in records.by_home() {
            for name in records.iter().filter_map(|record| record.text(Field::RunId)) {
                let homes = naming.entry(Link::new(self.tenant, Named::Run, name.as_bytes())).or_default();
                homes.extend((homes.last() != Some(&home.id)).then_some(home.id));
            }
        }
        let offers = service.telemetry.linked(self.tenant, &Vec::from_iter(naming.keys().copied()), LINKED_RUNS)?;
        let is_another = |(link, id): &(Link, TraceId)| naming.get(link).is_some_and(|homes| homes[..] != [*id]);
        let shared: HashSet<Link> = offers.into_iter().filter(is_another).map(|(link, _)| link).collect();
        let mut sharing = Vec::from_iter(shared.iter().flat_map(|link| &naming[link]).copied());
        sharing.sort_unstable();
        sharing.dedup();
        Ok(sharing)
    }

    fn batch(&self, selected: &[Selected], mut rows: Vec<Row<'_>>) -> Result<RecordBatch> {
        let runs: HashSet<TraceId> = selected.iter().filter(|home| home.is_run).map(|home| home.id).collect();
        rows.retain(|row| self.time.contains(&row.record.head.start) || runs.contains(&row.home));
        let present = rows.iter().fold(FieldSet::EMPTY, |all, row| all | row.record.fields());
        batch(self.schema.clone(), self.columns.iter().map(|column| column.read(&rows, present)).collect(), rows.len())
    }
}
