//! Measures on embeddings.

use serde::Serialize;

use super::distribution::entropy;
use crate::error::{Error, Result};

const VARIANCE_FLOOR: f64 = 1e-6;

pub fn same_length(a: &[f64], b: &[f64]) -> Result<()> {
    if a.len() == b.len() {
        return Ok(());
    }
    Err(Error::item(format!("the vectors differ in length: {} and {}", a.len(), b.len())))
}

pub fn dot(a: &[f64], b: &[f64]) -> Result<f64> {
    same_length(a, b)?;
    Ok(a.iter().zip(b).map(|(a, b)| a * b).sum())
}

pub fn norm(vector: &[f64]) -> f64 {
    vector.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// `None` for a vector of zeros, which has no direction.
pub fn unit(vector: &[f64]) -> Option<Vec<f64>> {
    let norm = norm(vector);
    (norm > 0.0).then(|| vector.iter().map(|x| x / norm).collect())
}

pub fn cosine(a: &[f64], b: &[f64]) -> Result<Option<f64>> {
    let (dot, norms) = (dot(a, b)?, norm(a) * norm(b));
    Ok((norms > 0.0).then(|| (dot / norms).clamp(-1.0, 1.0)))
}

pub fn centroid(vectors: &[impl AsRef<[f64]>]) -> Result<Option<Vec<f64>>> {
    let Some(first) = vectors.first() else { return Ok(None) };
    let mut sum = vec![0.0; first.as_ref().len()];
    for vector in vectors {
        same_length(&sum, vector.as_ref())?;
        sum.iter_mut().zip(vector.as_ref()).for_each(|(sum, x)| *sum += x);
    }
    Ok(Some(sum.into_iter().map(|sum| sum / vectors.len() as f64).collect()))
}

/// The population variance of each dimension.
pub fn variance(vectors: &[impl AsRef<[f64]>]) -> Result<Option<Vec<f64>>> {
    let Some(mean) = centroid(vectors)? else { return Ok(None) };
    let squares =
        |dimension: usize| vectors.iter().map(|v| (v.as_ref()[dimension] - mean[dimension]).powi(2)).sum::<f64>();
    Ok(Some((0..mean.len()).map(|dimension| squares(dimension) / vectors.len() as f64).collect()))
}

/// The diagonal Fisher-Rao distance.
pub fn fisher_rao(a: &[f64], b: &[f64], variance: &[f64]) -> Result<f64> {
    same_length(a, b)?;
    same_length(a, variance)?;
    if variance.iter().any(|variance| *variance < 0.0) {
        return Err(Error::item("a variance cannot be negative"));
    }
    Ok(a.iter().zip(b).zip(variance).map(|((a, b), var)| (a - b).powi(2) / (var + VARIANCE_FLOOR)).sum::<f64>().sqrt())
}

/// How an idea stands to its sources, and to the idea that people had.
#[derive(Default, Serialize)]
pub struct Representation {
    h: Option<f64>,
    b: Option<f64>,
    mean_similarity: Option<f64>,
    excess_gt_similarity: Option<f64>,
    contamination_penalty: Option<f64>,
}

pub fn representation(
    idea: &[f64],
    sources: &[impl AsRef<[f64]>],
    truth: Option<&[f64]>,
    temperature: f64,
) -> Result<Representation> {
    if temperature <= 0.0 {
        return Err(Error::setup("the temperature must be above 0"));
    }
    let similarities: Option<Vec<f64>> = sources.iter().map(|s| cosine(idea, s.as_ref())).collect::<Result<_>>()?;
    let Some(mut similarities) = similarities.filter(|all| all.len() >= 2) else {
        return Ok(Representation::default());
    };
    similarities.sort_by(|a, b| b.total_cmp(a));
    let count = similarities.len() as f64;

    let weights: Vec<f64> = similarities.iter().map(|s| ((s - similarities[0]) / temperature).exp()).collect();
    let total: f64 = weights.iter().sum();
    let h = entropy(&weights.iter().map(|weight| weight / total).collect::<Vec<_>>()) / count.log2();

    let units: Vec<Vec<f64>> = sources.iter().filter_map(|source| unit(source.as_ref())).collect();
    let to_centroid = cosine(idea, &centroid(&units)?.unwrap_or_default())?;
    let mean = similarities.iter().sum::<f64>() / count;
    let excess = truth.map(|truth| cosine(idea, truth)).transpose()?.flatten().map(|to_truth| to_truth - mean);
    Ok(Representation {
        h: Some(h),
        b: to_centroid.map(|to_centroid| to_centroid + h - (similarities[0] - similarities[1])),
        mean_similarity: Some(mean),
        excess_gt_similarity: excess,
        contamination_penalty: excess.map(|excess| excess.max(0.0)),
    })
}
