//! The shape of an argument's graph.

mod cycles;

use std::collections::{BTreeSet, HashSet};

use petgraph::unionfind::UnionFind;

pub const DEFAULT_MAX_CYCLES: usize = 100;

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
    let mut cycles = cycles::find(edges.iter().map(|edge| (edge.from, edge.to)), max_cycles.saturating_add(1));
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
