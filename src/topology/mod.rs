//! The shape of an argument's graph.

mod cycles;

use std::collections::{BTreeSet, HashSet};

use petgraph::unionfind::UnionFind;

use crate::error::{Error, Result};

pub const DEFAULT_MAX_CYCLES: usize = 100;
/// Of nodes, and of edges.
const MAX_SIZE: usize = 50_000;
/// Finding one cycle can take a pass over all edges, so this bounds cycles times edges.
const MAX_SEARCH: usize = DEFAULT_MAX_CYCLES * MAX_SIZE;

pub fn check_size(count: usize, what: &str) -> Result<()> {
    if count <= MAX_SIZE {
        return Ok(());
    }
    Err(Error::item(format!("the graph has {count} {what}, and the limit is {MAX_SIZE}")))
}

/// Between nodes numbered from 0.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub label: Option<String>,
}

pub struct Analysis {
    /// Of the undirected simple graph, as are `components` and `beta1`.
    pub edges: usize,
    pub components: usize,
    pub beta1: usize,
    /// Directed, each from its first node.
    pub cycles: Vec<Vec<usize>>,
    pub cycles_truncated: bool,
    /// Nodes that are both supported and refuted.
    pub conflicts: Vec<usize>,
    /// Nodes with no edge to another.
    pub orphans: Vec<usize>,
}

pub fn analyze(nodes: usize, edges: &[Edge], max_cycles: usize) -> Analysis {
    let simple: HashSet<(usize, usize)> =
        edges.iter().filter(|edge| edge.from != edge.to).map(|e| (e.from.min(e.to), e.from.max(e.to))).collect();
    let mut sets = UnionFind::new(nodes);
    let components = nodes - simple.iter().filter(|(a, b)| sets.union(*a, *b)).count();
    let linked: HashSet<usize> = simple.iter().flat_map(|(a, b)| [*a, *b]).collect();

    let targets = |label: &str| -> BTreeSet<usize> {
        let has_label = |edge: &&Edge| edge.label.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(label));
        edges.iter().filter(has_label).map(|edge| edge.to).collect()
    };
    let max_cycles = max_cycles.min(MAX_SEARCH / edges.len().max(1));
    let mut cycles = cycles::find(edges.iter().map(|edge| (edge.from, edge.to)), max_cycles + 1);
    let cycles_truncated = cycles.len() > max_cycles;
    cycles.truncate(max_cycles);
    cycles.sort();
    Analysis {
        edges: simple.len(),
        components,
        beta1: simple.len() + components - nodes,
        cycles,
        cycles_truncated,
        conflicts: targets("supports").intersection(&targets("refutes")).copied().collect(),
        orphans: (0..nodes).filter(|node| !linked.contains(node)).collect(),
    }
}
