//! Ends a script's run, and adds it to the command's report.

use super::output::report::Report;
use super::output::summary;
use crate::error::{Kind, Result};
use crate::host::Host;
use crate::terminal;

/// Ends the run, if the script has one, and adds it to the report.
pub fn close_run(host: &Host, outcome: Result<Report>) -> Report {
    let mut report = Report::from(outcome);
    host.context.close_outputs();
    let mut recorder = host.context.final_recorder();
    if recorder.calls.truncated > 0 {
        let calls = terminal::counted(recorder.calls.truncated, "model call");
        terminal::warn(&format!("the text of {calls} was cut to the model's length; see `truncated` in the results"));
    }
    if recorder.calls.cut_off > 0 {
        let calls = terminal::counted(recorder.calls.cut_off, "model call");
        terminal::warn(&format!("the reply to {calls} was cut off at max_tokens; see `cut_off` in the replies"));
    }
    let is_experiment = recorder.has_rows();
    let early_end = report.error.as_ref().filter(|error| error.kind != Kind::Exit(0) || is_experiment);
    match recorder.finish(early_end) {
        Ok(Some(manifest)) => summary::add_run(&mut report, &manifest),
        Ok(None) => report.note = summary::usage(&recorder.usage).unwrap_or_default(),
        Err(error) if report.error.is_some() => terminal::error(&error.message),
        Err(error) => report.error = Some(error),
    }
    if report.error.is_none() && !report.failed {
        report.error = host.context.budget.close().err();
    }
    report
}

/// `own` is the text that its `finish` gave.
pub fn report_of_experiment(own: Option<String>) -> Report {
    let own = own.map(|text| terminal::printable(&text).into_owned());
    Report { shows_metrics: own.is_some(), text: own.unwrap_or_default(), ..Report::default() }
}
