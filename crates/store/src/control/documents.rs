//! Small things that are always read whole, each as one JSON document with an id and perhaps a key.

use runfacts_model::Tenant;

use super::Result;
use crate::database::{Database, Params, Sql};

macro_rules! kinds {
    ($($kind:ident = $name:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Kind { $($kind),+ }

        impl Kind {
            /// As it is stored, and as messages name it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$kind => $name),+ }
            }
        }
    };
}

kinds! {
    Alert = "alert",
    Alias = "alias",
    Clock = "clock",
    Erasure = "erasure",
    Expiry = "expiry",
    Hold = "hold",
    Retention = "retention",
    Tombstones = "tombstones",
    Policy = "policy",
    Retired = "total of removed runs",
    Session = "session",
    Silence = "silence",
    Stop = "stop",
    Use = "use",
    Review = "review",
    Grant = "grant",
    ContentReader = "content reader",
}

/// Newest first, but for `After`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which<'a> {
    /// Those that still need the server's attention.
    Open,
    Newest(usize),
    Id(u64),
    Key(&'a str),
    Before {
        id: u64,
        limit: usize,
    },
    /// Oldest first.
    After {
        id: u64,
        limit: usize,
    },
}

/// Makes a new document's body from its id and the body of the newest one so far. It must not use the store.
pub type Body<'a> = &'a dyn Fn(u64, Option<&str>) -> String;

pub trait DocumentStore {
    /// An id that the tenant has never had for this kind. They start at 1.
    fn next_id(&self, tenant: Tenant, kind: Kind) -> Result<u64>;

    /// Adds a document under the next id, and gives that. `None`, and no change, if one has that key already.
    /// Documents added this way appear in the order of their ids and without gaps, whichever process adds them.
    fn add_document(
        &self,
        tenant: Tenant,
        kind: Kind,
        key: Option<&str>,
        is_open: bool,
        body: Body,
    ) -> Result<Option<u64>>;

    /// Adds the document, or replaces the one with its id, whose key stays.
    fn put_document(&self, tenant: Tenant, kind: Kind, id: u64, is_open: bool, body: &str) -> Result<()>;

    /// False, and no change, if its body is no longer `old`.
    fn replace_document(
        &self,
        tenant: Tenant,
        kind: Kind,
        id: u64,
        old: &str,
        is_open: bool,
        new: &str,
    ) -> Result<bool>;

    fn remove_document(&self, tenant: Tenant, kind: Kind, id: u64) -> Result<()>;

    /// Gives how many had a lower id.
    fn remove_documents_before(&self, tenant: Tenant, kind: Kind, id: u64) -> Result<u64>;

    /// Their bodies.
    fn documents(&self, tenant: Tenant, kind: Kind, which: Which) -> Result<Vec<String>>;
}

impl DocumentStore for Database {
    fn next_id(&self, tenant: Tenant, kind: Kind) -> Result<u64> {
        next_id(self, tenant, kind)
    }

    fn add_document(
        &self,
        tenant: Tenant,
        kind: Kind,
        key: Option<&str>,
        is_open: bool,
        body: Body,
    ) -> Result<Option<u64>> {
        self.transaction(&format!("{} {}", tenant.0, kind.as_str()), |sql| {
            if let Some(key) = key
                && !select(sql, tenant, kind, Which::Key(key))?.is_empty()
            {
                return Ok(None);
            }
            let id = next_id(sql, tenant, kind)?;
            let body = body(id, select(sql, tenant, kind, Which::Newest(1))?.first().map(String::as_str));
            let add = "INSERT INTO documents VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
            sql.execute(add, &[&tenant, &kind.as_str(), &id, &key, &is_open, &body])?;
            Ok(Some(id))
        })
    }

    fn put_document(&self, tenant: Tenant, kind: Kind, id: u64, is_open: bool, body: &str) -> Result<()> {
        let put = "INSERT INTO documents VALUES (?1, ?2, ?3, NULL, ?4, ?5)
                   ON CONFLICT (tenant, kind, id) DO UPDATE SET is_open = ?4, body = ?5";
        self.execute(put, &[&tenant, &kind.as_str(), &id, &is_open, &body]).map(drop)
    }

    fn replace_document(
        &self,
        tenant: Tenant,
        kind: Kind,
        id: u64,
        old: &str,
        is_open: bool,
        new: &str,
    ) -> Result<bool> {
        let replace =
            "UPDATE documents SET is_open = ?5, body = ?6 WHERE tenant = ?1 AND kind = ?2 AND id = ?3 AND body = ?4";
        Ok(self.execute(replace, &[&tenant, &kind.as_str(), &id, &old, &is_open, &new])? == 1)
    }

    fn remove_document(&self, tenant: Tenant, kind: Kind, id: u64) -> Result<()> {
        let remove = "DELETE FROM documents WHERE tenant = ?1 AND kind = ?2 AND id = ?3";
        self.execute(remove, &[&tenant, &kind.as_str(), &id]).map(drop)
    }

    fn remove_documents_before(&self, tenant: Tenant, kind: Kind, id: u64) -> Result<u64> {
        let remove = "DELETE FROM documents WHERE tenant = ?1 AND kind = ?2 AND id < ?3";
        self.execute(remove, &[&tenant, &kind.as_str(), &id])
    }

    fn documents(&self, tenant: Tenant, kind: Kind, which: Which) -> Result<Vec<String>> {
        select(self, tenant, kind, which)
    }
}

fn next_id(sql: &dyn Sql, tenant: Tenant, kind: Kind) -> Result<u64> {
    let next = "INSERT INTO document_ids VALUES (?1, ?2, 1)
                ON CONFLICT (tenant, kind) DO UPDATE SET last = document_ids.last + 1 RETURNING last";
    sql.one(next, &[&tenant, &kind.as_str()])?.get(0)
}

fn select(sql: &dyn Sql, tenant: Tenant, kind: Kind, which: Which) -> Result<Vec<String>> {
    let (rest, more): (&str, Params) = match &which {
        Which::Open => ("AND is_open = 1 ORDER BY id DESC", &[]),
        Which::Newest(limit) => ("ORDER BY id DESC LIMIT ?3", &[limit]),
        Which::Id(id) => ("AND id = ?3", &[id]),
        Which::Key(key) => ("AND key = ?3", &[key]),
        Which::Before { id, limit } => ("AND id < ?3 ORDER BY id DESC LIMIT ?4", &[id, limit]),
        Which::After { id, limit } => ("AND id > ?3 ORDER BY id LIMIT ?4", &[id, limit]),
    };
    let first: Params = &[&tenant, &kind.as_str()];
    let select = format!("SELECT body FROM documents WHERE tenant = ?1 AND kind = ?2 {rest}");
    sql.query(&select, &[first, more].concat())?.iter().map(|row| row.get(0)).collect()
}
