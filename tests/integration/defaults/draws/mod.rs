//! A repeated sampled request is a new draw, and neither the cache nor a transcript passes off the old as the new.

mod older_replies;
mod repeats;
mod servers;
mod transcripts;

use std::collections::HashSet;
use std::time::Duration;

use serde_json::Value;

use crate::llm::stand_in::{StandIn, say};
use crate::workbench::replay::replay_elsewhere;
use crate::workspace::{Finish, Workspace, column, id_of};

/// No two replies are alike, and they come back out of order.
fn counting_server() -> StandIn {
    StandIn::start(|asked| {
        std::thread::sleep(Duration::from_millis(asked.number as u64 * 7 % 11));
        say(&format!("draw {}", asked.number))
    })
}

/// The first lines of a script: `model`, `task`, and `ask`, which always sends the same request.
fn preamble(spec: &str) -> String {
    format!(
        "local task, model = require('warrant.task'), require('warrant.llm').open('{spec}')
        local function ask() return model:chat('Name a bird.').text end\n"
    )
}

/// Its rows have `said`, which is what `body` returns.
fn experiment(spec: &str, items: &str, body: &str) -> String {
    format!(
        "{}return {{ flags = {{ width = 64 }}, concurrency = function(flags) return flags.width end, items = {items},
        row = function(item, flags) return {{ said = (function() {body} end)() }} end }}",
        preamble(spec)
    )
}

/// Has that experiment as `e.lua`.
fn with_experiment(server: &StandIn, items: &str, body: &str) -> Workspace {
    Workspace::with(&[("e.lua", &experiment(&server.openai(), items, body))])
}

#[track_caller]
fn said(workspace: &Workspace, options: &[&str]) -> Value {
    column(&workspace.rows(&workspace.json(&[&["run", "e.lua"], options].concat())), "said")
}

/// At any depth.
fn texts(value: &Value) -> Vec<&str> {
    value.as_array().map_or_else(|| vec![value.as_str().unwrap()], |all| all.iter().flat_map(texts).collect())
}

fn distinct(value: &Value) -> usize {
    texts(value).into_iter().collect::<HashSet<_>>().len()
}

/// Of two shards that run at once.
fn merged(workspace: &Workspace) -> Value {
    let shards = ["0/2", "1/2"].map(|shard| workspace.spawn(&["run", "e.lua", "--json", "--shard", shard]));
    let [a, b] = shards.map(|shard| id_of(&shard.outcome().exits(0).json()));
    column(&workspace.rows(&workspace.json(&["runs", "merge", &a, &b])), "said")
}

/// Replays a run from the cache, and from its export in an empty folder.
#[track_caller]
fn assert_replays(workspace: &Workspace, run: &Value) {
    let id = run["run_id"].as_str().unwrap();
    assert_eq!(workspace.json(&["runs", "replay", id])["same"], true);
    assert_eq!(replay_elsewhere(workspace, id).1.exits(0).json()["same"], true);
}
