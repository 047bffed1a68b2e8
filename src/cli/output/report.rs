//! A command's result, and how it becomes output and an exit code.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::api::run::Ending;
use crate::bridge::errors;
use crate::error::{Error, Kind, Result};
use crate::terminal;

/// What a command has to say, for people and for `--json`.
#[derive(Default, Deserialize, Serialize)]
pub struct Report {
    pub text: String,
    /// The text is shown in place of the table of metrics.
    pub shows_metrics: bool,
    pub json: Option<Json>,
    /// A closing note for standard error.
    pub note: String,
    /// Some of its items or tests failed.
    pub failed: bool,
    /// What ended it early, after it had something to report.
    pub error: Option<Error>,
}

impl Report {
    pub fn new(text: impl Into<String>, json: Json) -> Self {
        Self { text: text.into(), json: Some(json), ..Self::default() }
    }

    pub fn run_folder(&self) -> Option<PathBuf> {
        Some(Path::new(self.json.as_ref()?["manifest"].as_str()?).parent()?.into())
    }

    /// For a command that was run only for the run that it leaves.
    pub fn into_run_folder(self) -> Result<PathBuf> {
        let folder = self.run_folder().ok_or_else(|| Error::item("the command has left no run"));
        self.error.filter(|error| error.kind != Kind::Exit(0)).map_or(folder, Err)
    }
}

impl From<Result<Report>> for Report {
    fn from(outcome: Result<Report>) -> Self {
        outcome.unwrap_or_else(|error| Self { error: Some(error), ..Self::default() })
    }
}

#[derive(Clone, Copy)]
pub enum PrintAs {
    Text,
    Json,
    /// Standard output is kept for the summary of the parent command.
    TextOnStderr,
}

impl PrintAs {
    pub fn json_if(as_json: bool) -> Self {
        if as_json { Self::Json } else { Self::Text }
    }
}

/// Prints the error, the result and the note, and gives the exit code and the summary.
pub fn print(outcome: Result<Report>, form: PrintAs) -> Ending {
    let report = Report::from(outcome);
    let mut summary = report.json.unwrap_or_else(|| json!({}));
    if let Some(error) = report.error.as_ref().filter(|error| !matches!(error.kind, Kind::Exit(_))) {
        let hint: String = error.hint.iter().map(|hint| format!("\n{hint}")).collect();
        match error.kind {
            Kind::Interrupted => terminal::note("interrupted"),
            _ => terminal::error(&(errors::describe(error) + &hint)),
        }
        summary["error"] = (error.message.clone() + &hint).into();
    }
    match form {
        PrintAs::Json => terminal::result(&summary.to_string()),
        PrintAs::TextOnStderr => terminal::note(report.text.trim_end()),
        PrintAs::Text if report.text.is_empty() => {}
        PrintAs::Text => terminal::result(&terminal::printable(report.text.trim_end())),
    }
    if !report.note.is_empty() {
        terminal::note(&report.note);
    }
    (report.error.map_or(report.failed.into(), |error| error.exit_code()), summary)
}
