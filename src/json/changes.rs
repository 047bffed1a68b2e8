//! How two JSON values differ, in words.

use serde_json::Value;

/// Characters shown before the first one that differs, and from it on.
const SHOWN: (usize, usize) = (30, 60);
const MOST_PLACES: usize = 5;

pub struct Place<'a> {
    /// Such as `.messages[2].content`.
    pub path: String,
    pub sides: [&'a Value; 2],
}

fn places<'a>(path: String, sides: [&'a Value; 2], found: &mut Vec<Place<'a>>) {
    match sides {
        [old, new] if old == new => {}
        [Value::Object(old), Value::Object(new)] => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                places(format!("{path}.{key}"), sides.map(|side| &side[key]), found);
            }
        }
        [Value::Array(old), Value::Array(new)] => {
            for index in 0..old.len().max(new.len()) {
                places(format!("{path}[{}]", index + 1), sides.map(|side| &side[index]), found);
            }
        }
        _ => found.push(Place { path, sides }),
    }
}

pub fn between<'a>(old: &'a Value, new: &'a Value) -> Vec<Place<'a>> {
    let mut found = Vec::new();
    places(String::new(), [old, new], &mut found);
    found
}

fn shared(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).count()
}

pub fn count(old: &Value, new: &Value) -> usize {
    between(old, new).len()
}

/// Lower is nearer. Texts are the nearer the more of their words they share.
pub fn distance(old: &Value, new: &Value) -> f64 {
    let of_place = |place: &Place| match place.sides {
        [Value::String(old), Value::String(new)] => {
            let [old, new] = [old, new].map(|text| text.split_whitespace().collect::<std::collections::HashSet<_>>());
            2.0 - old.intersection(&new).count() as f64 / old.union(&new).count().max(1) as f64
        }
        _ => 1.0,
    };
    between(old, new).iter().map(of_place).sum()
}

/// Indented lines for the first few places where they differ.
pub fn describe(recorded: &Value, now: &Value) -> String {
    let found = between(recorded, now);
    let describe_place = |Place { path, sides }: &Place| {
        let skipped = match sides {
            [Value::String(old), Value::String(new)] => shared(old.chars(), new.chars()).saturating_sub(SHOWN.0),
            _ => 0,
        };
        let [old, new] = sides.map(|side| excerpt(side, skipped));
        format!("\n  {}\n    recorded: {old}\n    now:      {new}", path.trim_start_matches('.'))
    };
    let rest = found.len().saturating_sub(MOST_PLACES);
    let more = if rest > 0 { format!("\n  and in {rest} more") } else { String::new() };
    found.iter().take(MOST_PLACES).map(describe_place).chain([more]).collect()
}

fn excerpt(value: &Value, skipped: usize) -> String {
    let text = match value {
        Value::Null => return "nothing".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let mut rest = text.chars().skip(skipped);
    let shown: String = rest.by_ref().take(SHOWN.0 + SHOWN.1).collect();
    let dots = |is_cut| if is_cut { "..." } else { "" };
    let shown = if value.is_string() { format!("{shown:?}") } else { shown };
    format!("{}{shown}{}", dots(skipped > 0), dots(rest.next().is_some()))
}
