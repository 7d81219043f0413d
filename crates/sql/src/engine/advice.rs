//! What a query's author is told about a mistake: the engine's errors, and joins that would quietly match nothing.

use datafusion::common::Column;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};

use crate::{Error, Limits};

const OF_UNNEST: &str = "unnest a column in the select list, as in `select unnest(findings) from runs`";

pub fn explain(error: &DataFusionError, limits: &Limits, tables: &[String]) -> Error {
    let message = match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => return Error::out_of_memory(limits),
        DataFusionError::IoError(error) => return Error::failed(error),
        DataFusionError::SQL(error, _) => error.to_string(),
        DataFusionError::Plan(message) => message.replace("datafusion.public.", ""),
        other => other.message().into_owned(),
    };
    Error::Refused(match message.as_str() {
        "table function 'unnest' not found" => OF_UNNEST.into(),
        text if text.contains("OuterReferenceColumn") && text.contains("List(") => OF_UNNEST.into(),
        text if text.contains("single SQL statement") => "give one statement at a time".into(),
        text if text.starts_with("table '") => format!("{text}. The tables are {}", tables.join(", ")),
        text if text.starts_with("No field named") => format!(
            "{} `runfacts sql` lists the columns. A text goes in single quotes",
            text.lines().next().unwrap_or(text)
        ),
        _ => message,
    })
}

#[derive(PartialEq)]
enum RunName {
    Id,
    /// The application's own.
    Own,
}

/// `run_id` is the application's name for a run in a table that also has the run's id, and is that id in the others.
pub fn check_joins(plan: &LogicalPlan) -> Result<()> {
    let check = |node: &LogicalPlan| {
        let name = |expr: &Expr| node.inputs().into_iter().find_map(|input| run_name(input, expr.try_as_col()?));
        let differ = |left: &Expr, right: &Expr| name(left).zip(name(right)).is_some_and(|(a, b)| a != b);
        let is_wrong = |expr: &Expr| {
            Ok(matches!(expr, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if differ(left, right)))
        };
        let (pairs, condition) = match node {
            LogicalPlan::Join(join) => (&join.on[..], join.filter.as_ref()),
            LogicalPlan::Filter(filter) => (&[][..], Some(&filter.predicate)),
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        if pairs.iter().any(|(left, right)| differ(left, right))
            || condition.map_or(Ok(false), |c| c.exists(is_wrong))?
        {
            return Err(DataFusionError::Plan(
                "`run_id` of runs, spans and events is the application's own name for a run, and not its id. Join \
                 `runs.id` to `trace_id` of spans and events, and to `run_id` of the other tables"
                    .into(),
            ));
        }
        Ok(TreeNodeRecursion::Continue)
    };
    plan.apply_with_subqueries(check).map(drop)
}

/// Follows a column of the plan's output back to its table.
fn run_name(plan: &LogicalPlan, column: &Column) -> Option<RunName> {
    const IDS: [&str; 2] = ["id", "trace_id"];
    let at = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => match column.name() {
            "run_id" if IDS.iter().any(|id| scan.source.schema().index_of(id).is_ok()) => Some(RunName::Own),
            name => (name == "run_id" || IDS.contains(&name)).then_some(RunName::Id),
        },
        LogicalPlan::SubqueryAlias(alias) => run_name(&alias.input, &alias.input.schema().qualified_field(at).into()),
        LogicalPlan::Projection(select) => run_name(&select.input, select.expr[at].clone().unalias().try_as_col()?),
        LogicalPlan::Join(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Aggregate(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_) => plan.inputs().into_iter().find_map(|input| run_name(input, column)),
        _ => None,
    }
}
