//! `warrant runs diff`, and the options that `compare` and `runs replay` share with it.

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use serde_json::json;

use crate::cli::args::{option, text, texts};
use crate::cli::output::diff_text::{self, Detail};
use crate::cli::output::report::Report;
use crate::cli::stored_lua::recompute;
use crate::error::{Error, Result};
use crate::metrics::evaluator::Better;
use crate::runs::diff::{Diff, Tolerance, selection};
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::text::suggest;

pub fn tolerance_arguments() -> [Arg; 3] {
    let parse_tolerance =
        |text: &str| text.parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or("expected a number of 0 or more");
    [
        option(
            "tolerance",
            "X",
            "Treat two decimals as equal if they differ by at most X times the larger (for values under 0.1, X times 0.1) [default: 1e-5]",
        )
        .value_parser(parse_tolerance),
        option("ignore", "FIELD", "Ignore differences in this row field, such as a timestamp")
            .value_delimiter(',')
            .action(ArgAction::Append),
        option("rows", "N", "Show at most N of the rows whose result changed [default: 10]").value_parser(value_parser!(usize)),
    ]
}

pub fn arguments() -> impl Iterator<Item = Arg> {
    let gate = option(
        "fail-if-worse",
        "METRIC",
        "Exit with code 1 if this metric got worse by more than noise, or cannot be compared",
    );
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
    let diff = recompute::diff([&a, &b], &tolerance(matches))?;
    let error = gate(&diff, &texts(matches, "fail-if-worse")).err();
    Ok(Report { error, ..Report::new(diff_text::of(&diff, detail(matches)), json!(diff)) })
}

fn choose(a: Option<&str>, b: Option<&str>, stage: Option<&str>) -> Result<[StoredRun; 2]> {
    let given = a.map(|id| super::named(Some(id), stage)).transpose()?;
    let stage = stage.or(given.as_ref().map(|run| run.stage()));
    match (given.clone(), b) {
        (Some(a), Some(b)) => Ok([a, super::named(Some(b), stage)?]),
        (given, _) => selection::pair_to_compare(given, stage),
    }
}

pub fn check_gates(names: &[String], known: &[String]) -> Result<()> {
    let unknown = names.iter().find(|name| !known.contains(name));
    unknown.map_or(Ok(()), |name| Err(Error::usage(suggest::unknown("metric", name, known)).within("--fail-if-worse")))
}

/// For `--fail-if-worse`.
pub fn gate(diff: &Diff, names: &[String]) -> Result<()> {
    check_gates(names, &diff.metrics.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>())?;
    for (name, metric) in diff.metrics.iter().filter(|(name, _)| names.contains(name)) {
        if metric.better == Some(Better::Neither) {
            return Err(Error::usage(format!(
                "--fail-if-worse: {name} has no direction: neither higher nor lower values are better"
            )));
        }
        if let Some(regression) = metric.regression() {
            return Err(Error::item(format!("{name} {regression}")));
        }
    }
    Ok(())
}
