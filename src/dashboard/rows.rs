//! A page of a run's rows, or one field of them all. Only the fields that are asked about are built.

use std::cmp::Ordering;
use std::collections::HashMap;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::formats::selection::Selection;
use crate::json::{at, items, plain};
use crate::metrics::series::Series;
use crate::runs::stored::StoredRun;

/// Texts are sorted by so many characters.
const SORT_KEY_CHARS: usize = 100;

pub struct Page {
    pub offset: usize,
    pub limit: usize,
}

pub struct Query<'a> {
    pub page: Page,
    pub sort: Option<&'a str>,
    pub is_descending: bool,
    pub search: Option<Regex>,
    /// A field and its value.
    pub filters: Vec<(&'a str, &'a str)>,
    /// A field that must hold something.
    pub filled: Option<&'a str>,
}

/// Finds the text as JSON spells it, in any letter case.
pub fn search_pattern(text: &str) -> Result<Regex> {
    let quoted = json!(text).to_string();
    let pattern = RegexBuilder::new(&regex::escape(&quoted[1..quoted.len() - 1])).case_insensitive(true).build();
    pattern.map_err(|_| Error::usage("the text to search for is too long"))
}

fn selection<'a>(paths: impl Iterator<Item = &'a str>) -> Selection {
    let names = paths.flat_map(|path| [path, path.split('.').next().unwrap_or(path)]);
    Selection::Fields(names.map(|name| (name.into(), Selection::Whole(true))).collect())
}

fn selected(selection: &Selection, line: &[u8]) -> Option<Value> {
    selection.of(str::from_utf8(line).ok()?).ok()
}

/// A path goes through lists, where any element may fit.
fn has_value(value: &Value, path: &str, wanted: &str) -> bool {
    match value {
        Value::Array(elements) => elements.iter().any(|element| has_value(element, path, wanted)),
        _ if path.is_empty() => {
            plain(value) == wanted
                || value.as_f64().is_some_and(|number| wanted.parse() == Ok(number))
                || value.is_null() && wanted == "null"
        }
        _ => {
            let (name, rest) = path.split_once('.').filter(|_| value.get(path).is_none()).unwrap_or((path, ""));
            has_value(&value[name], rest, wanted)
        }
    }
}

#[derive(PartialEq, PartialOrd)]
enum SortKey {
    Number(f64),
    Text(String),
}

impl SortKey {
    /// A list counts by its length.
    fn of(value: &Value) -> Option<Self> {
        match value {
            Value::Null => None,
            Value::Array(elements) => Some(Self::Number(elements.len() as f64)),
            Value::Number(_) | Value::Bool(_) => number(value).map(Self::Number),
            _ => Some(Self::Text(plain(value).chars().take(SORT_KEY_CHARS).flat_map(char::to_lowercase).collect())),
        }
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or(value.as_bool().map(f64::from))
}

impl Query<'_> {
    fn keeps(&self, row: &Value) -> bool {
        let is_filled = |value: &Value| !value.is_null() && (!value.is_array() || items(value).next().is_some());
        self.filters.iter().all(|(path, wanted)| has_value(row, path, wanted))
            && self.filled.is_none_or(|name| is_filled(&row[name]))
    }

    fn order(&self, a: &Option<SortKey>, b: &Option<SortKey>) -> Ordering {
        match (a, b) {
            (Some(_), Some(_)) if self.is_descending => b.partial_cmp(a).unwrap_or(Ordering::Equal),
            (Some(_), Some(_)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            _ => a.is_none().cmp(&b.is_none()),
        }
    }
}

pub fn page(run: &StoredRun, query: &Query) -> Result<Value> {
    let (Some((source, mut reader)), Some((_, mut again))) = (run.table()?, run.table()?) else {
        return Ok(json!({ "source": null, "total": 0, "matching": 0, "broken": 0, "rows": [] }));
    };
    let paths: Vec<&str> = query.filters.iter().map(|(path, _)| *path).chain(query.sort).chain(query.filled).collect();
    let (selection, mut matching, mut total) = (selection(paths.iter().copied()), Vec::new(), 0);
    while let Some(line) = reader.next_line()? {
        if query.search.as_ref().is_none_or(|search| search.is_match(line)) {
            let row = if paths.is_empty() { None } else { selected(&selection, line) }.unwrap_or_default();
            matching
                .extend(query.keeps(&row).then(|| (total, query.sort.and_then(|path| SortKey::of(at(&row, path))))));
        }
        total += 1;
    }
    matching.sort_by(|(_, a), (_, b)| query.order(a, b));

    let shown = matching.iter().skip(query.page.offset).take(query.page.limit);
    let places: HashMap<usize, usize> = shown.map(|(position, _)| *position).zip(0..).collect();
    let (mut rows, mut broken) = (vec![Value::Null; places.len()], 0);
    for position in 0..places.keys().max().map_or(0, |last| last + 1) {
        if let (Some(line), Some(place)) = (again.next_line()?, places.get(&position)) {
            let row = parse_row(line, &source).inspect_err(|_| broken += 1).unwrap_or_else(|placeholder| placeholder);
            rows[*place] = json!({ "position": position, "row": row });
        }
    }
    Ok(json!({ "source": source, "total": total, "matching": matching.len(), "broken": broken, "rows": rows }))
}

/// Counted from 0.
pub fn one(run: &StoredRun, position: usize) -> Result<Option<Value>> {
    let Some((source, mut reader)) = run.table()? else { return Ok(None) };
    for _ in 0..position {
        if reader.next_line()?.is_none() {
            return Ok(None);
        }
    }
    Ok(reader.next_line()?.map(|line| parse_row(line, &source).unwrap_or_else(|placeholder| placeholder)))
}

/// A broken line gives a row that says so.
fn parse_row(line: &[u8], source: &str) -> Result<Value, Value> {
    serde_json::from_slice(line)
        .map_err(|error| json!({ "error": format!("this line of {source} is not valid JSON: {error}") }))
}

pub fn series(run: &StoredRun, field: &str, weight: Option<&str>) -> Result<Series> {
    let (selection, mut terms) = (selection([field].into_iter().chain(weight)), Vec::new());
    if let Some((_, mut reader)) = run.table()? {
        while let Some(line) = reader.next_line()? {
            let row = selected(&selection, line).unwrap_or_default();
            let both = number(at(&row, field)).zip(weight.map_or(Some(1.0), |weight| number(at(&row, weight))));
            terms.push(both.map_or((0.0, 0.0), |(value, weight)| (value * weight, weight)));
        }
    }
    Ok(Series::of_terms(&terms))
}
