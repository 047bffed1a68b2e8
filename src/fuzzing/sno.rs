use std::collections::HashSet;

use crate::validate::sno::{Sno, parse};

/// The graph is whole, each claim stands on its line, and written out plainly it is read as the same graph.
pub fn sno(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (sno, lines) = (parse(&text), text.lines().collect::<Vec<_>>());
    assert_eq!(sno.valid, sno.errors.is_empty());
    assert!(sno.hypothesis.is_some() || !sno.valid);
    let ids: HashSet<&String> = sno.claims.iter().map(|claim| &claim.id).collect();
    assert_eq!(ids.len(), sno.claims.len());
    assert!(sno.relations.iter().all(|relation| ids.contains(&relation.from) && ids.contains(&relation.to)));
    assert!(sno.errors.iter().filter_map(|problem| problem.line).all(|line| (1..=lines.len()).contains(&line)));
    for claim in &sno.claims {
        let line = lines[claim.line - 1];
        assert!(!claim.text.is_empty() && line.contains(&claim.text));
        assert!(claim.document.as_ref().is_none_or(|document| line.contains(document)));
    }

    let claims = sno.claims.iter().map(|claim| match &claim.document {
        Some(document) => format!("CLAIM[{}] (Document: {document}): text\n", claim.id),
        None => format!("CLAIM[{}]: text\n", claim.id),
    });
    let relations = sno.relations.iter().map(|it| format!("RELATION: [{}] {} [{}]\n", it.from, it.label, it.to));
    assert_eq!(graph(&parse(&claims.chain(relations).collect::<String>())), graph(&sno));
}

fn graph(sno: &Sno) -> Vec<[&str; 3]> {
    let nodes = sno.claims.iter().map(|claim| [&claim.id, "cites", claim.document.as_deref().unwrap_or_default()]);
    nodes.chain(sno.relations.iter().map(|relation| [&*relation.from, &relation.label, &relation.to])).collect()
}
