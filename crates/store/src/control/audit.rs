//! The rows of the audit log. Nothing here edits one.

use std::ops::Range;

use runfacts_model::{Nanos, Tenant};

use super::Result;
use crate::database::{Database, Row, Sql};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AuditRow {
    pub number: u64,
    pub time: Nanos,
    pub act: String,
    pub by: String,
    pub details: String,
    pub previous: [u8; 32],
    pub hash: [u8; 32],
    pub seal: Option<[u8; 32]>,
}

#[derive(Debug, Clone)]
pub struct AuditQuery {
    pub oldest_first: bool,
    /// Only what comes after this number, in that order.
    pub past: Option<i64>,
    pub time: Range<Nanos>,
    /// A whole act, or the part before its dot.
    pub act: Option<String>,
    pub by: Option<String>,
    pub limit: usize,
}

impl AuditQuery {
    pub fn newest(limit: usize) -> Self {
        Self { oldest_first: false, past: None, time: Nanos::MIN..Nanos::MAX, act: None, by: None, limit }
    }

    pub fn oldest(limit: usize) -> Self {
        Self { oldest_first: true, ..Self::newest(limit) }
    }
}

pub trait AuditStore {
    /// Adds the row that `next` makes of the last one. Processes take turns, and `next` must not use the store.
    fn append_audit(&self, tenant: Tenant, next: &dyn Fn(Option<AuditRow>) -> AuditRow) -> Result<()>;

    fn audit_rows(&self, tenant: Tenant, query: &AuditQuery) -> Result<Vec<AuditRow>>;

    /// Removes the rows up to this number, and it too.
    fn drop_audit(&self, tenant: Tenant, through: u64) -> Result<()>;
}

impl AuditStore for Database {
    fn append_audit(&self, tenant: Tenant, next: &dyn Fn(Option<AuditRow>) -> AuditRow) -> Result<()> {
        self.transaction(&format!("{} audit", tenant.0), |sql| {
            let AuditRow { number, time, act, by, details, previous, hash, seal } =
                next(select(sql, tenant, &AuditQuery::newest(1))?.pop());
            let add = "INSERT INTO audit VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)";
            sql.execute(add, &[&tenant, &number, &time, &act, &by, &details, &previous, &hash, &seal]).map(drop)
        })
    }

    fn audit_rows(&self, tenant: Tenant, query: &AuditQuery) -> Result<Vec<AuditRow>> {
        select(self, tenant, query)
    }

    fn drop_audit(&self, tenant: Tenant, through: u64) -> Result<()> {
        self.execute("DELETE FROM audit WHERE tenant = ?1 AND number <= ?2", &[&tenant, &through]).map(drop)
    }
}

fn select(sql: &dyn Sql, tenant: Tenant, query: &AuditQuery) -> Result<Vec<AuditRow>> {
    let AuditQuery { oldest_first, past, time, act, by, limit } = query;
    let (beyond, order, start) = if *oldest_first { (">", "ASC", i64::MIN) } else { ("<", "DESC", i64::MAX) };
    let select = format!(
        "SELECT number, time, act, author, details, previous, hash, seal FROM audit
         WHERE tenant = ?1 AND number {beyond} ?2 AND time >= ?3 AND time < ?4 AND (author = ?5 OR ?5 = '')
             AND (act = ?6 OR ?6 = '' OR substr(act, 1, length(?6) + 1) = ?6 || '.')
         ORDER BY number {order} LIMIT ?7"
    );
    let [act, by] = [act, by].map(|text| text.as_deref().unwrap_or_default());
    let rows = sql.query(&select, &[&tenant, &past.unwrap_or(start), &time.start, &time.end, &by, &act, limit])?;
    rows.iter().map(audit_row).collect()
}

fn audit_row(row: &Row) -> Result<AuditRow> {
    Ok(AuditRow {
        number: row.get(0)?,
        time: row.get(1)?,
        act: row.get(2)?,
        by: row.get(3)?,
        details: row.get(4)?,
        previous: row.get(5)?,
        hash: row.get(6)?,
        seal: row.get(7)?,
    })
}
