//! `warrant runs export`

use std::path::PathBuf;

use clap::ArgMatches;
use indicatif::HumanBytes;
use serde_json::json;

use crate::cache::Cache;
use crate::cli::args::shared_options::SharedOptions;
use crate::cli::output::report::Report;
use crate::cli::parent::ParentCommand;
use crate::cli::session::Session;
use crate::error::{Error, OnFile, Result};
use crate::runs::export;
use crate::runs::manifest::Status;
use crate::runs::overwriting::{self, Writer};
use crate::terminal::{self, counted};
use crate::workspace;

pub fn run(options: &SharedOptions, parent: &ParentCommand, matches: &ArgMatches) -> Result<Report> {
    let run = super::chosen(matches)?;
    if run.has_status(Status::Running) {
        return Err(Error::item(format!("{} is still running", run.id())));
    }
    let default = || PathBuf::from(format!("{}.zip", run.dir.file_name().unwrap_or_default().to_string_lossy()));
    let output = matches.get_one::<PathBuf>("output").cloned().unwrap_or_else(default);
    let may_overwrite = matches.get_flag("overwrite") || parent.may_overwrite;
    let writer = Writer { command: "runs export".into(), may_overwrite, ..Writer::default() };
    overwriting::refuse_file_of_run(&writer.files, "--output", &output, &run)?;
    writer.check("--output", &output)?;
    let cache = Cache::new(Cache::workspace_path(), &Session::start(options, parent)?.config.read_caches);
    let (zip, packed) = export::pack(&run, &cache, !matches.get_flag("no-inputs"), &output)?;
    writer.replace("--output", &output, || workspace::write_whole(&output, zip))?;
    for path in &packed.left_out {
        let consequence = match packed.needed.contains(path) {
            true => "whoever replays the run needs a copy of their own at that path",
            false => "a replay uses the file at that path if there is one, and otherwise reads [key] for each value",
        };
        terminal::warn(&format!("{path} is left out, since it holds keys; {consequence}"));
    }
    if !packed.keys_hidden_in.is_empty() {
        terminal::warn(&format!("keys are replaced by [key] in the export's {}", packed.keys_hidden_in.join(", ")));
    }
    if packed.missing_calls > 0 {
        let calls = counted(packed.missing_calls, "call");
        terminal::warn(&format!(
            "the cache lacks {calls} that the run made, so a replay needs the models, unless the run's transcripts hold those calls"
        ));
    }
    let bytes = output.metadata().cannot("read", &output)?.len();
    let mut summary = json!(packed);
    (summary["run_id"], summary["output"], summary["bytes"]) = (run.id().into(), json!(output), bytes.into());
    let (inputs, calls) = (counted(packed.inputs.len(), "input"), counted(packed.calls, "cached call"));
    let note = format!(
        "exported {} with {inputs} and {calls} ({}); replay it with `warrant runs replay {}`",
        run.id(),
        HumanBytes(bytes),
        output.display()
    );
    Ok(Report { note, ..Report::new(output.display().to_string(), summary) })
}
