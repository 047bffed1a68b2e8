use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::*;
use crate::metrics::paired::{Pair, lost};

const STUDIES: usize = 4000;
const RESAMPLING: Resampling = Resampling { resamples: 400, seed: 0 };

/// Which rows are the more likely to be lost.
#[derive(Clone, Copy, Debug)]
enum Victims {
    Wrong,
    Right,
    /// Wrong ones, four times as often as right ones.
    MostlyWrong,
}

/// What each row said and its gold label, and how often a row is right.
struct Study(Vec<Numbers>, f64);

impl Study {
    /// Rows of one group are alike, and so are those of two systems on the same `ease`.
    fn draw(rng: &mut ChaCha8Rng, ease: &[f64], accuracy: f64) -> Self {
        let row = |ease: &f64| {
            let gold = rng.random_bool(0.5);
            let is_right = if rng.random_bool(0.5) { *ease } else { rng.random() } < accuracy;
            (f64::from(gold == is_right), f64::from(gold))
        };
        Self(ease.iter().map(row).collect(), accuracy)
    }

    /// Loses about that share of its rows, as far as it has such victims.
    fn losing(&self, rng: &mut ChaCha8Rng, statistic: Statistic, share: f64, victims: Victims) -> Outcomes {
        let (right, wrong) = (self.1, 1.0 - self.1);
        let [if_wrong, if_right] = match victims {
            Victims::Wrong => [share / wrong, 0.0],
            Victims::Right => [0.0, share / right],
            Victims::MostlyWrong => [4.0, 1.0].map(|weight| weight * share / (4.0 * wrong + right)),
        };
        let numbers = |(said, gold): &Numbers| {
            let is_lost = rng.random::<f64>() < if said == gold { if_right } else { if_wrong };
            let is_of_rightness = matches!(statistic, Statistic::Share | Statistic::Mean);
            (!is_lost).then_some(if is_of_rightness { (f64::from(said == gold), 1.0) } else { (*said, *gold) })
        };
        let numbers: Vec<_> = self.0.iter().map(numbers).collect();
        let lost = Outcome::Lost { has_failed: true, cases: Cases::of(statistic, Better::Higher, [None; 2]) };
        let rows = numbers.iter().map(|numbers| numbers.map_or(lost, |_| Outcome::Measured)).collect();
        Outcomes {
            evaluator: Evaluator::BuiltIn(statistic, numbers),
            rows,
            better: Better::Higher,
            is_by_function: false,
        }
    }
}

fn ease(rng: &mut ChaCha8Rng, rows: usize, group: usize) -> Vec<f64> {
    (0..rows / group).flat_map(|_| vec![rng.random(); group]).collect()
}

fn share_of_studies(holds: impl Fn(&mut ChaCha8Rng) -> bool + Sync) -> f64 {
    (0..STUDIES).into_par_iter().filter(|number| holds(&mut interval::stream(20, *number))).count() as f64
        / STUDIES as f64
}

const LOSSES: [(f64, Victims); 7] = [
    (0.0, Victims::Wrong),
    (0.05, Victims::Wrong),
    (0.05, Victims::Right),
    (0.05, Victims::MostlyWrong),
    (0.3, Victims::Wrong),
    (0.3, Victims::Right),
    (0.3, Victims::MostlyWrong),
];

/// `--nocapture` shows the shares that docs/figures.md gives. With classes of one size, all four metrics equal the accuracy.
#[test]
fn slow_with_rows_lost_a_shares_interval_holds_the_truth_in_94_of_100_studies() {
    use Statistic::{F1, Precision, Recall, Share};
    let cases = [
        (Share, 0.7, 200, 1),
        (Share, 0.9, 50, 1),
        (Precision, 0.7, 200, 1),
        (Recall, 0.7, 200, 1),
        (F1, 0.7, 200, 1),
        (Share, 0.7, 100, 5),
        (Share, 0.9, 200, 5),
    ];
    let mut least = 1.0_f64;
    for (statistic, truth, rows, group) in cases {
        let units: Vec<_> = (0..rows).map(|row| (row, row / group)).collect();
        let shares = LOSSES.map(|(share, victims)| {
            share_of_studies(|rng| {
                let ease = ease(rng, rows, group);
                let outcomes = Study::draw(rng, &ease, truth).losing(rng, statistic, share, victims);
                let interval = outcomes.measure(&units, RESAMPLING).unwrap().estimate.interval;
                interval.is_some_and(|interval| (interval.low..=interval.high).contains(&truth))
            })
        });
        println!("{statistic:?} of {truth}, {rows} rows in groups of {group}: {shares:.3?}");
        least = shares.into_iter().fold(least, f64::min);
    }
    assert!(least >= 0.94, "{least}");
}

#[test]
fn slow_with_rows_lost_two_equal_systems_differ_in_at_most_6_of_100_studies() {
    let mut most = 0.0_f64;
    for (statistic, group) in [(Statistic::Share, 1), (Statistic::F1, 1), (Statistic::Share, 5), (Statistic::Mean, 1)] {
        let pairs: Vec<_> = (0..200).map(|row| Pair { rows: [row, row], unit: row / group }).collect();
        // The first system loses no row, or as many of its right ones.
        for first_loses in [0.0, 1.0] {
            let shares = LOSSES.map(|(share, victims)| {
                share_of_studies(|rng| {
                    let ease = ease(rng, pairs.len(), group);
                    let a = Study::draw(rng, &ease, 0.6).losing(rng, statistic, first_loses * share, Victims::Right);
                    let b = Study::draw(rng, &ease, 0.6).losing(rng, statistic, share, victims);
                    let interval = lost::compare([&a, &b], &pairs, RESAMPLING).unwrap().change.interval;
                    interval.is_some_and(|interval| interval.low > 0.0 || interval.high < 0.0)
                })
            });
            println!("{statistic:?} in groups of {group}, both losing {}: {shares:.3?}", first_loses > 0.0);
            most = shares.into_iter().fold(most, f64::max);
        }
    }
    assert!(most <= 0.06, "{most}");
}
