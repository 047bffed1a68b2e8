//! `warrant init`

use std::path::Path;

use serde_json::json;

use crate::cli::output::report::Report;
use crate::error::Result;
use crate::host::config;
use crate::workspace::{self, STATE_DIR};

const EXPERIMENT: &str = "experiment.lua";
const SAMPLE: &str = "data/pairs.jsonl";

pub fn run() -> Result<Report> {
    let sample = workspace::shipped::get(SAMPLE).unwrap_or_default();
    let files: [(&str, &[u8]); 5] = [
        (config::FILE, include_bytes!("templates/warrant.lua")),
        (EXPERIMENT, include_bytes!("templates/experiment.lua")),
        (SAMPLE, &sample),
        (".luarc.json", include_bytes!("templates/luarc.json")),
        (".gitignore", include_bytes!("templates/gitignore")),
    ];
    let (kept, new): (Vec<_>, Vec<_>) = files.into_iter().partition(|(path, _)| Path::new(path).exists());
    for (path, content) in &new {
        workspace::write_whole(path, *content)?;
    }
    // These belong to the binary, so running init again brings them up to date.
    let types = Path::new(STATE_DIR).join("types");
    for path in workspace::shipped::paths() {
        if let Some((module, content)) = path.strip_prefix("lib/").zip(workspace::shipped::get(&path)) {
            workspace::write_whole(types.join(module), &*content)?;
        }
    }
    let [created, kept] = [new, kept].map(|files| files.into_iter().map(|(path, _)| path).collect::<Vec<_>>());
    let lines =
        created.iter().map(|path| format!("created {path}\n")).chain(kept.iter().map(|path| format!("kept {path}\n")));
    let text = format!(
        "{}wrote type hints for your editor to {}\n\nNext: warrant run {EXPERIMENT}",
        lines.collect::<String>(),
        types.display()
    );
    Ok(Report::new(text, json!({ "created": created, "kept": kept, "types": types })))
}
