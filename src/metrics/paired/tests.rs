use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::*;

/// What one item gives each run.
type Item = [(f64, f64); 2];
/// Draws the items of one unit.
type Draw = fn(&mut ChaCha8Rng) -> Vec<Item>;

/// With no statistic, a custom metric that takes the mean.
fn change_of(statistic: Option<Statistic>, units: &[Vec<Item>], seed: u64) -> Change {
    let evaluator = |side: usize| {
        let numbers: Vec<_> = units.iter().flatten().map(|item| item[side]).collect();
        match statistic {
            Some(statistic) => Evaluator::BuiltIn(statistic, numbers.into_iter().map(Some).collect()),
            None => Evaluator::Custom(Box::new(move |rows| {
                let (sum, count) = rows.fold((0.0, 0.0), |(sum, count), row| (sum + numbers[row].0, count + 1.0));
                Ok(Some(sum / count))
            })),
        }
    };
    let unit_of_each = units.iter().enumerate().flat_map(|(unit, items)| vec![unit; items.len()]);
    let pairs: Vec<Pair> = unit_of_each.enumerate().map(|(row, unit)| Pair { rows: [row, row], unit }).collect();
    compare([&evaluator(0), &evaluator(1)], &pairs, Resampling { resamples: 500, seed }).unwrap()
}

fn bell(rng: &mut ChaCha8Rng) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

/// A score that tells the classes apart, and its class.
fn scored(rng: &mut ChaCha8Rng) -> (f64, f64) {
    let gold = f64::from(rng.random_bool(0.4));
    (1.5 * gold + bell(rng), gold)
}

fn two_thresholds(rng: &mut ChaCha8Rng, thresholds: [f64; 2]) -> Item {
    let (score, gold) = scored(rng);
    thresholds.map(|threshold| (f64::from(score > threshold), gold))
}

fn accuracy(item: Item) -> Item {
    item.map(|(said, gold)| (f64::from(said == gold), 1.0))
}

fn two_scores(rng: &mut ChaCha8Rng) -> Vec<Item> {
    let (score, gold) = scored(rng);
    vec![[(score + bell(rng), gold), (score + 0.5 * bell(rng), gold)]]
}

fn shifted(rng: &mut ChaCha8Rng) -> Vec<Item> {
    let level = bell(rng);
    vec![[(level, 1.0), (level + 0.1 + 0.3 * bell(rng), 1.0)]]
}

fn alike_within_a_group(rng: &mut ChaCha8Rng) -> Vec<Item> {
    let (level, gain) = (bell(rng), 0.3 + bell(rng));
    let item = |rng: &mut ChaCha8Rng| [level, level + gain].map(|level| (f64::from(level + bell(rng) > 0.0), 1.0));
    (0..rng.random_range(1..=8)).map(|_| item(rng)).collect()
}

/// `--nocapture` shows the shares that docs/figures.md gives.
#[test]
fn slow_the_paired_interval_holds_the_true_change_in_93_to_97_of_100_studies() {
    const STUDIES: usize = 4000;
    use Statistic::{Auc, F1, Mean, Precision, Share};
    let far: Draw = |rng| vec![two_thresholds(rng, [0.2, 0.9])];
    let near: Draw = |rng| vec![two_thresholds(rng, [0.5, 0.62])];
    let cases: [(&str, Option<Statistic>, usize, Draw); 14] = [
        ("accuracy", Some(Share), 50, |rng| vec![accuracy(two_thresholds(rng, [0.2, 0.9]))]),
        ("accuracy", Some(Share), 300, |rng| vec![accuracy(two_thresholds(rng, [0.2, 0.9]))]),
        ("accuracy, 3% flip", Some(Share), 300, |rng| vec![accuracy(two_thresholds(rng, [0.5, 0.62]))]),
        ("F1", Some(F1), 50, far),
        ("F1", Some(F1), 300, far),
        ("F1, 3% flip", Some(F1), 300, near),
        ("precision", Some(Precision), 300, far),
        ("AUC", Some(Auc), 100, two_scores),
        ("mean", Some(Mean), 15, shifted),
        ("mean", Some(Mean), 300, shifted),
        ("accuracy in groups", Some(Share), 30, alike_within_a_group),
        ("custom", None, 30, shifted),
        ("custom", None, 1000, shifted),
        ("custom in groups", None, 30, alike_within_a_group),
    ];
    let coverage = |(name, statistic, size, draw): (&str, Option<Statistic>, usize, Draw)| {
        let study = |number: usize, size: usize| {
            let mut rng = interval::stream(9, number);
            (0..size).map(|_| draw(&mut rng)).collect::<Vec<_>>()
        };
        let [before, after] =
            change_of(statistic.or(Some(Mean)), &study(STUDIES, 1_000_000), 0).values.map(Option::unwrap);
        let holds = |number: &usize| {
            let interval = change_of(statistic, &study(*number, size), *number as u64).interval;
            interval.is_some_and(|interval| (interval.low..=interval.high).contains(&(after - before)))
        };
        let share = (0..STUDIES).into_par_iter().filter(holds).count() as f64 / STUDIES as f64;
        println!("{name}, {size} units: {share:.3}");
        share
    };
    let shares = cases.map(coverage);
    assert!(shares.iter().all(|share| (0.93..=0.97).contains(share)), "{shares:?}");
}

#[test]
fn with_no_flip_tangos_interval_is_wilsons_for_no_success() {
    let wilson = interval::wilson(0.0, 40.0).high;
    assert!((tango_bound(0.0, 0.0, 40.0) - wilson).abs() < 1e-9);
    assert!((tango_bound(40.0, 0.0, 40.0) - 1.0).abs() < 1e-9);
}

#[test]
fn a_mean_of_evenly_spread_changes_gets_the_paired_t_interval() {
    let units = [1.0, 2.0, 3.0, 4.0, 5.0].map(|gain| vec![[(10.0 * gain, 1.0), (11.0 * gain, 1.0)]]);
    let interval = change_of(Some(Statistic::Mean), &units, 0).interval.unwrap();
    // 3 ± 2.7764 · √(2.5 / 5)
    assert!((interval.low - 1.0368).abs() < 1e-3 && (interval.high - 4.9632).abs() < 1e-3, "{interval:?}");
}

#[test]
fn a_change_with_no_spread_has_an_interval_only_if_enough_rows_moved() {
    let moved = |count: usize, by: f64| {
        let units: Vec<_> =
            (0..count).map(|row| vec![[(row as f64 / 7.0, 1.0), (row as f64 / 7.0 + by, 1.0)]]).collect();
        change_of(Some(Statistic::Mean), &units, 0).interval.map(|interval| (interval.low * 100.0).round())
    };
    assert_eq!([moved(50, 0.0), moved(3, 0.25), moved(50, 0.25), moved(1, 0.25)], [None, None, Some(25.0), None]);
}

#[test]
fn an_auc_without_a_group_is_that_of_the_other_rows() {
    let mut rng = interval::stream(3, 0);
    let observe = |row: usize| {
        let (score, second) = scored(&mut rng);
        Observation { first: score.round(), second, unit: row % 7 }
    };
    let all: Vec<_> = (0..60).map(observe).collect();
    for (unit, value) in Statistic::Auc.without_each(&all, 7).into_iter().enumerate() {
        let others: Vec<_> = all.iter().filter(|seen| seen.unit != unit).copied().collect();
        assert!((value.unwrap() - Statistic::Auc.value(&others).unwrap()).abs() < 1e-12);
    }
}
