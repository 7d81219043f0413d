//! The parts of a `WHERE` that the store can use to read less.

use arrow::datatypes::Schema;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use datafusion::scalar::ScalarValue;

use crate::Hint;

pub fn of(filter: &Expr, schema: &Schema) -> Option<Hint> {
    let column = |expr: &Expr| schema.index_of(&expr.try_as_col()?.name).ok();
    let text = |expr: &Expr| Some(expr.as_literal()?.try_as_str()??.to_owned());
    match filter {
        Expr::InList(list) if !list.negated => {
            Some(Hint::Among(column(&list.expr)?, list.list.iter().map(text).collect::<Option<_>>()?))
        }
        // The planner writes a short list in this way.
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => match (of(left, schema)?, of(right, schema)?)
        {
            (Hint::Among(a, some), Hint::Among(b, more)) if a == b => Some(Hint::Among(a, [some, more].concat())),
            _ => None,
        },
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let at = column(left)?;
            match (op, right.as_literal()?) {
                (Operator::Gt | Operator::GtEq, ScalarValue::TimestampNanosecond(Some(time), _)) => {
                    Some(Hint::During(at, *time..i64::MAX))
                }
                (Operator::Lt | Operator::LtEq, ScalarValue::TimestampNanosecond(Some(time), _)) => {
                    Some(Hint::During(at, i64::MIN..time.saturating_add(1)))
                }
                (Operator::Eq, _) => Some(Hint::Among(at, vec![text(right)?])),
                _ => None,
            }
        }
        _ => None,
    }
}
