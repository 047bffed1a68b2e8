//! A diff of two runs, for people.

use serde_json::{Value, json};

use super::summary::number;
use crate::json::plain;
use crate::runs::diff::provenance::ProvenanceDiff;
use crate::runs::diff::{Diff, FieldChange, MetricChange, RowChange, RowCounts, RunSummary, Verdict};
use crate::terminal::counted;
use crate::text::columns;

const WIDTH: usize = 100;
const MAX_VALUE_CHARS: usize = 40;
const MAX_CHANGES_PER_ROW: usize = 3;
const MAX_LINES_PER_FILE: usize = 40;
const MAX_LISTED: usize = 10;

#[derive(Clone, Copy)]
pub struct Detail {
    pub rows: usize,
    pub only_changed_metrics: bool,
}

impl Default for Detail {
    fn default() -> Self {
        Self { rows: 10, only_changed_metrics: false }
    }
}

/// The verdict comes last, where it stays on the screen.
pub fn of(diff: &Diff, detail: Detail) -> String {
    let side = |name: &str, run: &RunSummary| [name.into(), run.run_id.clone(), run.stage.clone()];
    let sections = [
        columns([side("A", &diff.a), side("B", &diff.b)]),
        cause(&diff.cause),
        rows(diff, detail.rows),
        metrics(diff, detail.only_changed_metrics),
        diff.notes.iter().map(|note| format!("note: {note}\n")).chain([verdict(diff)]).collect(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

fn verdict_name(verdict: Verdict) -> String {
    plain(&json!(verdict))
}

fn clipped(text: &str, max: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// With as few decimals as tell them apart, and no fewer than three digits of each.
fn rounded(a: f64, b: f64) -> Option<[f64; 2]> {
    let to = |digits: usize| [a, b].map(|x| format!("{x:.digits$e}").parse().unwrap_or(x));
    let whole_digits = a.abs().max(b.abs()).log10().max(0.0) as usize;
    (whole_digits + 2..16).map(to).find(|[a, b]| a != b)
}

fn from_to(a: &Value, b: &Value, max: usize) -> String {
    // Two long texts are shown from near where they part.
    let shared =
        a.as_str().zip(b.as_str()).map_or(0, |(a, b)| a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count());
    let skipped = if shared > max * 3 / 4 { shared - max / 4 } else { 0 };
    let shown = |value: &Value| match value {
        Value::Null => "nothing".into(),
        Value::String(text) if skipped > 0 => format!("…{}", clipped(crate::text::slice(text, skipped, None), max)),
        // The text "1" must not look like the number.
        Value::String(text) if !text.trim().is_empty() && [a, b].iter().all(|own| own.is_string() || own.is_null()) => {
            clipped(text, max)
        }
        other => clipped(&other.to_string(), max),
    };
    format!("{} → {}", shown(a), shown(b))
}

/// The first few, and how many more there are.
fn first_lines(lines: impl IntoIterator<Item = String>, max: usize, indent: &str) -> String {
    let lines: Vec<String> = lines.into_iter().collect();
    let rest = (lines.len() > max).then(|| format!("and {} more", lines.len() - max));
    lines.into_iter().take(max).chain(rest).map(|line| format!("{indent}{line}\n")).collect()
}

fn cause(cause: &ProvenanceDiff) -> String {
    if cause.is_empty() {
        return "cause: unknown; the Lua files, arguments, inputs and models are the same\n".into();
    }
    let presence = |a: &Value, b: &Value| match (a, b) {
        (Value::Null, _) => "only in B",
        (_, Value::Null) => "only in A",
        _ => "changed",
    };
    let (changed, loaded): (Vec<_>, Vec<_>) = cause.lua.iter().partition(|file| file.status == "changed");
    let (upgraded, edited): (Vec<&_>, Vec<_>) = changed.into_iter().partition(|file| file.shipped);
    let upgrade = format!("  the version of warrant: {} of its built-in Lua files changed\n", upgraded.len());
    let edits = edited.iter().map(|file| {
        format!("  {}\n{}", file.path, first_lines(file.diff.lines().map(String::from), MAX_LINES_PER_FILE, "    "))
    });
    let edits = edits.chain((!upgraded.is_empty()).then_some(upgrade));
    let loaded =
        loaded.iter().map(|file| format!("{}: only in {}", file.path, if file.status == "added" { "B" } else { "A" }));
    let arguments = cause
        .arguments
        .iter()
        .map(|argument| format!("  {}: {}\n", argument.name, from_to(&argument.a, &argument.b, WIDTH)));
    let inputs = cause.inputs.iter().map(|input| format!("input {}: {}", input.path, presence(&input.a, &input.b)));
    let models = cause.models.iter().map(|model| {
        let differences = first_lines(model.differences.clone(), MAX_LISTED, "    ");
        format!(
            "  model {}: {}\n{differences}",
            model.identities.name,
            presence(&model.identities.a, &model.identities.b)
        )
    });
    let lists = [first_lines(loaded, MAX_LISTED, "  "), first_lines(inputs, MAX_LISTED, "  ")];
    std::iter::once("cause\n".into()).chain(edits).chain(arguments).chain(lists).chain(models).collect()
}

fn counts(rows: &RowCounts) -> String {
    let optional = [
        (rows.changed, "changed only in decimal numbers or long texts"),
        (rows.only_a, "only in A"),
        (rows.only_b, "only in B"),
        (rows.failed_a, "failed in A"),
        (rows.failed_b, "failed in B"),
    ];
    let optional =
        optional.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
    let fields =
        [(&rows.added_fields, "B"), (&rows.removed_fields, "A")].into_iter().filter(|(names, _)| !names.is_empty());
    let fields = fields.map(|(names, side)| format!("; only {side} has {}", names.join(", ")));
    format!(
        "{} paired, {} flipped{}\n",
        counted(rows.paired, "row"),
        rows.flipped,
        optional.chain(fields).collect::<String>()
    )
}

fn row_lines(row: &RowChange) -> String {
    let effect = row.effect.map(|effect| format!("({}) ", verdict_name(effect))).unwrap_or_default();
    let title = clipped(&format!("[{}] {effect}{}", plain(&row.id), row.about.as_deref().unwrap_or_default()), WIDTH);
    // Nested fields mostly spell out what a plain one says.
    let is_plain = |change: &&FieldChange| !change.path.contains(['.', '[']);
    let shown = row.changes.iter().take_while(is_plain).count();
    let changes = row.changes.iter().take(if shown > 0 { shown.min(MAX_CHANGES_PER_ROW) } else { MAX_CHANGES_PER_ROW });
    let changes = changes.map(|change| {
        let sides = [&change.a, &change.b];
        let decimals = sides[0].as_f64().zip(sides[1].as_f64()).filter(|_| sides.iter().all(|side| side.is_f64()));
        let [a, b] =
            decimals.and_then(|(a, b)| rounded(a, b)).map_or(sides.map(Value::clone), |both| both.map(Value::from));
        format!("\n      {}: {}", clipped(&change.path, WIDTH), from_to(&a, &b, MAX_VALUE_CHARS))
    });
    std::iter::once(title).chain(changes).collect()
}

fn rows(diff: &Diff, max: usize) -> String {
    let RowCounts { paired, only_a, only_b, flipped, changed, .. } = diff.rows;
    let (shown, all) = if flipped > 0 { (&diff.flipped, flipped) } else { (&diff.changed, changed) };
    let lines: String = shown.iter().take(max).map(|row| format!("  {}\n", row_lines(row))).collect();
    match all - shown.len().min(max) {
        _ if paired + only_a + only_b == 0 => String::new(),
        0 => counts(&diff.rows) + &lines,
        rest => format!("{}{lines}  and {rest} more\n", counts(&diff.rows)),
    }
}

fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(&json!(value + 0.0)))
}

fn interval(metric: &MetricChange) -> Option<String> {
    Some(format!("{} to {}", signed(metric.low?), signed(metric.high?)))
}

fn add_to_group<'a, K: PartialEq>(lists: &mut Vec<(K, Vec<&'a str>)>, key: K, name: &'a str) {
    match lists.iter_mut().find(|(known, _)| *known == key) {
        Some((_, names)) => names.push(name),
        None => lists.push((key, vec![name])),
    }
}

