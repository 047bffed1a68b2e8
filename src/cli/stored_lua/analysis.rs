//! Stored runs put through their stored Lua: what `runs diff`, `--watch`, `compare`, replays, merges and the dashboard share.

use super::subprocess::{self, Job};
use crate::cli::args::command_line::{self, StoredCommandLine};
use crate::error::{Error, Kind, Result};
use crate::host::stored_experiment::StoredExperiment;
use crate::metrics::reading::Reading;
use crate::metrics::series::Series;
use crate::runs::diff::rows::Rows;
use crate::runs::diff::{self, Diff, Readings, Tolerance};
use crate::runs::stored::StoredRun;

/// Runs `in_lua` here and `aside` on another thread, since a Lua state keeps to its own.
fn beside<A: Send, B>(aside: impl FnOnce() -> A + Send, in_lua: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (other, own) = (scope.spawn(aside), in_lua());
        (other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
    })
}

/// If the Lua passes a limit, the rows are still compared, and the metrics are the stored ones.
pub fn diff(runs: [&StoredRun; 2], tolerance: &Tolerance) -> Result<Diff> {
    subprocess::run(Job::Diff(tolerance.clone()), &runs)?
        .or_else(|why| diff::between(runs, &Rows::of_both(runs)?, runs.map(|run| unreadable(run, &why)), tolerance))
}

pub fn series(run: &StoredRun, metric: &str) -> Result<Series> {
    subprocess::run(Job::Series(metric.into()), &[run])?
}

/// This and all below run in the subprocess.
pub fn diff_here(runs: [&StoredRun; 2], tolerance: &Tolerance) -> Result<Diff> {
    let (rows, [a, b]) = beside(|| Rows::of_both(runs), || runs.map(|run| readings(run, |_| true).map(within_time)));
    diff::between(runs, &rows?, [a?, b?], tolerance)
}

fn within_time(mut readings: Readings) -> Readings {
    for outcomes in readings.each.values_mut().flatten() {
        if let Reading::Custom(of_rows) = &mut outcomes.reading {
            let unbounded = std::mem::replace(of_rows, Box::new(|_| Ok(None)));
            *of_rows = Box::new(move |rows| subprocess::check_time().and_then(|()| unbounded(rows)));
        }
    }
    readings
}

pub fn series_here(run: &StoredRun, metric: &str) -> Result<Series> {
    let found = readings(run, |name| name == metric)?;
    let reading =
        found.each.get(metric).ok_or_else(|| Error::usage(format!("'{metric}' is not a metric of this run's rows")))?;
    Series::of_outcomes(reading.as_ref().map_err(Error::clone)?)
}

/// `items` is called only if a metric does not give its stored value without it.
pub fn readings(run: &StoredRun, is_wanted: impl Fn(&str) -> bool + Copy) -> Result<Readings> {
    with_stored_experiment(run, |evaluated| {
        let plainly = evaluated.readings(run, is_wanted)?;
        if plainly.each.values().all(Result::is_ok) {
            return Ok(plainly);
        }
        let gathered = evaluated.gather(run).and_then(|()| evaluated.readings(run, is_wanted));
        Ok(Readings { needs_items: true, ..gathered.unwrap_or(plainly) })
    })
}

/// If the run's Lua cannot be evaluated, each of its metrics has that for its error.
fn with_stored_experiment(
    run: &StoredRun,
    read: impl FnOnce(StoredExperiment) -> Result<Readings>,
) -> Result<Readings> {
    // Any other script would do all its work again.
    if run.payload().items.is_null() || run.manifest.provenance.is_null() {
        return Ok(Readings::default());
    }
    match StoredCommandLine::of(run)
        .and_then(|typed| StoredExperiment::aside(run, command_line::after_script(&typed.own)))
        .and_then(read)
    {
        Err(error) if error.kind != Kind::Interrupted => Ok(unreadable(run, &error)),
        outcome => outcome,
    }
}

fn unreadable(run: &StoredRun, why: &Error) -> Readings {
    let each = run.metrics().into_iter().map(|(name, _)| (name, Err(Error::item(&why.message))));
    Readings { each: each.collect(), ..Readings::default() }
}
