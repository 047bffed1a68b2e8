//! What a command line has spent since it last finished, so that a resumed run's budget starts from there.

use rusqlite::{Connection, params};

use super::Cache;
use crate::digest::Hash;
use crate::error::Result;

pub struct Charge {
    pub command_digest: Hash,
    pub key: Hash,
    pub tokens: u64,
    pub cost: Option<f64>,
}

impl Charge {
    pub(super) fn insert(&self, db: &Connection) -> rusqlite::Result<()> {
        let mut insert = db.prepare_cached("REPLACE INTO tabs VALUES (?, ?, ?, ?)")?;
        insert.execute(params![self.command_digest, self.key, self.tokens.cast_signed(), self.cost]).map(drop)
    }
}

impl Cache {
    pub fn charges(&self, command_digest: Hash) -> Result<Vec<Charge>> {
        self.on_writable(|db| {
            let mut query = db.prepare("SELECT key, tokens, cost FROM tabs WHERE tab = ?")?;
            let charges = query.query_map([command_digest], |row| {
                let tokens = row.get::<_, i64>(1)?.cast_unsigned();
                Ok(Charge { command_digest, key: row.get(0)?, tokens, cost: row.get(2)? })
            });
            charges?.collect()
        })
    }

    pub fn put_charge(&self, charge: &Charge) -> Result<()> {
        self.on_writable(|db| charge.insert(db))
    }

    pub fn clear_pending_spend(&self, command_digest: Hash) -> Result<()> {
        self.on_writable(|db| db.execute("DELETE FROM tabs WHERE tab = ?", [command_digest]).map(drop))
    }
}
