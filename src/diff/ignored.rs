//! Finds the rows that a custom metric passes over because they lack a value. To a diff those rows are lost.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::rows::Rows;
use crate::difference;
use crate::error::Result;
use crate::metrics::outcomes::{Outcome, Outcomes};

/// Each costs one call of the metric.
const MOST_FIELDS: usize = 32;
const ROUNDING: f64 = 1e-12;

/// For each run, by field, the rows that lack a value which their partner has. The most common gaps come first.
pub fn gaps(rows: &[Rows; 2], pairs: &[[usize; 2]]) -> [Vec<HashSet<usize>>; 2] {
    let mut gaps = [(); 2].map(|()| BTreeMap::<String, HashSet<usize>>::new());
    for pair in pairs {
        let texts = [0, 1].map(|side| &rows[side].all[pair[side]].text);
        if texts[0] == texts[1] {
            continue;
        }
        let [a, b] = texts.map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
        // Lists differ in length for other reasons, and the lack of an error is no gap.
        for place in
            difference::between(&a, &b).iter().filter(|place| !place.path.contains('[') && place.path != ".error")
        {
            if let Some(side) = place.sides.iter().position(|value| value.is_null()) {
                gaps[side].entry(place.path.clone()).or_default().insert(pair[side]);
            }
        }
    }
    gaps.map(|by_field| {
        let mut sets: Vec<_> = by_field.into_values().collect();
        sets.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        sets.truncate(MOST_FIELDS);
        sets
    })
}

/// A metric has passed over rows if its value is the same without them.
pub fn mark_as_lost(outcomes: &mut Outcomes, gaps: &[HashSet<usize>]) -> Result<()> {
    let Some(value) = outcomes.value()? else { return Ok(()) };
    for gap in gaps {
        let without = outcomes.reading.value(outcomes.counted().filter(|row| !gap.contains(row)))?;
        if without.is_some_and(|without| (without - value).abs() <= ROUNDING * value.abs()) {
            for row in gap {
                if outcomes.is_measured(*row) {
                    outcomes.rows[*row] = Outcome::Lost { has_failed: false, cases: None };
                }
            }
        }
    }
    Ok(())
}
