//! Distances between distributions over labels.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};

/// Each label's count or share.
pub type Weights = BTreeMap<String, f64>;

/// `None` if there is no weight at all.
fn shares<'a>(weights: &Weights, labels: impl IntoIterator<Item = &'a String>) -> Result<Option<Vec<f64>>> {
    if let Some((label, weight)) = weights.iter().find(|(_, weight)| !weight.is_finite() || **weight < 0.0) {
        return Err(Error::item(format!("'{label}' has the weight {weight}; counts and shares are 0 or more")));
    }
    let total: f64 = weights.values().sum();
    Ok((total > 0.0).then(|| labels.into_iter().map(|label| weights.get(label).unwrap_or(&0.0) / total).collect()))
}

fn aligned(p: &Weights, q: &Weights) -> Result<Option<(Vec<f64>, Vec<f64>)>> {
    let labels: BTreeSet<&String> = p.keys().chain(q.keys()).collect();
    Ok(shares(p, labels.iter().copied())?.zip(shares(q, labels)?))
}

/// In bits.
pub fn entropy(shares: &[f64]) -> f64 {
    shares.iter().filter(|share| **share > 0.0).fold(0.0, |sum, share| sum - share * share.log2())
}

pub fn tvd_of_shares(p: &[f64], q: &[f64]) -> f64 {
    p.iter().zip(q).map(|(p, q)| (p - q).abs()).sum::<f64>() / 2.0
}

/// The Jensen-Shannon divergence in base 2.
pub fn jsd_of_shares(p: &[f64], q: &[f64]) -> f64 {
    let middle: Vec<f64> = p.iter().zip(q).map(|(p, q)| (p + q) / 2.0).collect();
    (entropy(&middle) - (entropy(p) + entropy(q)) / 2.0).clamp(0.0, 1.0)
}

/// Entropy over its maximum for this many labels, those with no weight included.
pub fn entropy_of_shares(p: &[f64]) -> Option<f64> {
    (p.len() > 1).then(|| (entropy(p) / (p.len() as f64).log2()).min(1.0))
}

pub fn tvd(p: &Weights, q: &Weights) -> Result<Option<f64>> {
    Ok(aligned(p, q)?.map(|(p, q)| tvd_of_shares(&p, &q)))
}

pub fn jsd(p: &Weights, q: &Weights) -> Result<Option<f64>> {
    Ok(aligned(p, q)?.map(|(p, q)| jsd_of_shares(&p, &q)))
}

pub fn normalized_entropy(p: &Weights) -> Result<Option<f64>> {
    Ok(shares(p, p.keys())?.and_then(|p| entropy_of_shares(&p)))
}
