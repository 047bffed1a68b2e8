//! `warrant runs list` and `warrant runs show`.

use serde_json::{Value, json};

use super::table::{number, plain};
use super::{Report, summary};
use crate::error::{Error, Result};
use crate::store::runs::{self, StoredRun};
use crate::text::columns;

const LISTED_METRICS: usize = 2;

pub fn list(stage: Option<&str>, limit: Option<usize>) -> Report {
    let mut runs = runs::list(stage);
    runs.truncate(limit.unwrap_or(usize::MAX));
    let entry = |run: &StoredRun| {
        let metrics: serde_json::Map<_, _> =
            plain_metrics(run).map(|(name, value)| (name.clone(), value.clone())).collect();
        let [stage, timestamp, status] = ["stage", "timestamp", "status"].map(|field| run.field(field));
        json!({ "run_id": run.id(), "stage": stage, "timestamp": timestamp, "status": status, "dir": run.dir, "metrics": metrics })
    };
    let row = |run: &StoredRun| {
        let measured = plain_metrics(run).filter(|(_, value)| value.is_number()).take(LISTED_METRICS);
        let metrics: Vec<String> = measured.map(|(name, value)| format!("{name} {}", number(value))).collect();
        let rows = summary::progress(&run.manifest["payload"]).unwrap_or_default();
        [run.id().into(), run.field("stage").into(), status(run), rows, metrics.join(", ")]
    };
    let header = ["run", "stage", "status", "rows", "metrics"].map(String::from);
    let text =
        if runs.is_empty() { "no runs".into() } else { columns(std::iter::once(header).chain(runs.iter().map(row))) };
    Report::new(text, json!({ "runs": runs.iter().map(entry).collect::<Value>() }))
}

fn plain_metrics(run: &StoredRun) -> impl Iterator<Item = (&String, &Value)> {
    let metrics = run.manifest["payload"]["metrics"].as_object().into_iter().flatten();
    metrics.filter(|(_, value)| value.is_number() || value.is_null())
}

fn status(run: &StoredRun) -> String {
    let parts = ["limit", "shard"].map(|key| (key, plain(&run.manifest["provenance"][key])));
    let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
    parts.fold(run.field("status").into(), |status, (key, value)| format!("{status}, {key} {value}"))
}

pub fn show(id: Option<&str>, stage: Option<&str>) -> Result<Report> {
    let run = match id.filter(|id| *id != "latest") {
        Some(id) => runs::find(id)?,
        None => {
            runs::latest(stage).ok_or_else(|| Error::item(format!("there are no such runs under {}/", runs::ROOT)))?
        }
    };
    let (payload, provenance) = (&run.manifest["payload"], &run.manifest["provenance"]);
    let each = |key: &str| provenance[key].as_array().into_iter().flatten();
    let short = |digest: &Value| plain(digest).chars().take(12).collect::<String>();
    let file =
        |file: &Value| format!("{} ({}) {}", plain(&file["path"]), plain(&file["origin"]), short(&file["sha256"]));
    let model = |model: &Value| {
        let loaded = match model["weights_loaded"].as_bool() {
            Some(true) => "weights loaded",
            _ => model["identity"]["endpoint"].as_str().unwrap_or("weights not loaded"),
        };
        format!("{} ({loaded}) {}", plain(&model["name"]), short(&model["revision"]))
    };
    let fields = |value: &Value| {
        let fields = value.as_object().into_iter().flatten();
        fields.map(|(name, value)| format!("{name} = {}", plain(value))).collect::<Vec<_>>()
    };
    let sections: [(&str, Vec<String>); 16] = [
        ("run", vec![run.id().into()]),
        ("stage", vec![run.field("stage").into()]),
        ("started", vec![run.field("timestamp").into()]),
        ("status", vec![status(&run)]),
        ("error", vec![plain(&payload["error"])]),
        ("folder", vec![run.dir.display().to_string()]),
        ("command", vec![each("arguments").map(plain).collect::<Vec<_>>().join(" ")]),
        ("flags", fields(&provenance["flags"])),
        ("seed", vec![plain(&provenance["seed"])]),
        ("rows", summary::progress(payload).into_iter().collect()),
        ("calls", summary::calls(&provenance["calls"]).into_iter().collect()),
        ("usage", summary::usage(&provenance["usage"]).into_iter().collect()),
        ("models", each("models").map(model).collect()),
        ("inputs", each("inputs").map(file).collect()),
        ("lua", each("lua").map(file).collect()),
        ("summary", fields(&payload["summary"])),
    ];
    let lines = sections.into_iter().flat_map(|(title, lines)| {
        let titles = std::iter::once(title).chain(std::iter::repeat(""));
        titles.zip(lines).filter(|(_, line)| !line.is_empty()).map(|(title, line)| [title.into(), line])
    });
    Ok(Report::new(format!("{}\n{}", columns(lines), summary::metrics(payload)), run.manifest.clone()))
}
