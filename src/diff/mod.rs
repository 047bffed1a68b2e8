//! What changed between two runs, whether it is more than noise, and why.

pub mod cause;
mod flips;
pub mod rows;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use self::cause::Cause;
pub use self::flips::{Flip, Likeness};
use self::rows::{Pairing, Rows};
use crate::error::Result;
use crate::metrics::interval::{DEFAULT_RESAMPLES, Method, Resampling};
use crate::metrics::paired::{self, Pair};
use crate::metrics::reading::{Better, Reading};
use crate::store::runs::StoredRun;
use crate::terminal::counted;

/// The share of A's rows that a comparison must keep.
const LEAST_KEPT: f64 = 0.95;

/// A run's metrics, computed again from its rows.
#[derive(Default)]
pub struct Readings {
    /// Or why one cannot be.
    pub each: BTreeMap<String, Result<(Reading, Better)>>,
    /// The metrics that its script puts first.
    pub lead: Vec<String>,
    /// Each row's place in the readings, unless it is left out.
    pub counted: Vec<Option<usize>>,
    /// A metric leans on what the script's `items` sets up.
    pub needs_items: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    Worse,
    Undecided,
    /// These two are for a metric with no better direction.
    Higher,
    Lower,
}

impl Verdict {
    /// Of a change that lies between these ends.
    fn of(low: f64, high: f64, better: Better) -> Self {
        match (low > 0.0, high < 0.0, better) {
            (false, false, _) => Self::Undecided,
            (true, _, Better::Higher) | (_, true, Better::Lower) => Self::Better,
            (true, _, Better::Neither) => Self::Higher,
            (_, _, Better::Neither) => Self::Lower,
            _ => Self::Worse,
        }
    }
}

