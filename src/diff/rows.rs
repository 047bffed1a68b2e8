//! Two runs' rows, paired by id. They are kept as text, and built only where they differ.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, VecDeque};

use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::Result;
use crate::json::{at, plain};
use crate::metrics::paired::Pair;
use crate::store::runs::StoredRun;

pub struct Row {
    pub id: Value,
    pub text: String,
    pub has_failed: bool,
    /// Its position among the rows that metrics are computed from.
    pub counted: Option<usize>,
    group: Option<String>,
}

#[derive(Default)]
pub struct Rows {
    pub all: Vec<Row>,
    /// How many rows that did not fail have each field.
    fields: BTreeMap<String, usize>,
}

impl Rows {
    pub fn of_both(runs: [&StoredRun; 2]) -> Result<[Self; 2]> {
        let group = runs.iter().rev().find_map(|run| run.payload()["group"].as_str());
        Ok([Self::of(runs[0], group)?, Self::of(runs[1], group)?])
    }

    fn of(run: &StoredRun, group: Option<&str>) -> Result<Self> {
        let (mut rows, mut counted) = (Self::default(), 0..);
        let Some((_, mut reader)) = run.table()? else { return Ok(rows) };
        let (counts_failed, own_folder) = (run.payload()["count_failed"] == true, format!("/{}/", run.id()));
        while let Some(line) = reader.next_line()? {
            // A path into the run's own folder is no difference.
            let text = String::from_utf8_lossy(line).trim_end().replace(&own_folder, "/RUN/");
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
                counted: if has_failed && !counts_failed { None } else { counted.next() },
                has_failed,
                text,
            });
        }
        Ok(rows)
    }

    pub fn counted(&self, position: usize) -> Option<usize> {
        self.all[position].counted
    }

    /// Their ids are 1, 2, 3 and so on, as those of items that have none.
    pub fn are_numbered(&self) -> bool {
        !self.all.is_empty() && self.all.iter().zip(1..).all(|(row, position): (_, u64)| row.id == position)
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

pub struct Pairing {
    /// Positions in the two runs, in the order of the second.
    pub pairs: Vec<[usize; 2]>,
    /// How many paired rows have the id of an earlier one.
    pub repeated: usize,
}

impl Pairing {
    /// The id 7 and the id "7" are one.
    pub fn of([first, second]: &[Rows; 2]) -> Self {
        let mut unpaired = HashMap::<String, (VecDeque<usize>, bool)>::new();
        for (position, row) in first.all.iter().enumerate() {
            unpaired.entry(plain(&row.id)).or_default().0.push_back(position);
        }
        let mut pairing = Self { pairs: Vec::new(), repeated: 0 };
        for (position, row) in second.all.iter().enumerate() {
            if let Some((positions, was_paired)) = unpaired.get_mut(&plain(&row.id))
                && let Some(partner) = positions.pop_front()
            {
                pairing.repeated += usize::from(std::mem::replace(was_paired, true));
                pairing.pairs.push([partner, position]);
            }
        }
        pairing
    }

    /// The pairs whose rows both count in metrics.
    pub fn measured(&self, rows: &[Rows; 2]) -> Vec<Pair> {
        let (mut groups, mut units) = (HashMap::new(), 0..);
        let measured = |[a, b]: &[usize; 2]| {
            let (a, b) = (&rows[0].all[*a], &rows[1].all[*b]);
            let positions = [a.counted?, b.counted?];
            let unit = match b.group.as_ref().or(a.group.as_ref()) {
                Some(group) => *groups.entry(group).or_insert_with(|| units.next()),
                None => units.next(),
            };
            Some(Pair { rows: positions, unit: unit? })
        };
        self.pairs.iter().filter_map(measured).collect()
    }
}
