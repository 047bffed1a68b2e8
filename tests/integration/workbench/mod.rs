//! Comparing, watching, replaying, merging and serving runs.

mod cache;
mod compare;
mod diff;
mod manifests;
mod merge;
pub mod replay;
pub mod serve;
mod watch;

use serde_json::json;

use crate::workspace::{Workspace, id_of, lines};

/// A user's own experiment. Item `n` has the score n / 100, and is truly positive from 50 on.
const EXPERIMENT: &str = r#"local metrics, rule = require("warrant.metrics"), require("rule")
return {
  flags = { data = "items.jsonl", shift = 0.0, broken = 0, inverted = false },
  items = function(flags) return require("warrant.jsonl").rows(flags.data) end,
  row = function(item, flags)
    assert(item.n > flags.broken, "it broke")
    local p = item.n / 100 + flags.shift
    local said = (p >= rule.threshold) ~= flags.inverted
    return { text = item.text, p = p, said = said, gold = item.n >= 50, right = said == (item.n >= 50) }
  end,
  lead = { "accuracy" },
  metrics = {
    accuracy = metrics.mean("right"),
    auc = metrics.auc("p", "gold"),
    mean_p = metrics.mean("p", { better = "neither" }),
    error_rate = metrics.custom(function(rows)
      local wrong = 0
      for _, row in ipairs(rows) do wrong = wrong + (row.right and 0 or 1) end
      return wrong / #rows
    end, { better = "lower" }),
  },
}
"#;

fn items(numbers: impl IntoIterator<Item = u32>) -> String {
    lines(numbers.into_iter().map(|n| json!({ "id": format!("i{n}"), "n": n, "text": format!("item number {n}") })))
}

fn study() -> Workspace {
    let workspace = Workspace::with(&[("study.lua", EXPERIMENT), ("items.jsonl", &items(1..=100))]);
    set_threshold(&workspace, 0.695);
    workspace
}

fn set_threshold(workspace: &Workspace, threshold: f64) {
    workspace.write("lib/rule.lua", format!("return {{\n  threshold = {threshold},\n}}\n"));
}

/// The id of a run of the experiment, whether or not items failed.
fn run_study(workspace: &Workspace, options: &[&str]) -> String {
    id_of(&workspace.run(&[&["run", "study.lua", "--json"], options].concat()).json())
}

fn run_count(workspace: &Workspace) -> usize {
    workspace.json(&["runs", "list"])["runs"].as_array().unwrap().len()
}
