//! `--watch`: runs a command again whenever a file that it looked at changes, and says how the results changed.
//!
//! Files are polled. That works on network file systems and through editors that save by renaming,
//! and compares each file with what the command read, so an edit during a run is not missed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::cli::args::{self, shared_options::SharedOptions};
use crate::cli::output::diff_text::{self, Detail};
use crate::cli::output::report::{self, PrintAs, Report};
use crate::cli::parent::ParentCommand;
use crate::cli::stored_lua::recompute;
use crate::error::{Error, Result};
use crate::runs::diff::Tolerance;
use crate::runs::stored::StoredRun;
use crate::system::interrupt;
use crate::terminal::{self, counted};
use crate::workspace::watched_files::{self, Stamp};

/// Also how long a file must have been left alone, so that a save in several steps is one change.
const POLL: Duration = Duration::from_millis(30);
/// A file that changes during so many rounds in a row is being written by a program that the command starts.
const MAX_CHANGING_ROUNDS: usize = 4;
const MAX_FILES_NAMED: usize = 3;

type Files = BTreeMap<PathBuf, Stamp>;

fn check_watchable(parent: &ParentCommand, command: &[String]) -> Result<()> {
    match command.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        _ if parent.is_present => Err(Error::usage("--watch can only be given to the outermost command")),
        [name @ ("menu" | "repl" | "serve" | "submit"), ..] => Err(Error::usage(format!("{name} cannot be watched"))),
        ["runs", name @ ("replay" | "merge" | "export" | "rm"), ..] => {
            Err(Error::usage(format!("runs {name} cannot be watched")))
        }
        _ => Ok(()),
    }
}

pub fn run(options: &SharedOptions, parent: &ParentCommand, command: &[String]) -> Result<Report> {
    check_watchable(parent, command)?;
    interrupt::catch_ctrl_c()?;
    interrupt::catch_termination()?;
    let (mut parent, mut last) = (parent.for_repeated_runs(), None::<StoredRun>);
    let mut changing_rounds = BTreeMap::new();
    loop {
        parent.hides_rows = last.is_some();
        watched_files::start();
        let outcome = parent.run_child([&options.as_typed, command].concat());
        let mut files = watched_files::finish();
        let error = outcome.as_ref().map_or_else(Some, |report| report.error.as_ref());
        if interrupt::is_raised() || error.is_some_and(args::is_help) {
            return outcome;
        }
        if files.is_empty() {
            terminal::warn("this command has read no file, so there is nothing to watch");
            return outcome;
        }
        report::print(outcome.and_then(|report| with_diff(report, &mut last)), PrintAs::json_if(options.json));
        if terminal::is_stdout_lost() {
            return Ok(Report::default());
        }

        let during_run = changed(&files);
        changing_rounds.retain(|path, _| during_run.contains(path));
        for path in during_run {
            if *changing_rounds.entry(path.clone()).and_modify(|rounds| *rounds += 1).or_insert(1)
                >= MAX_CHANGING_ROUNDS
            {
                terminal::warn(&format!(
                    "{} changes during every run, so its changes will not trigger another",
                    path.display()
                ));
                files.insert(path.clone(), Stamp::of(&path));
            }
        }
        let present = files.values().filter(|stamp| matches!(stamp, Stamp::File(..))).count();
        terminal::note(&format!("watching {}; press Ctrl-C to stop", counted(present, "file")));
        let paths = wait_for_change(&files)?;
        let names: Vec<String> = paths.iter().take(MAX_FILES_NAMED).map(|path| path.display().to_string()).collect();
        terminal::note(&format!(
            "\n== {}{} changed",
            names.join(", "),
            if paths.len() > MAX_FILES_NAMED { " and more" } else { "" }
        ));
    }
}

/// A run that ended early, or whose every row failed, is no base for the next.
fn with_diff(mut report: Report, last: &mut Option<StoredRun>) -> Result<Report> {
    let Some(folder) = report.run_folder().filter(|_| report.error.is_none()) else { return Ok(report) };
    let now = StoredRun::open(&folder)?;
    if report.failed && *now.payload().rows == Some(*now.payload().failed) {
        return Ok(report);
    }
    if let Some(before) = last.replace(now.clone()).filter(|before| before.dir.exists()) {
        let diff = recompute::diff([&before, &now], &Tolerance::default())?;
        let moved = diff_text::of(&diff, Detail { only_changed_metrics: true, ..Detail::default() });
        // An experiment's metrics are all in the diff. Another command may have more to say.
        report.text = if now.rows_path().is_some() && !report.shows_metrics {
            moved
        } else {
            format!("{}\n\n{moved}", report.text.trim_end())
        };
        report.json.get_or_insert_default()["diff"] = json!(diff);
    }
    Ok(report)
}

fn changed(files: &Files) -> Vec<PathBuf> {
    files.iter().filter(|(path, stamp)| Stamp::of(path) != **stamp).map(|(path, _)| path.clone()).collect()
}

fn wait_for_change(files: &Files) -> Result<Vec<PathBuf>> {
    let mut seen = Files::new();
    loop {
        let start = Instant::now();
        let now: Files = changed(files).into_iter().map(|path| (path.clone(), Stamp::of(&path))).collect();
        if !now.is_empty() && now == seen {
            return Ok(now.into_keys().collect());
        }
        seen = now;
        // With very many files, looking takes no more than a tenth of the time.
        std::thread::sleep(POLL.max(start.elapsed() * 9).min(Duration::from_secs(1)));
        if interrupt::is_raised() {
            return Err(Error::interrupted());
        }
    }
}
