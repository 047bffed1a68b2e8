//! Plain columns for a terminal.

use console::{Alignment, measure_text_width, pad_str};
use serde_json::Value;

pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|i| rows.iter().map(|row| measure_text_width(&row[i])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<_> =
            row.iter().zip(widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None)).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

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
