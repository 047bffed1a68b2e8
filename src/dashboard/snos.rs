//! The graphs of a row's SNOs: its own, its ancestors' and those of its earlier rounds.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::json::items;
use crate::runs::stored::StoredRun;
use crate::topology::{self, DEFAULT_MAX_CYCLES, Edge};
use crate::validate::sno;

const LISTS: [&str; 2] = ["lineage", "rounds"];

/// The row, and a graph under the JSON pointer of each object that has a `completion`.
pub fn of_row(run: &StoredRun, position: usize) -> Result<Option<Value>> {
    let Some(row) = super::rows::one(run, position)? else { return Ok(None) };
    let listed = LISTS
        .iter()
        .flat_map(|list| items(&row[list]).enumerate().map(move |(place, entry)| (format!("/{list}/{place}"), entry)));
    let graphs: Map<String, Value> = std::iter::once((String::new(), &row))
        .chain(listed)
        .filter_map(|(pointer, entry)| Some((pointer, graph(entry["completion"].as_str()?))))
        .collect();
    Ok(Some(json!({ "position": position, "row": row, "graphs": graphs })))
}

fn graph(completion: &str) -> Value {
    let parsed = sno::parse(completion);
    let numbers: HashMap<&str, usize> = parsed.claims.iter().map(|claim| claim.id.as_str()).zip(0..).collect();
    // Two claims that contrast with each other make no circle.
    let arguments = parsed.relations.iter().filter(|relation| relation.label != "contrasts");
    let edge = |relation: &sno::Relation| {
        let (from, to) = (*numbers.get(relation.from.as_str())?, *numbers.get(relation.to.as_str())?);
        Some(Edge { from, to, label: Some(relation.label.clone()) })
    };
    let shape =
        topology::analyze(parsed.claims.len(), &arguments.filter_map(edge).collect::<Vec<_>>(), DEFAULT_MAX_CYCLES);
    let named = |nodes: &Vec<usize>| -> Value { nodes.iter().map(|node| parsed.claims[*node].id.as_str()).collect() };
    let mut graph = json!(parsed);
    graph["cycles"] = shape.cycles.iter().map(named).collect();
    graph["cycles_truncated"] = shape.cycles_truncated.into();
    graph["conflicts"] = named(&shape.conflicts);
    graph
}
