//! What changed between two runs, whether it is more than noise, and why.

mod metric_change;
mod missing_fields;
mod pairing;
pub mod provenance;
pub mod replay_check;
mod row_changes;
pub mod rows;
pub mod selection;
mod tolerance;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::metric_change::{MetricChange, Verdict};
use self::pairing::Pairing;
use self::provenance::ProvenanceDiff;
pub use self::row_changes::{FieldChange, RowChange};
use self::rows::Rows;
pub use self::tolerance::Tolerance;
use super::stored::StoredRun;
use crate::error::Result;
use crate::metrics::evaluator::Better;
use crate::metrics::interval::{DEFAULT_RESAMPLES, Resampling};
use crate::metrics::outcomes::Outcomes;

/// A run's metrics, computed again from its rows.
#[derive(Default)]
pub struct RecomputedMetrics {
    /// An error says why that metric cannot be recomputed.
    pub by_name: BTreeMap<String, Result<Outcomes>>,
    /// The metrics that its script puts first.
    pub lead: Vec<String>,
    /// A metric depends on what the script's `items` sets up.
    pub needs_items: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub struct RowCounts {
    /// Rows of an item that both runs have, failed or not.
    pub paired: usize,
    pub only_a: usize,
    pub only_b: usize,
    pub failed_a: usize,
    pub failed_b: usize,
    pub flipped: usize,
    /// Rows in which only decimals or prose changed.
    pub changed: usize,
    pub added_fields: Vec<String>,
    pub removed_fields: Vec<String>,
}

/// The counts and costs are as the manifest has them, or null.
#[derive(Deserialize, Serialize)]
pub struct RunSummary {
    pub run_id: String,
    pub stage: String,
    timestamp: String,
    status: String,
    rows: Value,
    failed: Value,
    seconds: Value,
    calls: Value,
    usage: Value,
}

impl RunSummary {
    fn of(run: &StoredRun) -> Self {
        let (payload, provenance) = (run.payload(), run.provenance());
        Self {
            run_id: run.id().into(),
            stage: run.stage().into(),
            timestamp: run.timestamp().into(),
            status: run.status_name(),
            rows: payload.rows.json(),
            failed: payload.failed.json(),
            seconds: provenance.seconds.json(),
            calls: provenance.calls.json(),
            usage: provenance.usage.json(),
        }
    }
}

#[derive(Deserialize, Serialize)]
pub struct Diff {
    pub a: RunSummary,
    pub b: RunSummary,
    pub verdict: Verdict,
    pub judged_by: Vec<String>,
    #[serde(serialize_with = "as_object", deserialize_with = "from_object")]
    pub metrics: Vec<(String, MetricChange)>,
    pub rows: RowCounts,
    pub flipped: Vec<RowChange>,
    /// The first few of the rows that only changed.
    pub changed: Vec<RowChange>,
    /// What differs in what went into the runs.
    pub cause: ProvenanceDiff,
    pub notes: Vec<String>,
}

fn as_object<S: serde::Serializer>(metrics: &[(String, MetricChange)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(metrics.iter().map(|(name, metric)| (name, metric)))
}

fn from_object<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<(String, MetricChange)>, D::Error> {
    let metrics =
        Map::deserialize(input)?.into_iter().map(|(name, metric)| Ok((name, MetricChange::deserialize(metric)?)));
    metrics.collect::<serde_json::Result<_>>().map_err(serde::de::Error::custom)
}

pub fn between(
    runs: [&StoredRun; 2],
    rows: &[Rows; 2],
    mut recomputed: [RecomputedMetrics; 2],
    tolerance: &Tolerance,
) -> Result<Diff> {
    let cause = ProvenanceDiff::between(runs);
    let pairing = Pairing::of(runs, rows, &cause);
    let mut notes = notes(runs, &pairing);
    let restated: Vec<_> =
        (0..2).flat_map(|side| metric_change::restated(side, runs[side], &recomputed[side])).collect();
    notes.extend(restated.iter().map(|(_, note)| note.clone()));
    mark_rows_with_missing_fields(&mut recomputed, rows, &pairing)?;

    let (stored, pairs) = (runs.map(StoredRun::metrics), pairing.with_units(rows));
    let resampling = Resampling { resamples: DEFAULT_RESAMPLES, seed: *runs[1].provenance().seed };
    let mut metrics = Vec::new();
    for name in stored[1].keys().chain(stored[0].keys().filter(|name| !stored[1].contains_key(*name))) {
        let metric = match stored.iter().position(|metrics| !metrics.contains_key(name)) {
            Some(side) => Err(format!("{} has no such metric", ["A", "B"][side])),
            None => MetricChange::measure(
                recomputed.each_ref().map(|own| own.by_name.get(name)),
                &pairs,
                resampling,
                tolerance,
            )?,
        };
        let values = stored.each_ref().map(|metrics| metrics.get(name).and_then(Value::as_f64));
        let mut metric = metric.unwrap_or_else(|why| MetricChange { note: Some(why), ..MetricChange::of(values) });
        metric.is_restated = restated.iter().any(|(own, _)| own == name);
        [metric.stored_a, metric.stored_b] = values;
        metrics.push((name.clone(), metric));
    }
    let deciding = deciding_metrics(&metrics, &recomputed[1].lead);
    let effect = |pair: [usize; 2]| effect(deciding.first()?, &recomputed, pair);
    let (counts, flipped, changed) = row_changes::find(rows, &pairing, &tolerance.with_volatile_of(runs), effect);
    let has_verdict = |verdict| deciding.iter().any(|(_, metric)| metric.verdict == verdict);
    let verdict = match (has_verdict(Verdict::Better), has_verdict(Verdict::Worse)) {
        (true, false) => Verdict::Better,
        (false, true) => Verdict::Worse,
        _ => Verdict::Undecided,
    };
    notes.extend(deciding.iter().find_map(|(name, metric)| Some(format!("{name}: {}", metric.lost.as_ref()?))));
    Ok(Diff {
        a: RunSummary::of(runs[0]),
        b: RunSummary::of(runs[1]),
        verdict,
        judged_by: deciding.iter().map(|(name, _)| name.clone()).collect(),
        notes,
        metrics,
        rows: counts,
        flipped,
        changed,
        cause,
    })
}

fn mark_rows_with_missing_fields(
    recomputed: &mut [RecomputedMetrics; 2],
    rows: &[Rows; 2],
    pairing: &Pairing,
) -> Result<()> {
    let missing = std::cell::LazyCell::new(|| missing_fields::find(rows, &pairing.pairs));
    for side in 0..2 {
        let [own, other] = recomputed.get_disjoint_mut([side, 1 - side]).expect("they are the two sides");
        for (name, entry) in &mut own.by_name {
            let Ok(outcomes @ Outcomes { is_by_function: true, .. }) = entry else { continue };
            let Some(Ok(other)) = other.by_name.get(name) else { continue };
            match missing_fields::mark_as_lost(outcomes, &missing[side], other, &rows[1 - side]) {
                Err(error) if !error.is_fatal() => *entry = Err(error),
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

/// Those that give the verdict: the first leading metric that was measured and has a direction, else all such.
fn deciding_metrics<'a>(metrics: &'a [(String, MetricChange)], lead: &[String]) -> Vec<&'a (String, MetricChange)> {
    let can_decide = |(_, metric): &&(String, MetricChange)| {
        metric.change.is_some() && metric.better.is_some_and(|better| better != Better::Neither)
    };
    let all: Vec<_> = metrics.iter().filter(can_decide).collect();
    lead.iter().find_map(|name| all.iter().find(|(own, _)| own == name)).map_or(all.clone(), |first| vec![first])
}

/// Which way one row's change pulls a metric that is a ratio of sums.
fn effect(
    (name, metric): &(String, MetricChange),
    recomputed: &[RecomputedMetrics; 2],
    rows: [usize; 2],
) -> Option<Verdict> {
    let terms = |side: usize| recomputed[side].by_name.get(name)?.as_ref().ok()?.terms(rows[side]);
    let (before, after) = (terms(0)?, terms(1)?);
    let pull = (after.0 - before.0) - f64::midpoint(metric.a?, metric.b?) * (after.1 - before.1);
    Some(Verdict::of(pull, pull, metric.better?)).filter(|verdict| *verdict != Verdict::Undecided)
}

fn notes(runs: [&StoredRun; 2], pairing: &Pairing) -> Vec<String> {
    let unfinished = runs.iter().filter(|run| !run.is_complete());
    let mut notes: Vec<_> =
        unfinished.map(|run| format!("{} is not complete, but {}", run.id(), run.status_name())).collect();
    let [first, second] = runs.map(|run| run.stage());
    notes.extend((first != second).then(|| format!("the runs are of two stages, {first} and {second}")));
    notes.extend((runs[1].started() < runs[0].started()).then(|| "B is the older run".into()));
    notes.extend(pairing.note.clone());
    let [first, second] = runs.map(|run| *run.provenance().version == "0.1.0");
    let rules = "which left failed and nil rows out of a rate. They now count as the worse outcome, unless the metric's \
        `where` excludes them. CHANGELOG.md lists this and the other changes";
    notes.extend(
        (first != second).then(|| format!("{} was made by version 0.1.0, {rules}", if first { "A" } else { "B" })),
    );
    notes
}
