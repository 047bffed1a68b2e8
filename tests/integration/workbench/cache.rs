//! `cache stats` and `cache prune`.

use serde_json::json;

use crate::llm::stand_in::{StandIn, echo};
use crate::workspace::{CACHE, EMBEDDER, Workspace, id_of};

#[test]
fn slow_pruning_spares_what_runs_used_and_what_was_paid_for_unless_told() {
    let server = StandIn::start(echo);
    let script = format!(
        "return {{ flags = {{ word = 'a' }}, items = {{ 1, 2 }}, row = function(n, flags)
            require('warrant.models').embedder('{EMBEDDER}'):embed(flags.word .. n)
            return {{ text = require('warrant.llm').open('{}'):chat((flags.word .. n):rep(200)).text }} end }}",
        server.openai()
    );
    let workspace = Workspace::with(&[("both.lua", &script)]);
    workspace.run(&["cache", "stats"]).exits(0).prints("0 calls");
    assert!(!workspace.path(".warrant").exists());
    let old = id_of(&workspace.json(&["run", "both.lua", "--word", "private"]));
    workspace.json(&["run", "both.lua"]);
    workspace.json(&["runs", "rm", &old]);
    let counts = || ["calls", "paid", "unused"].map(|key| workspace.json(&["cache", "stats"])[key].take());
    let prune = |options: &[&str]| workspace.json(&[&["cache", "prune"], options].concat())["removed"].take();
    assert_eq!(counts(), [8, 4, 4]);
    assert_eq!(workspace.json(&["cache", "stats"])["models"][EMBEDDER]["calls"], 4);

    assert_eq!([prune(&["--dry-run"]), prune(&["--older-than", "1"]), prune(&[])], [2, 0, 2]);
    assert_eq!(counts(), [6, 4, 2]);
    assert_eq!(prune(&["--paid"]), 2);
    assert!(!workspace.holders("private").contains(&CACHE.into()));
    assert_eq!(workspace.json(&["run", "both.lua"])["calls"]["computed"], 0);
    workspace
        .run(&["cache", "prune", "--all"])
        .exits(0)
        .prints("removed 2 calls")
        .prints("kept 2 calls that may have been paid for");
    server.take();
    assert_eq!((workspace.json(&["run", "both.lua"])["calls"]["computed"].take(), server.take().len()), (json!(2), 0));
}
