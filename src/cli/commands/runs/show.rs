//! `warrant runs list` and `warrant runs show`.

use serde_json::{Value, json};

use crate::cli::output::report::Report;
use crate::cli::output::summary;
use crate::cli::output::table::number;
use crate::json::{items, plain};
use crate::runs::stored::{self, StoredRun};
use crate::text::columns;

const LISTED_METRICS: usize = 2;

pub fn list(stage: Option<&str>, limit: Option<usize>) -> Report {
    let mut runs = stored::list(stage);
    runs.truncate(limit.unwrap_or(usize::MAX));
    let entry = |run: &StoredRun| {
        let [stage, timestamp, status] = ["stage", "timestamp", "status"].map(|field| run.field(field));
        json!({ "run_id": run.id(), "stage": stage, "timestamp": timestamp, "status": status, "dir": run.dir, "metrics": run.metrics() })
    };
    let row = |run: &StoredRun| {
        let measured = run.metrics().into_iter().filter(|(_, value)| value.is_number()).take(LISTED_METRICS);
        let metrics: Vec<String> = measured.map(|(name, value)| format!("{name} {}", number(&value))).collect();
        let rows = summary::progress(&run.manifest["payload"]).unwrap_or_default();
        [run.id().into(), run.field("stage").into(), status(run), rows, metrics.join(", ")]
    };
    let header = ["run", "stage", "status", "rows", "metrics"].map(String::from);
    let text =
        if runs.is_empty() { "no runs".into() } else { columns(std::iter::once(header).chain(runs.iter().map(row))) };
    Report::new(text, json!({ "runs": runs.iter().map(entry).collect::<Value>() }))
}

fn status(run: &StoredRun) -> String {
    let parts =
        ["limit", "shard", "replay_of"].map(|key| (key.replace('_', " "), plain(&run.manifest["provenance"][key])));
    let parts = parts.into_iter().filter(|(_, value)| !value.is_empty());
    parts.fold(run.field("status").into(), |status, (key, value)| format!("{status}, {key} {value}"))
}

pub fn show(run: &StoredRun) -> Report {
    let manifest = run.shown_manifest();
    let (payload, provenance) = (&manifest["payload"], &manifest["provenance"]);
    let each = |key: &str| items(&provenance[key]);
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
    let sections: [(&str, Vec<String>); 17] = [
        ("run", vec![run.id().into()]),
        ("stage", vec![run.field("stage").into()]),
        ("started", vec![run.field("timestamp").into()]),
        ("status", vec![status(run)]),
        ("error", vec![plain(&payload["error"])]),
        ("folder", vec![run.dir.display().to_string()]),
        ("command", vec![each("arguments").map(plain).collect::<Vec<_>>().join(" ")]),
        ("merged from", each("merged_from").map(plain).collect()),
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
    Report::new(format!("{}\n{}", columns(lines), summary::metrics(payload)), manifest.clone())
}
