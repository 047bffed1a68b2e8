//! The rows that differ between two runs. One has flipped if more than its decimals and its prose changed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::pairing::Pairing;
use super::rows::Rows;
use super::{Counts, Verdict};
use crate::json::changes::{self, Place};
use crate::json::{at, fields};
use crate::runs::stored::StoredRun;

/// A longer text is prose.
const LONGEST_LABEL: usize = 40;
const MOST_CHANGES: usize = 12;
const MOST_CHANGED_ROWS: usize = 20;

/// What counts as the same.
#[derive(Clone, Deserialize, Serialize)]
pub struct Tolerance {
    /// Of a decimal's size, or of 0.1 if it is smaller.
    pub relative: f64,
    /// Fields, by their names or dotted paths.
    pub ignored: Vec<String>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-5, ignored: Vec::new() }
    }
}

impl Tolerance {
    pub fn with_volatile_of(&self, runs: [&StoredRun; 2]) -> Self {
        let volatile = runs.into_iter().flat_map(|run| run.payload().volatile.iter().cloned());
        Self { ignored: self.ignored.iter().cloned().chain(volatile).collect(), ..*self }
    }

    pub fn are_close(&self, a: f64, b: f64) -> bool {
        (a - b).abs() <= self.relative * a.abs().max(b.abs()).max(0.1)
    }

    fn sees(&self, Place { path, sides: [a, b] }: &Place) -> bool {
        let lies_in = |field: &String| {
            path[1..].strip_prefix(field.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let decimals = a.as_f64().zip(b.as_f64()).filter(|_| a.is_f64() || b.is_f64());
        !self.ignored.iter().any(lies_in) && !decimals.is_some_and(|(a, b)| self.are_close(a, b))
    }
}

fn is_flip(Place { path, sides }: &Place) -> bool {
    match sides {
        [Value::Number(a), Value::Number(b)] => !a.is_f64() && !b.is_f64(),
        [Value::String(a), Value::String(b)] => {
            path != ".error" && [a, b].iter().all(|text| text.chars().count() <= LONGEST_LABEL)
        }
        _ => true,
    }
}

#[derive(Deserialize, Serialize)]
pub struct Flip {
    pub id: Value,
    /// The first prose that both rows share, such as a claim.
    pub about: Option<String>,
    /// On the first metric that judges.
    pub effect: Option<Verdict>,
    /// Each `{path, a, b}`, the most telling first.
    pub changes: Vec<Value>,
    position_a: usize,
    position_b: usize,
}

pub struct Found {
    pub counts: Counts,
    pub flipped: Vec<Flip>,
    pub changed: Vec<Flip>,
}

pub fn find(
    rows: &[Rows; 2],
    pairing: &Pairing,
    tolerance: &Tolerance,
    effect: impl Fn([usize; 2]) -> Option<Verdict>,
) -> Found {
    let paired = pairing.pairs.len();
    let mut counts = Counts {
        paired,
        only_a: rows[0].all.len() - paired,
        only_b: rows[1].all.len() - paired,
        failed_a: rows[0].failed(),
        failed_b: rows[1].failed(),
        added_fields: rows[1].fields_lacking_in(&rows[0]),
        removed_fields: rows[0].fields_lacking_in(&rows[1]),
        ..Counts::default()
    };
    let ignored = [&tolerance.ignored[..], &counts.added_fields, &counts.removed_fields].concat();
    let (tolerance, mut flipped, mut changed) = (Tolerance { ignored, ..*tolerance }, Vec::new(), Vec::new());
    for &[position_a, position_b] in &pairing.pairs {
        let pair = [&rows[0].all[position_a], &rows[1].all[position_b]];
        if pair[0].text == pair[1].text {
            continue;
        }
        let [a, b] = pair.map(|row| serde_json::from_str::<Value>(&row.text).unwrap_or_default());
        let mut places = changes::between(&a, &b);
        let is_one_failure = pair[0].has_failed != pair[1].has_failed;
        // A failed row need not have all that says what its item is.
        let is_only_unsaid = |place: &Place| pair[0].has_failed && place.sides.iter().any(|side| side.is_null());
        places.retain(|place| {
            if is_one_failure {
                place.path == ".error"
            } else {
                place.path != ".id" && !is_only_unsaid(place) && tolerance.sees(place)
            }
        });
        places.sort_by_cached_key(|place| (!is_flip(place), place.path.matches(['.', '[']).count()));
        let Some(first) = places.first() else { continue };
        let list = if is_flip(first) { &mut flipped } else { &mut changed };
        counts.changed += usize::from(!is_flip(first));
        if is_flip(first) || list.len() < MOST_CHANGED_ROWS {
            let change = |place: &Place| json!({ "path": place.path[1..], "a": place.sides[0], "b": place.sides[1] });
            let shared =
                fields(&b).filter(|(name, value)| at(&a, name) == *value).filter_map(|(_, value)| value.as_str());
            list.push(Flip {
                id: pair[1].id.clone(),
                about: shared.into_iter().find(|text| text.trim().contains(' ')).map(String::from),
                effect: effect([position_a, position_b]),
                changes: places.iter().take(MOST_CHANGES).map(change).collect(),
                position_a,
                position_b,
            });
        }
    }
    counts.flipped = flipped.len();
    flipped.sort_by_key(|flip| flip.effect.is_none());
    Found { counts, flipped, changed }
}
