//! Lloyd's algorithm from k-means++ starts.

use rand::Rng;
use rand::distr::weighted::WeightedIndex;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Sparse;
use crate::metrics::interval::stream;

const MAX_STEPS: usize = 300;
/// A squared distance below this share of a point's squared length is rounding.
const ROUNDING_TOLERANCE: f64 = 1e-12;

pub struct Clustering {
    /// Each cluster's points, the nearest to its centre first. The largest cluster comes first, and none is empty.
    pub clusters: Vec<Vec<usize>>,
    /// The sum of squared distances to the centres.
    pub inertia: f64,
}

/// The best of several starts. Fewer than `k` distinct points give fewer clusters.
pub fn cluster(points: &[Sparse], k: usize, starts: usize, seed: u64) -> Clustering {
    if points.is_empty() {
        return Clustering { clusters: Vec::new(), inertia: 0.0 };
    }
    let dimensions = points.iter().flatten().map(|(dimension, _)| dimension + 1).max().unwrap_or(0);
    let from_start =
        |start| converge(points, dimensions, &kmeans_plus_plus(points, dimensions, k, &mut stream(seed, start)));
    let all: Vec<Clustering> = (0..starts).into_par_iter().map(from_start).collect();
    all.into_iter().min_by(|a, b| a.inertia.total_cmp(&b.inertia)).expect("there is a start")
}

struct Centres {
    /// By dimension and then by centre, so that a sparse point reads whole rows.
    values: Vec<f64>,
    squared_lengths: Vec<f64>,
}

impl Centres {
    /// Each group must have a point.
    fn of(points: &[Sparse], dimensions: usize, groups: &[Vec<usize>]) -> Self {
        let (mut values, mut squared_lengths) = (vec![0.0; dimensions * groups.len()], vec![0.0; groups.len()]);
        for (centre, group) in groups.iter().enumerate() {
            for (dimension, value) in group.iter().flat_map(|point| &points[*point]) {
                values[dimension * groups.len() + centre] += value / group.len() as f64;
            }
        }
        for row in values.chunks_exact(groups.len()) {
            squared_lengths.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        Self { values, squared_lengths }
    }

    /// Also returns the squared distance.
    fn nearest(&self, point: &Sparse) -> (usize, f64) {
        let (mut distances, mut own) = (self.squared_lengths.clone(), 0.0);
        for (dimension, value) in point {
            let row = &self.values[dimension * distances.len()..];
            distances.iter_mut().zip(row).for_each(|(distance, centre)| *distance -= 2.0 * value * centre);
            own += value * value;
        }
        let (centre, rest) = distances.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("k is not 0");
        (centre, if rest + own > ROUNDING_TOLERANCE * own { rest + own } else { 0.0 })
    }
}

/// Draws each further start in proportion to its squared distance from the earlier ones.
fn kmeans_plus_plus(points: &[Sparse], dimensions: usize, k: usize, rng: &mut ChaCha8Rng) -> Vec<Vec<usize>> {
    let mut chosen = vec![vec![rng.random_range(0..points.len())]];
    let mut distances = vec![f64::INFINITY; points.len()];
    while chosen.len() < k {
        let newest = Centres::of(points, dimensions, &chosen[chosen.len() - 1..]);
        distances.iter_mut().zip(points).for_each(|(least, point)| *least = least.min(newest.nearest(point).1));
        let Ok(weights) = WeightedIndex::new(&distances) else { break };
        chosen.push(vec![rng.sample(weights)]);
    }
    chosen
}

fn converge(points: &[Sparse], dimensions: usize, starts: &[Vec<usize>]) -> Clustering {
    let (mut clusters, mut distances) = (starts.to_vec(), vec![0.0; points.len()]);
    for _ in 0..MAX_STEPS {
        let (centres, mut moved) = (Centres::of(points, dimensions, &clusters), vec![Vec::new(); clusters.len()]);
        for (index, point) in points.iter().enumerate() {
            let (centre, distance) = centres.nearest(point);
            moved[centre].push(index);
            distances[index] = distance;
        }
        moved.retain(|cluster| !cluster.is_empty());
        if std::mem::replace(&mut clusters, moved) == clusters {
            break;
        }
    }
    clusters.sort_by_key(|cluster| (std::cmp::Reverse(cluster.len()), cluster[0]));
    clusters.iter_mut().for_each(|cluster| cluster.sort_by(|a, b| distances[*a].total_cmp(&distances[*b])));
    Clustering { clusters, inertia: distances.iter().sum() }
}
