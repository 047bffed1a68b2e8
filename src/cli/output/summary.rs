//! A run's manifest in short, for people and for `--json`.

use std::path::Path;

use serde_json::{Value, json};

use super::report::Report;
use crate::json::fields;
use crate::json::lenient::Field;
use crate::metrics::outcomes::nil_warning;
use crate::providers::dollars;
use crate::runs::manifest::{Calls, MANIFEST, Manifest, MetricEstimate, Payload, Usage};
use crate::runs::stored;
use crate::terminal::{self, counted};
use crate::text::columns;

/// Adds the run that a script left to what the script had to say.
pub fn add_run(report: &mut Report, manifest: &Manifest) {
    let (payload, provenance) = (&manifest.payload, &manifest.provenance);
    let dir = Path::new(stored::ROOT).join(&*manifest.stage).join(&*manifest.run_id);
    add_to_json(report.json.get_or_insert_with(|| json!({})), manifest, &dir);
    report.failed |= *payload.failed > 0;

    let rows = payload.rows.unwrap_or(0);
    if report.error.is_none() && !report.shows_metrics {
        report.text = [report.text.as_str(), &metrics(payload)].join("\n").trim_start_matches('\n').into();
    }
    if report.failed {
        let failed = format!("{} of {} failed", payload.failed.json(), counted(rows, "item"));
        terminal::warn(&format!(
            "{failed}; rates count each as the worse outcome, and the `error` field of its row says why it failed"
        ));
    }
    nil_rows(payload).iter().for_each(|warning| terminal::warn(warning));
    if report.error.is_none() || rows > 0 {
        let parts = [
            progress(payload),
            calls(&provenance.calls),
            usage(&provenance.usage),
            Some(format!("{} s", provenance.seconds)),
        ];
        let place = payload.output.as_deref().map_or_else(|| dir.display().to_string(), String::from);
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        report.note = format!("run {}: {}\nsaved in {place}", manifest.run_id, parts.join("; "));
    }
}

/// What the script returned wins over what it recorded, but not over what the host did.
fn add_to_json(summary: &mut Value, manifest: &Manifest, dir: &Path) {
    let (payload, provenance) = (&manifest.payload, &manifest.provenance);
    summary["run_id"] = manifest.run_id.json();
    summary["stage"] = manifest.stage.json();
    summary["status"] = manifest.status.json();
    summary["manifest"] = json!(dir.join(MANIFEST));
    summary["calls"] = provenance.calls.json();
    if !provenance.usage.is_null() {
        summary["usage"] = provenance.usage.json();
    }
    for (key, value) in fields(&payload.json()) {
        let is_hosts = ["output", "metrics", "estimates", "items", "rows", "failed"].contains(&key.as_str());
        if is_hosts || summary.get(key).is_none() && key != "error" {
            summary[key] = value.clone();
        }
    }
    if summary.get("output").is_none() {
        summary["output"] = Value::Null;
    }
}

pub fn progress(payload: &Payload) -> Option<String> {
    let (rows, items) = ((*payload.rows)?, *payload.items);
    let part = if rows < items { format!("{rows} of {}", counted(items, "row")) } else { counted(rows, "row") };
    Some([part].into_iter().chain(problems(payload)).collect::<Vec<_>>().join(", "))
}

fn problems(payload: &Payload) -> Vec<String> {
    let kinds = [(*payload.failed, "failed"), (*payload.refused, "refused"), (*payload.cut_off, "cut off")];
    kinds.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect()
}

fn nil_rows(payload: &Payload) -> Option<String> {
    let shares: Vec<String> = payload
        .estimates
        .iter()
        .filter(|(_, estimate)| *estimate.nil_rows > 0)
        .map(|(name, estimate)| format!("{} for {name}", counted(*estimate.nil_rows, "row")))
        .collect();
    (!shares.is_empty()).then(|| nil_warning(&shares.join(", ")))
}

pub fn calls(calls: &Calls) -> Option<String> {
    let Calls { computed, cached, shared, .. } = calls;
    let total = computed + cached + shared;
    (total > 0).then(|| format!("{}, {computed} computed", counted(total, "model call")))
}

pub fn usage(usage: &Field<Usage>) -> Option<String> {
    usage.json().as_object()?;
    let tokens = match (*usage.input_tokens, *usage.output_tokens) {
        (Some(input), Some(output)) => format!("{input} tokens in, {output} out"),
        _ => "tokens unknown".into(),
    };
    Some(match (*usage.cost, *usage.new.cost) {
        (Some(0.0), _) => tokens,
        (Some(all), Some(new)) if new < all => {
            format!("{tokens}, {}, of which {} was spent in this run", dollars(all), dollars(new))
        }
        (Some(all), _) => format!("{tokens}, {}", dollars(all)),
        (None, _) => format!("{tokens}, cost unknown"),
    })
}

/// Lists and objects, which Thinker keeps among its metrics, are left out.
pub fn metrics(payload: &Payload) -> String {
    let none = MetricEstimate::default();
    let estimate = |name: &str| payload.estimates.get(name).map_or(&none, |estimate| estimate);
    let (measured, unmeasured): (Vec<_>, Vec<_>) =
        payload.numeric_metrics().partition(|(name, _)| *estimate(name).n != Some(0));
    let has_lost = measured.iter().any(|(name, _)| *estimate(name).lost > 0);
    let row = |(name, value): &(&String, &Value)| {
        let estimate = estimate(name);
        let interval =
            estimate.low.map(|_| format!("{} to {}", number(&estimate.low.json()), number(&estimate.high.json())));
        let lost = match (*estimate.lost, *estimate.as_worse) {
            (0, _) => String::new(),
            (lost, 0) => format!("{lost}, left out"),
            (lost, _) => format!("{lost}, as the worse outcome"),
        };
        [name.to_string(), number(value), interval.unwrap_or_default(), estimate.n.to_string(), lost]
    };
    let titles = if !payload.estimates.is_empty() {
        ["metric", "value", "95% interval", "n", if has_lost { "lost rows" } else { "" }]
    } else {
        ["metric", "value", "", "", ""]
    };
    let header = (!measured.is_empty()).then(|| titles.map(String::from));
    let mut table = columns(header.into_iter().chain(measured.iter().map(row)));
    table.extend(progress(payload).filter(|_| !problems(payload).is_empty()).map(|line| line + "\n"));
    // One with no rows and none lost does not apply to this run, like an accuracy on data with no labels.
    let all_lost: Vec<_> =
        unmeasured.iter().map(|(name, _)| name.as_str()).filter(|name| *estimate(name).lost > 0).collect();
    match all_lost.len() {
        0 => table,
        1..=3 => format!("{table}not measured: no row has a value for {}", all_lost.join(", ")),
        count => format!("{table}not measured: no row has a value for {} and {} other metrics", all_lost[0], count - 1),
    }
}

/// Three decimals, unless that would hide a small number or pad a count.
pub fn number(value: &Value) -> String {
    match value.as_f64() {
        None => "null".into(),
        Some(_) if !value.is_f64() => value.to_string(),
        Some(number) if number != 0.0 && number.abs() < 0.001 => format!("{number:.2e}"),
        Some(number) => format!("{number:.3}"),
    }
}
