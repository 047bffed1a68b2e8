//! The models whose cached replies `warrant cache retire` has taken out of use.

use super::Cache;
use super::layer::{Access, FORMAT_WITH_OWNERS};
use crate::error::Result;

impl Cache {
    /// `address` is a spec with its base URL. Only the workspace's own list counts, not a read-only cache's.
    pub fn is_retired(&self, address: &str, name: &str) -> Result<bool> {
        for layer in self.layers()?.iter_mut() {
            let query = "SELECT 1 FROM retired WHERE address = ? AND name = ?";
            if layer.access != Access::ReadOnly
                && layer.format >= FORMAT_WITH_OWNERS
                && layer.with_connection(|db| db.prepare_cached(query)?.exists([address, name]))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether that changed anything.
    pub fn set_retired(&self, address: &str, name: &str, is_retired: bool) -> Result<bool> {
        let statement = match is_retired {
            true => "INSERT OR IGNORE INTO retired VALUES (?, ?)",
            false => "DELETE FROM retired WHERE address = ? AND name = ?",
        };
        self.on_writable(|db| Ok(db.execute(statement, [address, name])? > 0))
    }

    /// The replies from `address` that name this model, in the writable file.
    pub fn count_replies_of(&self, address: &str, name: &str) -> Result<u32> {
        // Only a server's replies are sure to be JSON.
        let query = "SELECT count(*) FROM calls
            WHERE CASE WHEN billed AND request ->> 'to' = ? THEN CAST(reply AS TEXT) ->> 'model' = ? END";
        self.on_writable(|db| db.query_row(query, [address, name], |row| row.get(0)))
    }
}
