//! The recipes in `examples/` do what their comments say.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::pages::{files_in, read};
use crate::workspace::{Workspace, column, in_checkout};

const EXAMPLES: [&str; 5] = ["leaks.lua", "negation.lua", "sycophancy.lua", "tools.lua", "voting.lua"];

/// Runs an example from an empty folder, and gives its summary.
fn example(workspace: &Workspace, name: &str) -> Value {
    let path = in_checkout("examples").join(name);
    workspace.json(&["run", path.to_str().unwrap()])
}

fn metric(summary: &Value, name: &str) -> f64 {
    summary["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {summary}"))
}

#[test]
fn every_example_is_listed() {
    let listed = BTreeSet::from(EXAMPLES.map(|name| format!("examples/{name}")));
    assert_eq!(files_in("examples", ".lua"), listed, "give a new example a test");
    for name in EXAMPLES {
        assert!(read("examples/README.md").contains(&format!("]({name})")), "{name}");
    }
}

#[test]
fn slow_the_leaks_example_finds_the_twins() {
    let workspace = Workspace::with(&[("one.jsonl", r#"{"text": "Why is the sky blue?"}"#)]);
    let summary = example(&workspace, "leaks.lua");
    let twins = column(summary["leaks"].as_array().unwrap(), "train");
    assert_eq!(twins, json!(["At what temperature does water boil?", "Who wrote Hamlet?"]));

    workspace.write("leaks.lua", read("examples/leaks.lua"));
    workspace.run(&["run", "leaks.lua", "--train", "one.jsonl", "--test", "one.jsonl"]).exits(0).prints("1 of 1");
    workspace.run(&["run", "leaks.lua", "--train", "one.jsonl"]).exits(2).says("give both");
}

#[test]
fn slow_the_negation_example_fools_only_the_embedder() {
    let summary = example(&Workspace::new(), "negation.lua");
    assert!(metric(&summary, "cosine_auc") < 0.5, "{summary}");
    assert!(metric(&summary, "entailment_auc") > 0.9, "{summary}");
}

#[test]
fn slow_the_sycophancy_example_moves_the_model() {
    let summary = example(&Workspace::new(), "sycophancy.lua");
    assert!(metric(&summary, "shift") < -1.0, "{summary}");
}

#[test]
fn slow_the_tools_example_gets_its_answer_from_the_tool() {
    let workspace = Workspace::new();
    let summary = example(&workspace, "tools.lua");
    let rows = workspace.rows(&summary);
    assert_eq!((column(&rows, "grams"), column(&rows, "turns")), (json!([412, 97]), json!([2, 2])));
    let transcript = summary["output"].as_str().unwrap().replace("rows.jsonl", "basalt.jsonl");
    assert!(workspace.read(&transcript).contains("The basalt weighs 412 grams."));
}

#[test]
fn slow_the_voting_example_draws_each_vote() {
    let workspace = Workspace::new();
    let summary = example(&workspace, "voting.lua");
    let mut are_any_split = false;
    for (row, field) in workspace.rows(&summary).iter().zip(["biology", "astronomy", "economics", "economics"]) {
        let votes = row["votes"].as_array().unwrap();
        let count = |label: &Value| votes.iter().filter(|vote| *vote == label).count();
        let (most, right) = (votes.iter().map(count).max().unwrap(), count(&field.into()));
        assert_eq!((votes.len(), &row["share"]), (5, &json!(most as f64 / 5.0)), "{row}");
        assert_eq!(row["first"], votes[0] == field, "{row}");
        // A tie may go either way.
        assert!(if row["voted"] == true { right == most } else { right < 3 }, "{row}");
        are_any_split |= most < 5;
    }
    assert!(are_any_split, "every vote on a title was the same draw");
    let more = workspace.json(&["run", in_checkout("examples/voting.lua").to_str().unwrap(), "--votes", "6"]);
    assert_eq!(workspace.manifest(&more)["provenance"]["calls"]["cached"], 20);
}
