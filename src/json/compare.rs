//! Where two JSON values differ. `runs::diff` builds on this to compare whole runs.

use serde_json::Value;

/// Characters shown before the first one that differs, and from it on.
const SHOWN: (usize, usize) = (30, 60);
const MAX_DESCRIBED: usize = 5;

pub struct Difference<'a> {
    /// Such as `.messages[2].content`.
    pub path: String,
    pub sides: [&'a Value; 2],
}

fn collect<'a>(path: String, sides: [&'a Value; 2], found: &mut Vec<Difference<'a>>) {
    match sides {
        [old, new] if old == new => {}
        [Value::Object(old), Value::Object(new)] => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                collect(format!("{path}.{key}"), sides.map(|side| &side[key]), found);
            }
        }
        [Value::Array(old), Value::Array(new)] => {
            for index in 0..old.len().max(new.len()) {
                collect(format!("{path}[{}]", index + 1), sides.map(|side| &side[index]), found);
            }
        }
        _ => found.push(Difference { path, sides }),
    }
}

pub fn differences<'a>(old: &'a Value, new: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    collect(String::new(), [old, new], &mut found);
    found
}

pub fn count(old: &Value, new: &Value) -> usize {
    differences(old, new).len()
}

/// Lower is nearer. Texts are the nearer the more of their words they share.
pub fn distance(old: &Value, new: &Value) -> f64 {
    let of_one = |difference: &Difference| match difference.sides {
        [Value::String(old), Value::String(new)] => {
            let [old, new] = [old, new].map(|text| text.split_whitespace().collect::<std::collections::HashSet<_>>());
            2.0 - old.intersection(&new).count() as f64 / old.union(&new).count().max(1) as f64
        }
        _ => 1.0,
    };
    differences(old, new).iter().map(of_one).sum()
}

/// Indented lines for the first few places where they differ.
pub fn describe(recorded: &Value, now: &Value) -> String {
    let found = differences(recorded, now);
    let describe_one = |Difference { path, sides }: &Difference| {
        let [old, new] = sides.map(|side| side.as_str().unwrap_or_default().chars());
        let skipped = old.zip(new).take_while(|(old, new)| old == new).count().saturating_sub(SHOWN.0);
        let [old, new] = sides.map(|side| excerpt(side, skipped));
        format!("\n  {}\n    recorded: {old}\n    now:      {new}", path.trim_start_matches('.'))
    };
    let rest = found.len().saturating_sub(MAX_DESCRIBED);
    let more = if rest > 0 { format!("\n  and in {rest} more") } else { String::new() };
    found.iter().take(MAX_DESCRIBED).map(describe_one).chain([more]).collect()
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