#[derive(Serialize)]
pub struct Moved {
    pub a: Option<f64>,
    pub b: Option<f64>,
    pub change: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    method: Option<Method>,
    /// The paired rows behind it. With none, the values are the stored ones, or null.
    pub n: Option<usize>,
    pub better: Option<Better>,
    pub verdict: Verdict,
    /// Why there is no interval.
    pub note: Option<String>,
    /// Said if B has no value for many of the rows that gave A one: they failed, are missing or gave nil.
    pub lost: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Counts {
    /// Rows with an id that both runs have, failed or not.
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

#[derive(Serialize)]
pub struct Diff {
    pub a: Value,
    pub b: Value,
    pub verdict: Verdict,
    pub judged_by: Vec<String>,
    #[serde(serialize_with = "as_object")]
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

pub fn between(runs: [&StoredRun; 2], rows: &[Rows; 2], readings: &[Readings; 2], likeness: &Likeness) -> Result<Diff> {
    let pairing = Pairing::of(rows);
    let (stored, pairs) = (runs.map(StoredRun::metrics), pairing.measured(rows));
    let resampling =
        Resampling { resamples: DEFAULT_RESAMPLES, seed: runs[1].provenance()["seed"].as_u64().unwrap_or(0) };
    let mut metrics = Vec::new();
    for name in stored[1].keys().chain(stored[0].keys().filter(|name| !stored[1].contains_key(*name))) {
        let moved = match stored.iter().position(|metrics| !metrics.contains_key(name)) {
            Some(side) => Err(format!("{} has no such metric", ["A", "B"][side])),
            None => measure(name, readings, &pairs, resampling, likeness)?,
        };
        let values = stored.each_ref().map(|metrics| metrics.get(name).and_then(Value::as_f64));
        metrics.push((name.clone(), moved.unwrap_or_else(|why| Moved { note: Some(why), ..Moved::of(values) })));
    }
    let judges = judges(&metrics, &readings[1].lead);
    let effect =
        |pair: [usize; 2]| effect(judges.first()?, readings, [rows[0].counted(pair[0])?, rows[1].counted(pair[1])?]);
    let found = flips::find(rows, &pairing, &likeness.with_volatile_of(runs), effect);
    let says = |verdict| judges.iter().any(|(_, moved)| moved.verdict == verdict);
    let verdict = match (says(Verdict::Better), says(Verdict::Worse)) {
        (true, false) => Verdict::Better,
        (false, true) => Verdict::Worse,
        _ => Verdict::Undecided,
    };
    let cause = Cause::between(runs);
    let mut notes = notes(runs, rows, &pairing, &cause);
    notes.extend(judges.iter().find_map(|(name, moved)| Some(format!("{name}: {}", moved.lost.as_ref()?))));
    Ok(Diff {
        a: in_short(runs[0]),
        b: in_short(runs[1]),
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

impl Moved {
    fn of([a, b]: [Option<f64>; 2]) -> Self {
        let change = a.zip(b).map(|(a, b)| b - a);
        Self {
            a,
            b,
            change,
            low: None,
            high: None,
            method: None,
            n: None,
            better: None,
            verdict: Verdict::Undecided,
            note: None,
            lost: None,
        }
    }
}

/// Or why it cannot be measured on paired rows.
fn measure(
    name: &str,
    readings: &[Readings; 2],
    pairs: &[Pair],
    resampling: Resampling,
    likeness: &Likeness,
) -> Result<Result<Moved, String>> {
    let (before, after, better) = match readings.each_ref().map(|readings| readings.each.get(name)) {
        [Some(Ok((before, _))), Some(Ok((after, better)))] => (before, after, *better),
        [Some(Err(error)), _] | [_, Some(Err(error))] => return Ok(Err(error.message.clone())),
        _ => return Ok(Err("it was recorded as a number, and is no function of rows".into())),
    };
    let change = match paired::compare([before, after], pairs, resampling) {
        Err(error) if !error.is_fatal() => return Ok(Err(error.message)),
        outcome => outcome?,
    };
    let (moved, interval) = (Moved::of(change.values), change.interval);
    let is_rounding =
        moved.a.zip(moved.b).is_some_and(|(a, b)| (a - b).abs() <= likeness.tolerance * a.abs().max(b.abs()));
    let interval = interval.filter(|interval| !is_rounding || interval.low <= 0.0 && interval.high >= 0.0);
    let had = readings[0].counted.iter().flatten().filter(|row| before.counts(**row)).count();
    let kept = pairs.iter().filter(|pair| before.counts(pair.rows[0]) && after.counts(pair.rows[1])).count();
    let note = match moved.change {
        _ if interval.is_some() => None,
        None => Some("no paired row has a value in both runs"),
        Some(0.0) => Some("it has not moved"),
        Some(_) if is_rounding => Some("it has moved by no more than the tolerance"),
        Some(_) => Some("it rests on too few rows or groups"),
    };
    Ok(Ok(Moved {
        low: interval.map(|interval| interval.low),
        high: interval.map(|interval| interval.high),
        method: interval.map(|interval| interval.method),
        n: Some(change.n),
        better: Some(better),
        verdict: interval.map_or(Verdict::Undecided, |interval| Verdict::of(interval.low, interval.high, better)),
        note: note.map(String::from),
        lost: ((kept as f64) < LEAST_KEPT * had as f64)
            .then(|| format!("B has a value for only {kept} of the {had} rows that gave A one")),
        ..moved
    }))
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
    let terms = |side: usize| readings[side].each.get(name)?.as_ref().ok()?.0.terms(rows[side]);
    let (before, after) = (terms(0)?, terms(1)?);
    let pull = (after.0 - before.0) - f64::midpoint(moved.a?, moved.b?) * (after.1 - before.1);
    Some(Verdict::of(pull, pull, moved.better?)).filter(|verdict| *verdict != Verdict::Undecided)
}

fn in_short(run: &StoredRun) -> Value {
    let (payload, provenance) = (run.payload(), run.provenance());
    json!({
        "run_id": run.id(),
        "stage": run.field("stage"),
        "timestamp": run.field("timestamp"),
        "status": run.field("status"),
        "rows": payload["rows"],
        "failed": payload["failed"],
        "seconds": provenance["seconds"],
        "calls": provenance["calls"],
        "usage": provenance["usage"],
    })
}

fn notes(runs: [&StoredRun; 2], rows: &[Rows; 2], pairing: &Pairing, cause: &Cause) -> Vec<String> {
    let unfinished = runs.iter().filter(|run| run.field("status") != "complete");
    let mut notes: Vec<_> =
        unfinished.map(|run| format!("{} is not complete, but {}", run.id(), run.field("status"))).collect();
    let [first, second] = runs.map(|run| run.field("stage"));
    notes.extend((first != second).then(|| format!("the runs are of two stages, {first} and {second}")));
    notes.extend((runs[1].started() < runs[0].started()).then(|| "B is the older run".into()));
    if rows.iter().all(Rows::are_numbered) && cause.inputs.iter().any(|input| !input.resumed) {
        notes.push("the ids only count the rows and the inputs differ, so a pair may be two different items".into());
    }
    let repeated = counted(pairing.repeated, "row");
    notes.extend(
        (pairing.repeated > 0)
            .then(|| format!("an earlier row's id comes again in {repeated}; those are paired in order")),
    );
    notes
}