fn metrics(diff: &Diff, only_changed: bool) -> String {
    let is_shown = |(_, metric): &&(String, MetricChange)| {
        if only_changed { metric.a != metric.b } else { metric.a.or(metric.b).is_some() }
    };
    let (shown, hidden): (Vec<_>, Vec<_>) = diff.metrics.iter().partition(is_shown);
    let line = |(name, metric): &&(String, MetricChange)| {
        let (change, n) = (metric.change.map(signed).unwrap_or_default(), plain(&json!(metric.n)));
        let [a, b, change] = match (metric.a, metric.b, metric.n) {
            // Counts that a script recorded.
            (Some(a), Some(b), None) if a.fract() == 0.0 && b.fract() == 0.0 => {
                [a.to_string(), b.to_string(), format!("{:+}", b - a)]
            }
            (a, b, _) => [number(&json!(a)), number(&json!(b)), change],
        };
        [name.clone(), a, b, change, interval(metric).unwrap_or_default(), n, verdict_name(metric.verdict)]
    };
    let header =
        (!shown.is_empty()).then(|| ["metric", "A", "B", "change", "95% interval", "n", "B is"].map(String::from));
    let mut text = columns(header.into_iter().chain(shown.iter().map(line)));
    let mut reasons = Vec::<(&str, Vec<&str>)>::new();
    for (name, metric) in shown.iter().filter(|(_, metric)| metric.change != Some(0.0) || metric.n.is_none()) {
        metric.note.iter().for_each(|note| add_to_group(&mut reasons, note, name));
    }
    text.extend(
        reasons
            .iter()
            .map(|(reason, names)| format!("no interval for {}: {reason}\n", clipped(&names.join(", "), WIDTH / 2))),
    );
    let mut losses = Vec::<([usize; 2], Vec<&str>)>::new();
    for (name, metric) in
        diff.metrics.iter().filter(|(_, metric)| metric.lost_a + metric.lost_b > 0 && metric.change.is_some())
    {
        add_to_group(&mut losses, [metric.lost_a, metric.lost_b], name);
    }
    text.extend(losses.iter().map(|([a, b], names)| {
        format!("rows that failed or have no value for {}: {a} in A, {b} in B\n", clipped(&names.join(", "), WIDTH / 2))
    }));
    let why_hidden = if only_changed { "did not change" } else { "had no value" };
    text.extend((!hidden.is_empty()).then(|| format!("{} {why_hidden}\n", counted(hidden.len(), "metric"))));
    text
}

