//! Every text that the control store holds for a tenant, for `runfacts privacy scan`.

use runfacts_model::Tenant;

use super::{Result, SCHEMA};
use crate::database::{Database, Sql, Value};

const ROWS_AT_ONCE: usize = 50_000;

/// Gives each text with the name of its table. The ledger's entries are compressed, and are not among them.
pub fn each_text(control: &Database, tenant: Tenant, mut take: impl FnMut(&'static str, &str)) -> Result<()> {
    for table in tables_with_text() {
        let all = format!("SELECT * FROM {table} WHERE tenant = ?1");
        let Some(first) = control.first(&format!("{all} LIMIT 1"), &[&tenant])? else { continue };
        let order = Vec::from_iter((1..=first.0.len()).map(|column| column.to_string())).join(", ");
        let page = format!("{all} ORDER BY {order} LIMIT ?2 OFFSET ?3");
        for skip in (0usize..).step_by(ROWS_AT_ONCE) {
            let rows = control.query(&page, &[&tenant, &ROWS_AT_ONCE, &skip])?;
            for value in rows.iter().flat_map(|row| &row.0) {
                if let Value::Text(Some(text)) = value {
                    take(table, text);
                }
            }
            if rows.len() < ROWS_AT_ONCE {
                break;
            }
        }
    }
    Ok(())
}

/// Read from the schema, so that a new table cannot be forgotten.
fn tables_with_text() -> impl Iterator<Item = &'static str> {
    let created = SCHEMA.migrations.iter().flat_map(|migration| migration.split("CREATE TABLE ").skip(1));
    created.filter_map(|rest| {
        let (name, columns) = rest.split_once(") STRICT")?.0.split_once(" (")?;
        (columns.contains(" tenant INTEGER") && columns.contains(" TEXT")).then_some(name)
    })
}
