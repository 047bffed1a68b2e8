//! The rows that differ between two runs. One has flipped if more than its decimals and its prose changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pairing::Pairing;
use super::rows::Rows;
use super::{RowCounts, Tolerance, Verdict};
use crate::json::compare::{self, Difference};
use crate::json::{at, fields};
use crate::runs::fingerprints::is_prose;

/// A change to a text of up to this length is a flip, since a label may have several words.
const MAX_LABEL_CHARS: usize = 40;
const MAX_CHANGES: usize = 12;
const MAX_CHANGED_ROWS: usize = 20;

fn is_flip(Difference { path, sides }: &Difference) -> bool {
    match sides {
        [Value::Number(a), Value::Number(b)] => !a.is_f64() && !b.is_f64(),
        [Value::String(a), Value::String(b)] => {
            path != ".error" && [a, b].iter().all(|text| text.chars().count() <= MAX_LABEL_CHARS)
        }
        _ => true,
    }
}

#[derive(Deserialize, Serialize)]
pub struct RowChange {
    pub id: Value,
    /// The first prose that both rows share, such as a claim.
    pub about: Option<String>,
    /// On the first metric that decides the verdict.
    pub effect: Option<Verdict>,
    /// Flips come first, and shallow fields before deep ones.
    pub changes: Vec<FieldChange>,
    position_a: usize,
    position_b: usize,
}

#[derive(Deserialize, Serialize)]
pub struct FieldChange {
    pub path: String,
    pub a: Value,
    pub b: Value,
}

/// The counts, the rows that flipped, and the first few that only changed.
pub fn find(
    rows: &[Rows; 2],
    pairing: &Pairing,
    tolerance: &Tolerance,
    effect: impl Fn([usize; 2]) -> Option<Verdict>,
) -> (RowCounts, Vec<RowChange>, Vec<RowChange>) {
    let paired = pairing.pairs.len();
    let mut counts = RowCounts {
        paired,
        only_a: rows[0].all.len() - paired,
        only_b: rows[1].all.len() - paired,
        failed_a: rows[0].failed(),
        failed_b: rows[1].failed(),
        added_fields: rows[1].fields_lacking_in(&rows[0]),
        removed_fields: rows[0].fields_lacking_in(&rows[1]),
        ..RowCounts::default()
    };
    let ignored = [&tolerance.ignored[..], &counts.added_fields, &counts.removed_fields].concat();
    let (tolerance, mut flipped, mut changed) = (Tolerance { ignored, ..*tolerance }, Vec::new(), Vec::new());
    for &[position_a, position_b] in &pairing.pairs {
        let pair = [&rows[0].all[position_a], &rows[1].all[position_b]];
        if pair[0].text == pair[1].text {
            continue;
        }
        let [a, b] = pair.map(|row| serde_json::from_str::<Value>(&row.text).unwrap_or_default());
        let mut places = compare::differences(&a, &b);
        let has_one_failed = pair[0].has_failed != pair[1].has_failed;
        // A failed row may lack the fields that describe its item.
        let is_only_missing = |place: &Difference| pair[0].has_failed && place.sides.iter().any(|side| side.is_null());
        places.retain(|place| {
            if has_one_failed {
                place.path == ".error"
            } else {
                place.path != ".id" && !is_only_missing(place) && !tolerance.allows(place)
            }
        });
        places.sort_by_cached_key(|place| (!is_flip(place), place.path.matches(['.', '[']).count()));
        let Some(first) = places.first() else { continue };
        let list = if is_flip(first) { &mut flipped } else { &mut changed };
        counts.changed += usize::from(!is_flip(first));
        if is_flip(first) || list.len() < MAX_CHANGED_ROWS {
            let change = |Difference { path, sides: [a, b] }: &Difference| FieldChange {
                path: path[1..].into(),
                a: (*a).clone(),
                b: (*b).clone(),
            };
            let mut shared =
                fields(&b).filter(|(name, value)| at(&a, name) == *value).filter_map(|(_, value)| value.as_str());
            list.push(RowChange {
                id: pair[1].id.clone(),
                about: shared.find(|text| is_prose(text)).map(String::from),
                effect: effect([position_a, position_b]),
                changes: places.iter().take(MAX_CHANGES).map(change).collect(),
                position_a,
                position_b,
            });
        }
    }
    counts.flipped = flipped.len();
    flipped.sort_by_key(|flip| flip.effect.is_none());
    (counts, flipped, changed)
}
