//! Tenants, keys and fingerprints.

use runfacts_model::{Nanos, Tenant};

use super::{Control, Error, NewKey, Result, StoredKey};
use crate::database::{Database, Row, Sql};

impl Control for Database {
    fn database(&self) -> &Database {
        self
    }

    fn pin_fingerprint(&self, name: &str, fingerprint: &str) -> Result<bool> {
        self.execute("INSERT INTO fingerprints VALUES (?1, ?2) ON CONFLICT DO NOTHING", &[&name, &fingerprint])?;
        self.one("SELECT fingerprint = ?2 FROM fingerprints WHERE name = ?1", &[&name, &fingerprint])?.get(0)
    }

    fn ensure_tenant(&self, name: &str) -> Result<Tenant> {
        // A conflicting insert would use up an id.
        self.transaction("tenants", |sql| match sql.first("SELECT id FROM tenants WHERE name = ?1", &[&name])? {
            Some(row) => row.get(0),
            None => sql.one("INSERT INTO tenants (name) VALUES (?1) RETURNING id", &[&name])?.get(0),
        })
    }

    fn tenants(&self) -> Result<Vec<(Tenant, String)>> {
        let rows = self.query("SELECT id, name FROM tenants ORDER BY id", &[])?;
        rows.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect()
    }

    fn add_key(&self, key: NewKey) -> Result<u32> {
        let NewKey { tenant, role, hash, hint, name, created, expires } = key;
        let add = "INSERT INTO keys (tenant, role, hash, hint, name, created, expires)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) RETURNING id";
        self.one(add, &[&tenant, &role.as_str(), &hash, &hint, &name, &created, &expires])?.get(0)
    }

    fn keys(&self) -> Result<Vec<StoredKey>> {
        let select = "SELECT keys.id, tenant, tenants.name, role, hash, hint, keys.name, created, expires, revoked,
                          is_rotated
                      FROM keys JOIN tenants ON tenants.id = tenant ORDER BY keys.id";
        self.query(select, &[])?.iter().map(stored_key).collect()
    }

    fn has_key(&self, hash: &[u8; 32]) -> Result<bool> {
        Ok(self.first("SELECT id FROM keys WHERE hash = ?1", &[hash])?.is_some())
    }

    fn retire_key(&self, id: u32, ends: Nanos) -> Result<()> {
        self.execute("UPDATE keys SET expires = ?2, is_rotated = 1 WHERE id = ?1", &[&id, &ends]).map(drop)
    }

    fn revoke_key(&self, id: u32, now: Nanos) -> Result<bool> {
        Ok(self.execute("UPDATE keys SET revoked = ?2 WHERE id = ?1 AND revoked IS NULL", &[&id, &now])? == 1)
    }
}

fn stored_key(row: &Row) -> Result<StoredKey> {
    Ok(StoredKey {
        id: row.get(0)?,
        tenant: row.get(1)?,
        tenant_name: row.get(2)?,
        role: row.get::<String>(3)?.parse().map_err(|_| Error::Database("a key has an unknown role".into()))?,
        hash: row.get(4)?,
        hint: row.get(5)?,
        name: row.get(6)?,
        created: row.get(7)?,
        expires: row.get(8)?,
        revoked: row.get(9)?,
        is_rotated: row.get(10)?,
    })
}
