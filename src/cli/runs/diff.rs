//! `warrant runs diff`, and the comparison that `--watch`, `compare`, `replay` and the dashboard share.

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use serde_json::json;

use super::diff_text::{self, Detail};
use crate::cli::Report;
use crate::cli::grammar::{option, text, texts};
use crate::cli::words::{self, Typed};
use crate::diff::{self, Diff, Likeness, Readings, Verdict};
use crate::error::{Error, Kind, Result};
use crate::host::revived::Revived;
use crate::metrics::reading::Better;
use crate::store::runs::{self, StoredRun};
use crate::{interrupt, suggest};

pub fn likeness_arguments() -> [Arg; 3] {
    let parse_tolerance =
        |text: &str| text.parse::<f64>().ok().filter(|number| *number >= 0.0).ok_or("expected a number of 0 or more");
    [
        option("tolerance", "X", "Decimals count as the same within this share of their size, or of 1 [default: 1e-5]")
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
    [gate.value_delimiter(',').action(ArgAction::Append)].into_iter().chain(likeness_arguments())
}

pub fn likeness(matches: &ArgMatches) -> Likeness {
    let tolerance = matches.get_one("tolerance").copied().unwrap_or(Likeness::default().tolerance);
    Likeness { tolerance, ignored: texts(matches, "ignore") }
}

pub fn detail(matches: &ArgMatches) -> Detail {
    Detail { rows: matches.get_one("rows").copied().unwrap_or(Detail::default().rows), ..Detail::default() }
}

pub fn run(matches: &ArgMatches) -> Result<Report> {
    interrupt::catch_ctrl_c()?;
    let [a, b] = choose(text(matches, "a"), text(matches, "b"), text(matches, "stage"))?;
    let diff = between([&a, &b], &likeness(matches), MayGather::Yes)?;
    let error = gate(&diff, &texts(matches, "fail-if-worse")).err();
    Ok(Report { error, ..Report::new(diff_text::of(&diff, detail(matches)), json!(diff)) })
}

fn choose(a: Option<&str>, b: Option<&str>, stage: Option<&str>) -> Result<[StoredRun; 2]> {
    let given = a.map(|id| super::named(Some(id), stage)).transpose()?;
    let stage = stage.or(given.as_ref().map(|run| run.field("stage")));
    if let (Some(a), Some(b)) = (&given, b) {
        return Ok([a.clone(), super::named(Some(b), stage)?]);
    }
    let is_result =
        |run: &StoredRun| run.field("status") == "complete" && run.provenance()["shard"].is_null() && !run.is_replay();
    let mut results = runs::list(stage)
        .into_iter()
        .filter(|run| is_result(run) && given.as_ref().is_none_or(|given| given.dir != run.dir));
    let none = || {
        Error::item(format!(
            "there is no complete run{} to compare",
            stage.map(|stage| format!(" of {stage}")).unwrap_or_default()
        ))
    };
    let later = results.next().ok_or_else(none)?;
    let earlier = given.clone().or_else(|| results.find(|run| run.field("stage") == later.field("stage")));
    let only_one =
        || Error::item(format!("{} has only one complete run; --stage names another stage", later.field("stage")));
    Ok([earlier.ok_or_else(only_one)?, later])
}

/// Whether a script's `items` may be called, which reads its inputs and might write.
#[derive(Clone, Copy, PartialEq)]
pub enum MayGather {
    Yes,
    No,
}

pub fn between(runs: [&StoredRun; 2], likeness: &Likeness, may_gather: MayGather) -> Result<Diff> {
    let of = |run| readings(run, may_gather, |_| true);
    diff::between(runs, &[of(runs[0])?, of(runs[1])?], likeness)
}

/// If the run's Lua cannot be evaluated, each of its metrics has that for its error.
pub fn readings(run: &StoredRun, may_gather: MayGather, is_wanted: impl Fn(&str) -> bool + Copy) -> Result<Readings> {
    // Any other script would do all its work again.
    if run.payload()["items"].is_null() || run.provenance().is_null() {
        return Ok(Readings::default());
    }
    let read = || {
        let revived = Revived::aside(run, words::after_script(&Typed::of(run)?.own))?;
        let plainly = revived.readings(run, is_wanted)?;
        if may_gather == MayGather::No || plainly.each.values().all(Result::is_ok) {
            return Ok(plainly);
        }
        revived.gather(run).and_then(|()| revived.readings(run, is_wanted)).or(Ok(plainly))
    };
    match read() {
        Err::<_, Error>(error) if error.kind != Kind::Interrupted => {
            let error = Error::item(error.message);
            Ok(Readings {
                each: run.metrics().into_iter().map(|(name, _)| (name, Err(error.clone()))).collect(),
                lead: Vec::new(),
            })
        }
        outcome => outcome,
    }
}

/// A metric that cannot be compared fails too, or a job would pass on no evidence.
pub fn gate(diff: &Diff, names: &[String]) -> Result<()> {
    for name in names {
        let known = || diff.metrics.iter().map(|(name, _)| name);
        let found = diff.metrics.iter().find(|(own, _)| own == name);
        let (_, moved) =
            found.ok_or_else(|| Error::usage(suggest::unknown("metric", name, known())).within("--fail-if-worse"))?;
        if moved.better == Some(Better::Neither) {
            return Err(Error::usage(format!("--fail-if-worse: {name} has no direction that is better")));
        }
        if moved.verdict == Verdict::Worse {
            return Err(Error::item(format!("{name} is worse")));
        }
        if moved.n.is_none() || moved.change.is_none() {
            return Err(Error::item(format!(
                "{name} cannot be compared: {}",
                moved.note.as_deref().unwrap_or_default()
            )));
        }
    }
    Ok(())
}