fn verdict(diff: &Diff) -> String {
    let deciding = || diff.metrics.iter().filter(|(name, _)| diff.judged_by.contains(name));
    let with = |verdict| {
        deciding()
            .filter(|(_, metric)| metric.verdict == verdict)
            .map(|(name, _)| name.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let why = match (with(Verdict::Better), with(Verdict::Worse)) {
        _ if diff.judged_by.is_empty() => "no metric can be compared on paired rows".into(),
        (better, worse) if better.is_empty() && worse.is_empty() => {
            let subject = if diff.judged_by.len() > 2 { "each metric".into() } else { diff.judged_by.join(" and ") };
            match deciding().all(|(_, metric)| metric.change == Some(0.0)) {
                true => format!("there is no change in {subject}").replace("in each", "in any"),
                false if deciding().any(|(_, metric)| metric.lost_a + metric.lost_b > 0) => {
                    format!("the change in {subject} could be noise, or come from the rows that were lost")
                }
                false => format!("the change in {subject} could be noise"),
            }
        }
        (better, worse) if better.is_empty() || worse.is_empty() => format!("beyond noise in {better}{worse}"),
        (better, worse) => format!("better in {better}, and worse in {worse}"),
    };
    format!("{}: {why}\n", verdict_name(diff.verdict))
}
