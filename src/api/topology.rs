//! `warrant.topology`

use std::collections::HashMap;

use mlua::{Lua, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::Module;
use crate::bridge::from_json::returned;
use crate::bridge::options::Options;
use crate::error::{Error, Result};
use crate::topology::{self, DEFAULT_MAX_CYCLES, Edge};

pub fn install(module: &Module) -> Result<()> {
    module.function("analyze", analyze)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Graph {
    nodes: Option<Vec<Json>>,
    edges: Vec<Json>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnalyzeOptions {
    max_cycles: Option<usize>,
}

/// Numbers the nodes in the order in which they first appear.
#[derive(Default)]
struct Nodes<'a> {
    names: Vec<&'a Json>,
    numbers: HashMap<&'a Json, usize>,
}

impl<'a> Nodes<'a> {
    fn add(&mut self, name: &'a Json) -> Result<usize> {
        if !name.is_string() && !name.is_number() {
            return Err(Error::item(format!("a node is a string or a number, not {name}")));
        }
        Ok(*self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        }))
    }

    fn named(&self, numbers: &[usize]) -> Json {
        numbers.iter().map(|number| self.names[*number].clone()).collect()
    }
}

fn analyze(lua: &Lua, (Options(graph), Options(options)): (Options<Graph>, Options<AnalyzeOptions>)) -> Result<Value> {
    topology::check_size(graph.edges.len(), "edges")?;
    let mut nodes = Nodes::default();
    for node in graph.nodes.iter().flatten() {
        // A claim of a parsed SNO stands for its id.
        nodes.add(node.get("id").unwrap_or(node))?;
    }
    let mut edges = Vec::new();
    for (position, edge) in (1..).zip(&graph.edges) {
        let part = |index: usize, name: &str| edge.get(index).or(edge.get(name));
        let mut end = |index, name| match part(index, name) {
            None => {
                Err(Error::item(format!("edge {position} needs two nodes, as in {{ \"a\", \"b\", \"supports\" }}")))
            }
            Some(node) if graph.nodes.is_some() && !nodes.numbers.contains_key(node) => {
                Err(Error::item(format!("edge {position} names {node}, which is not among the nodes")))
            }
            Some(node) => nodes.add(node),
        };
        let label = part(2, "label").and_then(Json::as_str).map(String::from);
        edges.push(Edge { from: end(0, "from")?, to: end(1, "to")?, label });
    }
    topology::check_size(nodes.names.len(), "nodes")?;
    let found = topology::analyze(nodes.names.len(), &edges, options.max_cycles.unwrap_or(DEFAULT_MAX_CYCLES));
    let report = json!({
        "nodes": nodes.names.len(),
        "edges": found.edges,
        "components": found.components,
        "beta1": found.beta1,
        "cycles": found.cycles.iter().map(|cycle| nodes.named(cycle)).collect::<Json>(),
        "cycles_truncated": found.cycles_truncated,
        "polarity_conflict": !found.conflicts.is_empty(),
        "conflicts": nodes.named(&found.conflicts),
        "orphans": nodes.named(&found.orphans),
    });
    returned(lua, &report)
}
