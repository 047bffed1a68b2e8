//! Computes stored runs' metrics again from their rows and their stored Lua, for diffs, series and merges.

use super::subprocess::{self, Job};
use crate::cli::args::command_line::{self, StoredCommandLine};
use crate::error::{Error, Kind, Result};
use crate::host::stored_experiment::StoredExperiment;
use crate::metrics::evaluator::Evaluator;
use crate::metrics::series::Series;
use crate::runs::diff::rows::Rows;
use crate::runs::diff::{self, Diff, RecomputedMetrics, Tolerance};
use crate::runs::stored::StoredRun;

/// Runs `in_lua` here and `other_work` on another thread, since a Lua state cannot change threads.
fn in_parallel<A: Send, B>(other_work: impl FnOnce() -> A + Send, in_lua: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (other, own) = (scope.spawn(other_work), in_lua());
        (other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
    })
}

/// If the Lua passes a limit, the rows are still compared, and the metrics are the stored ones.
pub fn diff(runs: [&StoredRun; 2], tolerance: &Tolerance) -> Result<Diff> {
    subprocess::run(Job::Diff(tolerance.clone()), &runs)?
        .or_else(|why| diff::between(runs, &Rows::of_both(runs)?, runs.map(|run| all_failed(run, &why)), tolerance))
}

pub fn series(run: &StoredRun, metric: &str) -> Result<Series> {
    subprocess::run(Job::Series(metric.into()), &[run])?
}

/// This and all below run in the subprocess.
pub fn diff_in_process(runs: [&StoredRun; 2], tolerance: &Tolerance) -> Result<Diff> {
    let (rows, [a, b]) =
        in_parallel(|| Rows::of_both(runs), || runs.map(|run| metrics(run, |_| true).map(with_time_limit)));
    diff::between(runs, &rows?, [a?, b?], tolerance)
}

fn with_time_limit(mut recomputed: RecomputedMetrics) -> RecomputedMetrics {
    for outcomes in recomputed.by_name.values_mut().flatten() {
        if let Evaluator::Custom(of_rows) = &mut outcomes.evaluator {
            let unbounded = std::mem::replace(of_rows, Box::new(|_| Ok(None)));
            *of_rows = Box::new(move |rows| subprocess::check_time().and_then(|()| unbounded(rows)));
        }
    }
    recomputed
}

pub fn series_in_process(run: &StoredRun, metric: &str) -> Result<Series> {
    let found = metrics(run, |name| name == metric)?;
    let outcomes = found
        .by_name
        .get(metric)
        .ok_or_else(|| Error::usage(format!("'{metric}' is not a metric of this run's rows")))?;
    Series::of_outcomes(outcomes.as_ref().map_err(Error::clone)?)
}

/// `items` is called only if a metric does not give its stored value without it. If the run's Lua cannot be evaluated,
/// each of its metrics has that for its error.
pub fn metrics(run: &StoredRun, is_wanted: impl Fn(&str) -> bool + Copy) -> Result<RecomputedMetrics> {
    // Any other script would do all its work again.
    if run.payload().items.is_null() || run.manifest.provenance.is_null() {
        return Ok(RecomputedMetrics::default());
    }
    let recompute = || -> Result<RecomputedMetrics> {
        let stored = StoredExperiment::for_reading(run, command_line::after_script(&StoredCommandLine::of(run)?.own))?;
        let from_rows = stored.recompute_metrics(run, is_wanted)?;
        if from_rows.by_name.values().all(Result::is_ok) {
            return Ok(from_rows);
        }
        let with_items = stored.call_items(run).and_then(|()| stored.recompute_metrics(run, is_wanted));
        Ok(RecomputedMetrics { needs_items: true, ..with_items.unwrap_or(from_rows) })
    };
    match recompute() {
        Err(error) if error.kind != Kind::Interrupted => Ok(all_failed(run, &error)),
        outcome => outcome,
    }
}

fn all_failed(run: &StoredRun, why: &Error) -> RecomputedMetrics {
    let each = run.metrics().into_iter().map(|(name, _)| (name, Err(Error::item(&why.message))));
    RecomputedMetrics { by_name: each.collect(), ..RecomputedMetrics::default() }
}
