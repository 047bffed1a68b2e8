//! Whether a replay gave the same results as the run that it repeats.

use serde_json::{Value, json};

use super::{Diff, Tolerance};
use crate::json::compare;
use crate::json::lenient::Field;
use crate::runs::manifest::Payload;
use crate::runs::stored::StoredRun;

pub struct ReplayCheck {
    pub is_same: bool,
    /// For runs with no rows to compare: lines that say how the other things that they recorded differ.
    pub other_differences: String,
}

impl ReplayCheck {
    /// `runs` are the original and its replay, and `diff` is theirs.
    pub fn of(runs: [&StoredRun; 2], diff: &Diff, tolerance: &Tolerance) -> Self {
        let mut other_differences = String::new();
        if diff.rows.paired == 0 {
            let [recorded, now] = runs.map(|run| other_records(run, tolerance));
            other_differences = compare::describe(&recorded, &now);
        }
        let is_same =
            other_differences.is_empty() && has_same_rows(diff, tolerance) && has_same_metrics(runs, diff, tolerance);
        Self { is_same, other_differences }
    }
}

/// The payload, without what is compared elsewhere or may differ in a replay.
fn other_records(run: &StoredRun, tolerance: &Tolerance) -> Value {
    let records = Payload {
        metrics: Field::default(),
        estimates: Field::default(),
        output: Field::default(),
        refused: Field::default(),
        cut_off: Field::default(),
        ..run.payload().clone()
    };
    let text = json!(records).to_string().replace(run.id(), "RUN");
    let mut records: serde_json::Map<String, Value> = serde_json::from_str(&text).unwrap_or_default();
    records.retain(|name, _| !tolerance.ignored.contains(name));
    records.sort_keys();
    records.into()
}

/// A share that was stored without its lost rows is compared as the stored rows give it with them.
fn has_same_metrics([original, replay]: [&StoredRun; 2], diff: &Diff, tolerance: &Tolerance) -> bool {
    original.metrics().iter().filter(|(name, _)| !tolerance.ignored.contains(name)).all(|(name, stored)| {
        let restated = diff.metrics.iter().find(|(own, metric)| own == name && metric.is_restated);
        let then = restated.map_or(stored.as_f64(), |(_, metric)| metric.a);
        let now = replay.payload().metrics.get(name).and_then(Value::as_f64);
        then.zip(now).map_or(then == now, |(a, b)| tolerance.are_close(a, b))
    })
}

fn has_same_rows(diff: &Diff, tolerance: &Tolerance) -> bool {
    let rows = &diff.rows;
    let mut fields = rows.added_fields.iter().chain(&rows.removed_fields);
    rows.only_a + rows.only_b + rows.flipped + rows.changed == 0 && fields.all(|name| tolerance.ignored.contains(name))
}
