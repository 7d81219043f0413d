//! A table whose rows come from the host.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};

use super::hints;
use crate::Hint;
use crate::messages::{Pipes, Request};

pub type Host = Arc<Mutex<Pipes<BufReader<File>, File>>>;

/// What the engine's operators are tuned for.
const BATCH_ROWS: usize = 8192;

#[derive(Clone)]
pub struct Table {
    pub host: Host,
    /// Its position among the host's tables.
    pub at: usize,
    pub schema: SchemaRef,
    pub rows: usize,
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table {}", self.at)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[usize]>::to_vec);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(self.schema.project(&columns)?)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let hints = filters.iter().filter_map(|filter| hints::of(filter, &self.schema)).collect();
        Ok(Arc::new(Scan { table: self.clone(), columns, hints, properties: Arc::new(properties) }))
    }
}

#[derive(Debug, Clone)]
struct Scan {
    table: Table,
    columns: Vec<usize>,
    hints: Vec<Hint>,
    properties: Arc<PlanProperties>,
}

impl Scan {
    /// Until the end, or until `take` gives false.
    fn read(self, mut take: impl FnMut(RecordBatch) -> bool) -> io::Result<()> {
        static SCANS: AtomicUsize = AtomicUsize::new(0);
        let Self { table, columns, hints, .. } = self;
        let (scan, host) =
            (SCANS.fetch_add(1, Ordering::Relaxed), || table.host.lock().unwrap_or_else(PoisonError::into_inner));
        let next = || {
            let mut host = host();
            host.send(&Request::Next { scan })?;
            host.receive_batch()
        };
        host().send(&Request::Open { scan, table: table.at, columns, hints })?;
        while let Some(batch) = next()? {
            let slice = |first| batch.slice(first, BATCH_ROWS.min(batch.num_rows() - first));
            if !(0..batch.num_rows()).step_by(BATCH_ROWS).map(slice).all(&mut take) {
                break;
            }
        }
        host().send(&Request::Close { scan })
    }
}

impl DisplayAs for Scan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Scan: {} columns, {} filters known to the store", self.columns.len(), self.hints.len())
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "Scan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        Ok(Arc::new(Statistics::new_unknown(&self.schema()).with_num_rows(Precision::Inexact(self.table.rows))))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema(), 4);
        let (scan, batches) = (self.clone(), stream.tx());
        stream.spawn_blocking(move || Ok(scan.read(|batch| batches.blocking_send(Ok(batch)).is_ok())?));
        Ok(stream.build())
    }
}
