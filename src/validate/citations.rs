//! The citation gate.

use std::collections::HashSet;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report<'a> {
    /// Something is cited, and nothing that was not given.
    valid: bool,
    cited_ids: Vec<&'a str>,
    fabricated_ids: Vec<&'a str>,
    omitted_ids: Vec<&'a str>,
    citation_recall: Option<f64>,
}

pub fn check<'a>(cited: &'a [String], given: &'a [String]) -> Report<'a> {
    let (cited_ids, given_ids) = (distinct(cited), distinct(given));
    let (fabricated_ids, omitted_ids) = (without(&cited_ids, &given_ids), without(&given_ids, &cited_ids));
    let used = given_ids.len() - omitted_ids.len();
    Report {
        valid: !cited_ids.is_empty() && fabricated_ids.is_empty(),
        citation_recall: (!given_ids.is_empty()).then(|| used as f64 / given_ids.len() as f64),
        cited_ids,
        fabricated_ids,
        omitted_ids,
    }
}

fn distinct(ids: &[String]) -> Vec<&str> {
    let mut seen = HashSet::new();
    ids.iter().map(|id| id.trim()).filter(|id| seen.insert(*id)).collect()
}

fn without<'a>(ids: &[&'a str], others: &[&str]) -> Vec<&'a str> {
    let others: HashSet<&str> = others.iter().copied().collect();
    ids.iter().copied().filter(|id| !others.contains(id)).collect()
}
