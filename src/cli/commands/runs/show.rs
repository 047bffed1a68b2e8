//! `warrant runs list` and `warrant runs show`.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::cli::output::report::Report;
use crate::cli::output::summary::{self, number};
use crate::json::{fields, plain};
use crate::runs::manifest::{ModelEntry, Provenance};
use crate::runs::stored::{self, StoredRun};
use crate::text::columns;

const LISTED_METRICS: usize = 2;

pub fn list(stage: Option<&str>, limit: Option<usize>) -> Report {
    let mut runs = stored::list(stage);
    runs.truncate(limit.unwrap_or(usize::MAX));
    let entry = |run: &StoredRun| {
        json!({
            "run_id": run.id(),
            "stage": run.stage(),
            "timestamp": run.timestamp(),
            "status": run.status_name(),
            "dir": run.dir,
            "metrics": run.metrics(),
        })
    };
    let row = |run: &StoredRun| {
        let measured = run.metrics().into_iter().filter(|(_, value)| value.is_number()).take(LISTED_METRICS);
        let metrics: Vec<String> = measured.map(|(name, value)| format!("{name} {}", number(&value))).collect();
        let rows = summary::progress(run.payload()).unwrap_or_default();
        [run.id().into(), run.stage().into(), status(run), rows, metrics.join(", ")]
    };
    let header = ["run", "stage", "status", "rows", "metrics"].map(String::from);
    let text =
        if runs.is_empty() { "no runs".into() } else { columns(std::iter::once(header).chain(runs.iter().map(row))) };
    Report::new(text, json!({ "runs": runs.iter().map(entry).collect::<Value>() }))
}

fn status(run: &StoredRun) -> String {
    let Provenance { limit, shard, replay_of, .. } = run.provenance();
    let parts = [("limit", limit.to_string()), ("shard", shard.to_string()), ("replay of", replay_of.to_string())];
    let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
    parts.fold(run.status_name(), |status, (key, value)| format!("{status}, {key} {value}"))
}

pub fn show(run: &StoredRun) -> Report {
    let manifest = run.shown_manifest();
    let (payload, provenance) = (&manifest.payload, &manifest.provenance);
    let short = |digest: &dyn Display| digest.to_string().chars().take(12).collect::<String>();
    let file = |[path, origin, digest]: [&dyn Display; 3]| format!("{path} ({origin}) {}", short(digest));
    let model = |model: &ModelEntry| {
        let endpoint = model.identity["endpoint"].as_str();
        let loaded = if *model.weights_loaded { "weights loaded" } else { endpoint.unwrap_or("weights not loaded") };
        format!("{} ({loaded}) {}", model.name, short(&model.revision))
    };
    let settings = |object: &Value| fields(object).map(|(name, value)| format!("{name} = {}", plain(value))).collect();
    let sections: [(&str, Vec<String>); 17] = [
        ("run", vec![run.id().into()]),
        ("stage", vec![run.stage().into()]),
        ("started", vec![run.timestamp().into()]),
        ("status", vec![status(run)]),
        ("error", vec![payload.error.to_string()]),
        ("folder", vec![run.dir.display().to_string()]),
        ("command", vec![provenance.arguments.join(" ")]),
        ("merged from", provenance.merged_from.to_vec()),
        ("flags", settings(&provenance.flags)),
        ("seed", vec![provenance.seed.to_string()]),
        ("rows", summary::progress(payload).into_iter().collect()),
        ("calls", summary::calls(&provenance.calls).into_iter().collect()),
        ("usage", summary::usage(&provenance.usage).into_iter().collect()),
        ("models", provenance.models.iter().map(|entry| model(entry)).collect()),
        ("inputs", provenance.inputs.iter().map(|own| file([&own.path, &own.origin, &own.sha256])).collect()),
        ("lua", provenance.lua.iter().map(|own| file([&own.path, &own.origin, &own.sha256])).collect()),
        ("summary", settings(&payload.summary)),
    ];
    let lines = sections.into_iter().flat_map(|(title, lines)| {
        let titles = std::iter::once(title).chain(std::iter::repeat(""));
        titles.zip(lines).filter(|(_, line)| !line.is_empty()).map(|(title, line)| [title.into(), line])
    });
    Report::new(format!("{}\n{}", columns(lines), summary::metrics(payload)), json!(manifest))
}
