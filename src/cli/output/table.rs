//! Values as a table's cells.

use serde_json::Value;

/// Three decimals, unless that would hide a small number or pad a count.
pub fn number(value: &Value) -> String {
    match value.as_f64() {
        None => "null".into(),
        Some(_) if !value.is_f64() => value.to_string(),
        Some(number) if number != 0.0 && number.abs() < 0.001 => format!("{number:.2e}"),
        Some(number) => format!("{number:.3}"),
    }
}
