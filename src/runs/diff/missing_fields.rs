//! Finds the rows that lack a value where a metric's own function does not say so. To a diff those rows are lost.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::rows::{Row, Rows};
use crate::error::Result;
use crate::json::{at, compare};
use crate::metrics::evaluator::Evaluator;
use crate::metrics::outcomes::{Cases, Outcome, Outcomes};

/// Each costs one call of the metric.
const MAX_FIELDS: usize = 32;
const ROUNDING: f64 = 1e-12;
/// A field that this share of a run's rows has is one that every row should have.
const MIN_USUAL_SHARE: f64 = 0.95;

/// A field, and the rows of a run that lack it although their partners in the other run have it.
pub struct MissingField {
    path: String,
    /// Each with its partner.
    rows: HashMap<usize, usize>,
}

/// For each run. The most often missing come first.
pub fn find(rows: &[Rows; 2], pairs: &[[usize; 2]]) -> [Vec<MissingField>; 2] {
    let mut fields = [(); 2].map(|()| BTreeMap::<String, HashMap<usize, usize>>::new());
    for pair in pairs {
        let texts = [0, 1].map(|side| &rows[side].all[pair[side]].text);
        if texts[0] == texts[1] {
            continue;
        }
        let [a, b] = texts.map(|text| serde_json::from_str::<Value>(text).unwrap_or_default());
        // Lists differ in length for other reasons, and a missing error is no loss.
        for place in
            compare::differences(&a, &b).iter().filter(|place| !place.path.contains('[') && place.path != ".error")
        {
            if let Some(side) = place.sides.iter().position(|value| value.is_null()) {
                fields[side].entry(place.path.clone()).or_default().insert(pair[side], pair[1 - side]);
            }
        }
    }
    fields.map(|by_field| {
        let mut sets: Vec<_> =
            by_field.into_iter().map(|(path, rows)| MissingField { path: path[1..].into(), rows }).collect();
        sets.sort_by_key(|field| std::cmp::Reverse(field.rows.len()));
        sets.truncate(MAX_FIELDS);
        sets
    })
}

/// `other` and `others` are the other run's outcomes and rows.
pub fn mark_as_lost(outcomes: &mut Outcomes, fields: &[MissingField], other: &Outcomes, others: &Rows) -> Result<()> {
    match outcomes.evaluator {
        Evaluator::Custom(_) => return mark_skipped_rows(outcomes, fields),
        Evaluator::BuiltIn(..) => fields.iter().for_each(|field| mark_default_answers(outcomes, field, other, others)),
    }
    Ok(())
}

/// `row.label == "bad"` is false for each row that has no label. That is an answer only if rows often have none.
fn mark_default_answers(outcomes: &mut Outcomes, field: &MissingField, other: &Outcomes, others: &Rows) {
    let Evaluator::BuiltIn(statistic, numbers) = &mut outcomes.evaluator else { return };
    let Evaluator::BuiltIn(_, partners) = &other.evaluator else { return };
    let with_cases = |row: &usize| {
        let given = numbers[*row]?;
        Some((*row, given, Cases::of(*statistic, outcomes.better, [None, Some(given.1)])?))
    };
    let rows: Vec<_> = field.rows.keys().filter_map(with_cases).collect();
    // If no answer has changed with the missing field, the function does not read that field, or has gained nothing by it.
    let has_changed = |row: usize, said: f64| partners[field.rows[&row]].is_some_and(|partner| partner.0 != said);
    let has_gained = rows.iter().any(|(row, given, cases)| *given != cases.worst && has_changed(*row, given.0));
    if has_gained && rows.iter().all(|(_, given, _)| given.0 == rows[0].1.0) && is_usual(&field.path, others) {
        for (row, _, cases) in rows {
            (numbers[row], outcomes.rows[row]) = (None, Outcome::Lost { has_failed: false, cases: Some(cases) });
        }
    }
}

fn is_usual(path: &str, rows: &Rows) -> bool {
    let has_it = |row: &&Row| serde_json::from_str(&row.text).is_ok_and(|row| !at(&row, path).is_null());
    rows.all.iter().filter(has_it).count() as f64 >= MIN_USUAL_SHARE * (rows.all.len() - rows.failed()) as f64
}

/// A custom metric has skipped rows if its value is the same without them.
fn mark_skipped_rows(outcomes: &mut Outcomes, fields: &[MissingField]) -> Result<()> {
    let Some(value) = outcomes.value()? else { return Ok(()) };
    for MissingField { rows, .. } in fields {
        let without = outcomes.evaluator.value(outcomes.counted().filter(|row| !rows.contains_key(row)))?;
        if without.is_some_and(|without| (without - value).abs() <= ROUNDING * value.abs()) {
            for row in rows.keys() {
                if outcomes.is_measured(*row) {
                    outcomes.rows[*row] = Outcome::Lost { has_failed: false, cases: None };
                }
            }
        }
    }
    Ok(())
}
