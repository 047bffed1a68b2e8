//! A run's manifest in short, for people and for `--json`.

use std::path::Path;

use serde_json::{Value, json};

use super::report::Report;
use super::table::number;
use crate::json::{fields, plain};
use crate::metrics::outcomes::nil_warning;
use crate::providers::dollars;
use crate::runs::stored;
use crate::terminal::{self, counted};
use crate::text::columns;

/// Adds the run that a script left to what the script had to say.
pub fn add_run(report: &mut Report, manifest: &Value) {
    let (payload, provenance) = (&manifest["payload"], &manifest["provenance"]);
    let dir = Path::new(stored::ROOT).join(plain(&manifest["stage"])).join(plain(&manifest["run_id"]));
    let summary = report.json.get_or_insert_with(|| json!({}));
    for key in ["run_id", "stage", "status"] {
        summary[key] = manifest[key].clone();
    }
    summary["manifest"] = json!(dir.join(stored::MANIFEST));
    summary["calls"] = provenance["calls"].clone();
    if !provenance["usage"].is_null() {
        summary["usage"] = provenance["usage"].clone();
    }
    for (key, value) in payload.as_object().into_iter().flatten() {
        let is_hosts = ["output", "metrics", "estimates", "items", "rows", "failed"].contains(&key.as_str());
        if is_hosts || summary.get(key).is_none() && key != "error" {
            summary[key] = value.clone();
        }
    }
    if summary.get("output").is_none() {
        summary["output"] = Value::Null;
    }
    report.failed |= count(&payload["failed"]) > 0;

    let has_rows = count(&payload["rows"]) > 0;
    if report.error.is_none() && !report.shows_metrics {
        report.text = [report.text.as_str(), &metrics(payload)].join("\n").trim_start_matches('\n').into();
    }
    if report.failed {
        let failed = format!("{} of {} failed", payload["failed"], counted(count(&payload["rows"]), "item"));
        terminal::warn(&format!(
            "{failed}; a share counts them as the worse outcome, and each one's row has its error"
        ));
    }
    nil_rows(payload).iter().for_each(|warning| terminal::warn(warning));
    if report.error.is_none() || has_rows {
        let parts = [
            progress(payload),
            calls(&provenance["calls"]),
            usage(&provenance["usage"]),
            Some(format!("{} s", provenance["seconds"])),
        ];
        let place = payload["output"].as_str().map_or_else(|| dir.display().to_string(), String::from);
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        report.note = format!("run {}: {}\nsaved in {place}", plain(&manifest["run_id"]), parts.join("; "));
    }
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

pub fn progress(payload: &Value) -> Option<String> {
    let (rows, items) = (payload["rows"].as_u64()? as usize, count(&payload["items"]));
    let part = if rows < items { format!("{rows} of {}", counted(items, "row")) } else { counted(rows, "row") };
    Some([part].into_iter().chain(mishaps(payload)).collect::<Vec<_>>().join(", "))
}

fn mishaps(payload: &Value) -> Vec<String> {
    let kinds = [("failed", "failed"), ("refused", "refused"), ("cut_off", "cut off")].into_iter();
    kinds.filter(|(key, _)| count(&payload[key]) > 0).map(|(key, what)| format!("{} {what}", payload[key])).collect()
}

fn nil_rows(payload: &Value) -> Option<String> {
    let shares: Vec<String> = fields(&payload["estimates"])
        .filter(|(_, estimate)| count(&estimate["nil_rows"]) > 0)
        .map(|(name, estimate)| format!("{} for {name}", counted(count(&estimate["nil_rows"]), "row")))
        .collect();
    (!shares.is_empty()).then(|| nil_warning(&shares.join(", ")))
}

pub fn calls(calls: &Value) -> Option<String> {
    let [computed, cached, shared] = ["computed", "cached", "shared"].map(|key| count(&calls[key]));
    let total = computed + cached + shared;
    (total > 0).then(|| format!("{}, {computed} computed", counted(total, "model call")))
}

pub fn usage(usage: &Value) -> Option<String> {
    usage.as_object()?;
    let tokens = match (usage["input_tokens"].as_u64(), usage["output_tokens"].as_u64()) {
        (Some(input), Some(output)) => format!("{input} tokens in, {output} out"),
        _ => "tokens unknown".into(),
    };
    Some(match (usage["cost"].as_f64(), usage["new"]["cost"].as_f64()) {
        (Some(0.0), _) => tokens,
        (Some(all), Some(new)) if new < all => format!("{tokens}, {} of which {} now", dollars(all), dollars(new)),
        (Some(all), _) => format!("{tokens}, {}", dollars(all)),
        (None, _) => format!("{tokens}, cost unknown"),
    })
}

/// Lists and objects, which Thinker keeps among its metrics, are left out.
pub fn metrics(payload: &Value) -> String {
    let all =
        payload["metrics"].as_object().into_iter().flatten().filter(|(_, value)| value.is_number() || value.is_null());
    let (measured, unmeasured): (Vec<_>, Vec<_>) = all.partition(|(name, _)| payload["estimates"][name]["n"] != 0);
    let has_lost = measured.iter().any(|(name, _)| count(&payload["estimates"][name]["lost"]) > 0);
    let row = |(name, value): &(&String, &Value)| {
        let estimate = &payload["estimates"][name];
        let interval = estimate.get("low").map(|low| format!("{} to {}", number(low), number(&estimate["high"])));
        let lost = match (count(&estimate["lost"]), count(&estimate["as_worse"])) {
            (0, _) => String::new(),
            (lost, 0) => format!("{lost}, left out"),
            (lost, _) => format!("{lost}, as the worse outcome"),
        };
        [name.to_string(), number(value), interval.unwrap_or_default(), plain(&estimate["n"]), lost]
    };
    let titles = if payload["estimates"].is_object() {
        ["metric", "value", "95% interval", "n", if has_lost { "lost rows" } else { "" }]
    } else {
        ["metric", "value", "", "", ""]
    };
    let header = (!measured.is_empty()).then(|| titles.map(String::from));
    let mut table = columns(header.into_iter().chain(measured.iter().map(row)));
    table.extend(progress(payload).filter(|_| !mishaps(payload).is_empty()).map(|line| line + "\n"));
    match unmeasured.len() {
        0 => table,
        1..=3 => {
            table
                + "no row has a value for "
                + &unmeasured.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
        }
        count => format!("{table}no row has a value for {count} further metrics"),
    }
}
