//! Values as a table's cells.

use serde_json::Value;

/// A value as one would type it: no quotes, lists with commas, and nothing for null.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

/// Three decimals, unless that would hide a small number or pad a count.
pub fn number(value: &Value) -> String {
    match value.as_f64() {
        None => "null".into(),
        Some(_) if !value.is_f64() => value.to_string(),
        Some(number) if number != 0.0 && number.abs() < 0.001 => format!("{number:.2e}"),
        Some(number) => format!("{number:.3}"),
    }
}
