//! Two runs' rows. They are kept as text, and built only where they differ.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::json::{at, plain};
use crate::runs::fingerprints::Fingerprint;
use crate::runs::stored::StoredRun;
use crate::secrets;

pub struct Row {
    pub id: Value,
    pub text: String,
    pub has_failed: bool,
    pub item: Option<Fingerprint>,
    pub group: Option<String>,
}

#[derive(Default)]
pub struct Rows {
    pub all: Vec<Row>,
    /// How many rows that did not fail have each field.
    fields: BTreeMap<String, usize>,
}

impl Rows {
    pub fn of_both(runs: [&StoredRun; 2]) -> Result<[Self; 2]> {
        let group = runs.iter().rev().find_map(|run| run.payload().group.as_deref());
        runs.iter().for_each(|run| run.learn_keys());
        Ok([Self::of(runs[0], group)?, Self::of(runs[1], group)?])
    }

    fn of(run: &StoredRun, group: Option<&str>) -> Result<Self> {
        let (mut rows, mut items) = (Self::default(), run.fingerprints()?.into_iter());
        let Some((_, mut reader)) = run.table()? else { return Ok(rows) };
        let own_folder = format!("/{}/", run.id());
        while let Some(line) = reader.next_line()? {
            // A path into the run's own folder is no difference.
            let text = secrets::hidden(String::from_utf8_lossy(line).trim_end()).replace(&own_folder, "/RUN/");
            let fields: HashMap<Cow<str>, &RawValue> =
                serde_json::from_str(&text).map_err(|_| reader.fault("a row must be a JSON object"))?;
            let built = |name: &str| serde_json::from_str::<Value>(fields.get(name)?.get()).ok();
            let nested =
                |path: &str| path.split_once('.').and_then(|(name, rest)| Some(plain(at(&built(name)?, rest))));
            let has_failed = fields.contains_key("error");
            for name in fields.keys().filter(|_| !has_failed) {
                match rows.fields.get_mut(name.as_ref()) {
                    Some(count) => *count += 1,
                    None => drop(rows.fields.insert(name.to_string(), 1)),
                }
            }
            rows.all.push(Row {
                id: built("id").unwrap_or_else(|| (rows.all.len() + 1).into()),
                group: group.and_then(|path| built(path).as_ref().map(plain).or_else(|| nested(path))),
                item: items.next(),
                has_failed,
                text,
            });
        }
        Ok(rows)
    }

    /// Their ids are 1, 2, 3 and so on, as those of items that have none, or the same from 0.
    pub fn are_numbered(&self) -> bool {
        let count_from = |first: usize| self.all.iter().zip(first..).all(|(row, n)| plain(&row.id) == n.to_string());
        !self.all.is_empty() && (count_from(1) || count_from(0))
    }

    /// Their ids end in numbers that rise by one.
    pub fn end_in_counts(&self) -> bool {
        let number = |row: &Row| plain(&row.id).rsplit(|c: char| !c.is_ascii_digit()).next()?.parse::<u64>().ok();
        self.all.windows(2).all(|pair| number(&pair[0]).is_some_and(|own| own.checked_add(1) == number(&pair[1])))
    }

    pub fn failed(&self) -> usize {
        self.all.iter().filter(|row| row.has_failed).count()
    }

    /// The fields that all of these rows have, and none of the others.
    pub fn fields_lacking_in(&self, other: &Self) -> Vec<String> {
        let sound = self.all.len() - self.failed();
        let is_own = |(name, count): &(&String, &usize)| **count == sound && !other.fields.contains_key(*name);
        self.fields.iter().filter(is_own).filter(|_| !other.fields.is_empty()).map(|(name, _)| name.clone()).collect()
    }
}
