//! Elementary directed cycles by Johnson's algorithm, which takes linear time for each one found.
//! Nothing here recurses, so a long chain cannot overflow the stack.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// Each node's successors.
type Graph = BTreeMap<usize, Vec<usize>>;

pub fn find(edges: impl Iterator<Item = (usize, usize)>, limit: usize) -> Vec<Vec<usize>> {
    let (loops, edges): (Vec<_>, Vec<_>) = edges.collect::<BTreeSet<_>>().into_iter().partition(|(a, b)| a == b);
    let mut cycles: Vec<Vec<usize>> = loops.into_iter().map(|(node, _)| vec![node]).take(limit).collect();
    let mut pending = strong_components(edges);
    while cycles.len() < limit
        && let Some(graph) = pending.pop()
    {
        let start = *graph.keys().next().expect("a component has nodes");
        cycles_through(start, &graph, &mut cycles, limit);
        let edges = graph.iter().flat_map(|(from, successors)| successors.iter().map(|to| (*from, *to)));
        pending.extend(strong_components(edges.filter(|(from, to)| *from != start && *to != start).collect()));
    }
    cycles
}

/// The parts in which every node reaches every other, so that each holds a cycle.
fn strong_components(edges: Vec<(usize, usize)>) -> Vec<Graph> {
    let mut graph = DiGraph::<usize, (), usize>::default();
    let mut indices = HashMap::new();
    for (from, to) in &edges {
        let [from, to] = [*from, *to].map(|node| *indices.entry(node).or_insert_with(|| graph.add_node(node)));
        graph.add_edge(from, to, ());
    }
    let mut component_of = HashMap::new();
    for (component, members) in kosaraju_scc(&graph).into_iter().enumerate() {
        component_of.extend(members.into_iter().map(|index| (graph[index], component)));
    }
    let mut components = BTreeMap::<usize, Graph>::new();
    for (from, to) in edges.into_iter().filter(|(from, to)| component_of[from] == component_of[to]) {
        components.entry(component_of[&from]).or_default().entry(from).or_default().push(to);
    }
    components.into_values().collect()
}

struct Visit {
    node: usize,
    tried: usize,
    closed_a_cycle: bool,
}

fn cycles_through(start: usize, graph: &Graph, cycles: &mut Vec<Vec<usize>>, limit: usize) {
    let visit = |node| Visit { node, tried: 0, closed_a_cycle: false };
    let mut path = vec![visit(start)];
    let mut blocked = HashSet::from([start]);
    // Dead ends that are worth another try once the key is off the path.
    let mut waiting_on = HashMap::<usize, HashSet<usize>>::new();
    while cycles.len() < limit
        && let Some(here) = path.last_mut()
    {
        let successors = &graph[&here.node];
        if let Some(&next) = successors.get(here.tried) {
            here.tried += 1;
            if next == start {
                here.closed_a_cycle = true;
                cycles.push(path.iter().map(|visit| visit.node).collect());
            } else if blocked.insert(next) {
                path.push(visit(next));
            }
            continue;
        }
        let Visit { node, closed_a_cycle, .. } = *here;
        path.pop();
        if !closed_a_cycle {
            for next in successors {
                waiting_on.entry(*next).or_default().insert(node);
            }
            continue;
        }
        path.last_mut().into_iter().for_each(|parent| parent.closed_a_cycle = true);
        let mut freed = vec![node];
        while let Some(node) = freed.pop() {
            if blocked.remove(&node) {
                freed.extend(waiting_on.remove(&node).unwrap_or_default());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_brute_force(edges: &BTreeSet<(usize, usize)>, path: &[usize], found: &mut Vec<Vec<usize>>) {
        for (_, next) in edges.iter().filter(|(from, _)| Some(from) == path.last()) {
            if *next == path[0] {
                found.push(path.to_vec());
            } else if *next > path[0] && !path.contains(next) {
                by_brute_force(edges, &[path, &[*next]].concat(), found);
            }
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn finds_each_cycle_once(edges in prop::collection::btree_set((0..7usize, 0..7usize), 0..25)) {
            let mut expected = Vec::new();
            (0..7).for_each(|start| by_brute_force(&edges, &[start], &mut expected));
            let mut found = find(edges.iter().copied(), usize::MAX);
            found.sort();
            expected.sort();
            prop_assert_eq!(found, expected);
        }
    }
}
