//! What changed between two runs, whether it is more than noise, and why.

pub mod cause;
mod flips;
mod ignored;
mod moved;
mod pairing;
pub mod replay_check;
pub mod rows;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::cause::Cause;
pub use self::flips::{Flip, Tolerance};
pub use self::moved::{Moved, Verdict};
use self::pairing::Pairing;
use self::rows::Rows;
use super::stored::StoredRun;
use crate::error::Result;
use crate::metrics::interval::{DEFAULT_RESAMPLES, Resampling};
use crate::metrics::outcomes::Outcomes;
use crate::metrics::reading::Better;

/// A run's metrics, computed again from its rows.
#[derive(Default)]
pub struct Readings {
    /// Or why one cannot be.
    pub each: BTreeMap<String, Result<Outcomes>>,
    /// The metrics that its script puts first.
    pub lead: Vec<String>,
    /// A metric leans on what the script's `items` sets up.
    pub needs_items: bool,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Counts {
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
    pub metrics: Vec<(String, Moved)>,
    pub rows: Counts,
    pub flipped: Vec<Flip>,
    /// The first few of the rows that only changed.
    pub changed: Vec<Flip>,
    pub cause: Cause,
    pub notes: Vec<String>,
}

fn as_object<S: serde::Serializer>(metrics: &[(String, Moved)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(metrics.iter().map(|(name, moved)| (name, moved)))
}

fn from_object<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<(String, Moved)>, D::Error> {
    let metrics = Map::deserialize(input)?.into_iter().map(|(name, moved)| Ok((name, Moved::deserialize(moved)?)));
    metrics.collect::<serde_json::Result<_>>().map_err(serde::de::Error::custom)
}

pub fn between(
    runs: [&StoredRun; 2],
    rows: &[Rows; 2],
    mut readings: [Readings; 2],
    tolerance: &Tolerance,
) -> Result<Diff> {
    let cause = Cause::between(runs);
    let pairing = Pairing::of(runs, rows, &cause);
    let mut notes = notes(runs, &pairing);
    let restated: Vec<_> = (0..2).flat_map(|side| moved::restated(side, runs[side], &readings[side])).collect();
    notes.extend(restated.iter().map(|restated| restated.note.clone()));
    mark_ignored_rows(&mut readings, rows, &pairing)?;

    let (stored, pairs) = (runs.map(StoredRun::metrics), pairing.with_units(rows));
    let resampling = Resampling { resamples: DEFAULT_RESAMPLES, seed: *runs[1].provenance().seed };
    let mut metrics = Vec::new();
    for name in stored[1].keys().chain(stored[0].keys().filter(|name| !stored[1].contains_key(*name))) {
        let moved = match stored.iter().position(|metrics| !metrics.contains_key(name)) {
            Some(side) => Err(format!("{} has no such metric", ["A", "B"][side])),
            None => Moved::measure(readings.each_ref().map(|own| own.each.get(name)), &pairs, resampling, tolerance)?,
        };
        let values = stored.each_ref().map(|metrics| metrics.get(name).and_then(Value::as_f64));
        let mut moved = moved.unwrap_or_else(|why| Moved { note: Some(why), ..Moved::of(values) });
        moved.is_restated = restated.iter().any(|restated| restated.metric == *name);
        [moved.stored_a, moved.stored_b] = values;
        metrics.push((name.clone(), moved));
    }
    let judges = judges(&metrics, &readings[1].lead);
    let effect = |pair: [usize; 2]| effect(judges.first()?, &readings, pair);
    let found = flips::find(rows, &pairing, &tolerance.with_volatile_of(runs), effect);
    let says = |verdict| judges.iter().any(|(_, moved)| moved.verdict == verdict);
    let verdict = match (says(Verdict::Better), says(Verdict::Worse)) {
        (true, false) => Verdict::Better,
        (false, true) => Verdict::Worse,
        _ => Verdict::Undecided,
    };
    notes.extend(judges.iter().find_map(|(name, moved)| Some(format!("{name}: {}", moved.lost.as_ref()?))));
    Ok(Diff {
        a: RunSummary::of(runs[0]),
        b: RunSummary::of(runs[1]),
        verdict,
        judged_by: judges.iter().map(|(name, _)| name.clone()).collect(),
        notes,
        metrics,
        rows: found.counts,
        flipped: found.flipped,
        changed: found.changed,
        cause,
    })
}

fn mark_ignored_rows(readings: &mut [Readings; 2], rows: &[Rows; 2], pairing: &Pairing) -> Result<()> {
    let gaps = std::cell::LazyCell::new(|| ignored::gaps(rows, &pairing.pairs));
    for side in 0..2 {
        let [own, other] = readings.get_disjoint_mut([side, 1 - side]).expect("they are the two sides");
        for (name, found) in &mut own.each {
            let Ok(outcomes @ Outcomes { is_by_function: true, .. }) = found else { continue };
            let Some(Ok(other)) = other.each.get(name) else { continue };
            match ignored::mark_as_lost(outcomes, &gaps[side], other, &rows[1 - side]) {
                Err(error) if !error.is_fatal() => *found = Err(error),
                outcome => outcome?,
            }
        }
    }
    Ok(())
}

/// The first leading metric that was measured and has a direction, else all such.
fn judges<'a>(metrics: &'a [(String, Moved)], lead: &[String]) -> Vec<&'a (String, Moved)> {
    let can_judge = |(_, moved): &&(String, Moved)| {
        moved.change.is_some() && moved.better.is_some_and(|better| better != Better::Neither)
    };
    let all: Vec<_> = metrics.iter().filter(can_judge).collect();
    lead.iter().find_map(|name| all.iter().find(|(own, _)| own == name)).map_or(all.clone(), |first| vec![first])
}

/// Which way one row's change pulls a metric that is a ratio of sums.
fn effect((name, moved): &(String, Moved), readings: &[Readings; 2], rows: [usize; 2]) -> Option<Verdict> {
    let terms = |side: usize| readings[side].each.get(name)?.as_ref().ok()?.terms(rows[side]);
    let (before, after) = (terms(0)?, terms(1)?);
    let pull = (after.0 - before.0) - f64::midpoint(moved.a?, moved.b?) * (after.1 - before.1);
    Some(Verdict::of(pull, pull, moved.better?)).filter(|verdict| *verdict != Verdict::Undecided)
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
    let rules = "which left failed and nil rows out of shares and read a sheet's cells as text. If the numbers differ, \
        its script may have meant nil as a subset; CHANGELOG.md has all that has changed";
    notes.extend(
        (first != second).then(|| format!("{} was made by version 0.1.0, {rules}", if first { "A" } else { "B" })),
    );
    notes
}
