//! `warrant runs diff`, and the options that `compare` and `runs replay` share with it.

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use serde_json::json;

use crate::cli::args::{option, text, texts};
use crate::cli::output::diff_text::{self, Detail};
use crate::cli::output::report::Report;
use crate::cli::stored_lua::analysis;
use crate::error::{Error, Result};
use crate::metrics::reading::Better;
use crate::runs::diff::{Diff, Tolerance, Verdict};
use crate::runs::stored::{self, StoredRun};
use crate::system::interrupt;
use crate::text::suggest;

pub fn tolerance_arguments() -> [Arg; 3] {
    let parse_tolerance =
        |text: &str| text.parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or("expected a number of 0 or more");
    [
        option(
            "tolerance",
            "X",
            "Decimals count as the same within this share of their size, or of 0.1 [default: 1e-5]",
        )
        .value_parser(parse_tolerance),
        option("ignore", "FIELD", "A row field that may differ, such as a time")
            .value_delimiter(',')
            .action(ArgAction::Append),
        option("rows", "N", "How many flipped rows to show [default: 10]").value_parser(value_parser!(usize)),
    ]
}

pub fn arguments() -> impl Iterator<Item = Arg> {
    let gate =
        option("fail-if-worse", "METRIC", "Exit with 1 if this metric is worse beyond noise, or cannot be compared");
    [gate.value_delimiter(',').action(ArgAction::Append)].into_iter().chain(tolerance_arguments())
}

pub fn tolerance(matches: &ArgMatches) -> Tolerance {
    let relative = matches.get_one("tolerance").copied().unwrap_or(Tolerance::default().relative);
    Tolerance { relative, ignored: texts(matches, "ignore") }
}

pub fn detail(matches: &ArgMatches) -> Detail {
    Detail { rows: matches.get_one("rows").copied().unwrap_or(Detail::default().rows), ..Detail::default() }
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    let [a, b] = choose(text(matches, "a"), text(matches, "b"), text(matches, "stage"))?;
    let diff = analysis::diff([&a, &b], &tolerance(matches))?;
    let error = gate(&diff, &texts(matches, "fail-if-worse")).err();
    Ok(Report { error, ..Report::new(diff_text::of(&diff, detail(matches)), json!(diff)) })
}

fn choose(a: Option<&str>, b: Option<&str>, stage: Option<&str>) -> Result<[StoredRun; 2]> {
    let given = a.map(|id| super::named(Some(id), stage)).transpose()?;
    let stage = stage.or(given.as_ref().map(|run| run.stage()));
    if let (Some(a), Some(b)) = (&given, b) {
        return Ok([a.clone(), super::named(Some(b), stage)?]);
    }
    let mut results = stored::list(stage);
    results.retain(|run| run.is_result() && given.as_ref().is_none_or(|given| given.dir != run.dir));
    let none = || {
        Error::item(format!(
            "there is no complete run{} to compare",
            stage.map(|stage| format!(" of {stage}")).unwrap_or_default()
        ))
    };
    let (later, others) = results.split_first().ok_or_else(none)?;
    if let Some(given) = given {
        let other = most_alike(&given, results.iter()).unwrap_or(later).clone();
        return Ok([given, other]);
    }
    let earlier = most_alike(later, others.iter().filter(|run| run.stage() == later.stage()));
    let only_one = || Error::item(format!("{} has only one complete run; --stage names another stage", later.stage()));
    Ok([earlier.ok_or_else(only_one)?.clone(), later.clone()])
}

/// A run on other data, or a quick one with a limit, is not what a run is to be held against. The first of equals wins.
fn most_alike<'a>(run: &StoredRun, others: impl Iterator<Item = &'a StoredRun>) -> Option<&'a StoredRun> {
    let paths = |run: &StoredRun| run.data().map(|input| input.path.to_string()).collect::<Vec<_>>();
    others.min_by_key(|other| {
        let has_same_data = other.has_same_data_as(run);
        let has_other_files = !has_same_data && paths(other) != paths(run);
        (!has_same_data, has_other_files, *other.provenance().limit != *run.provenance().limit)
    })
}

pub fn check_gates(names: &[String], known: &[String]) -> Result<()> {
    let unknown = names.iter().find(|name| !known.contains(name));
    unknown.map_or(Ok(()), |name| Err(Error::usage(suggest::unknown("metric", name, known)).within("--fail-if-worse")))
}

/// A metric that cannot be compared fails too, as does one that has lost rows, or a job would pass on no evidence.
pub fn gate(diff: &Diff, names: &[String]) -> Result<()> {
    check_gates(names, &diff.metrics.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>())?;
    for (name, moved) in diff.metrics.iter().filter(|(name, _)| names.contains(name)) {
        if moved.better == Some(Better::Neither) {
            return Err(Error::usage(format!("--fail-if-worse: {name} has no direction that is better")));
        }
        if moved.verdict == Verdict::Worse {
            return Err(Error::item(format!("{name} is worse")));
        }
        if moved.may_be_worse {
            return Err(Error::item(format!("{name} is worse on the rows that both runs measured")));
        }
        let unmeasured = moved.note.as_ref().filter(|_| moved.n.is_none() || moved.change.is_none());
        if let Some(why) = unmeasured.or(moved.lost.as_ref()) {
            return Err(Error::item(format!("{name} cannot be compared: {why}")));
        }
    }
    Ok(())
}
