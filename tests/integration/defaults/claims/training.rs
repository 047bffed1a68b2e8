//! An adapter is scored on claims that it was not trained on, and is replaced only by the rule for all outputs.

use serde_json::json;

use crate::workspace::{NLI, Workspace, column, lines};

#[test]
fn slow_run_with_no_data_named_evaluates_other_claims_than_it_trained_on() {
    let quick = "return { commands = { ['claims train'] = { epochs = 1, sample_every = 0 }, ['claims eval'] = { max_tokens = 2 } } }";
    let workspace = Workspace::with(&[("warrant.lua", quick)]);
    let outcome = workspace.run(&["claims", "run", "--nli", NLI, "--json"]);
    assert!(!outcome.exits(0).stderr.contains("your own data"), "{}", outcome.stderr);
    assert_eq!(column(&workspace.rows(&outcome.json()), "claim_id"), json!([26, 27, 28, 29, 30]));

    let eval = |options: &[&str]| workspace.run(&[&["claims", "eval", "--nli", NLI, "--json"], options].concat());
    assert_eq!(column(&workspace.rows(&eval(&[]).exits(0).json()), "claim_id"), json!([26, 27, 28, 29, 30]));
    let named = ["--claims", "data/claims/claims.jsonl", "--limit", "1"];
    assert_eq!(eval(&named).exits(0).says("was trained on 3 of these claims").json()["trained_claims"], 3);
    eval(&[&named[..], &["--held-out"]].concat()).fails_plainly(1, "was trained on every claim");
}

#[test]
fn slow_an_adapter_keeps_its_task_and_its_trained_claims_and_an_edited_one_is_not_replaced() {
    let finding = "Zinc lozenges shorten the common cold.";
    let completion = format!("CLAIM[c1]: {finding}\nCLAIM[c2] (Document 1): No.\nRELATION: c2 refutes c1");
    let row = json!({ "prompt": "Document 1: No.", "completion": completion, "metadata": { "task": "ground" } });
    let workspace = Workspace::with(&[("rows.jsonl", &lines([row]))]);
    let train = |options: &[&str]| {
        let command = ["claims", "train", "--data", "rows.jsonl", "--sample-every", "0", "--epochs", "1"];
        workspace.run(&[&command[..], &["--output", "mine"], options].concat())
    };
    train(&[]).exits(0);
    train(&["--adapter", "mine"]).exits(0);
    let summary = workspace.json(&["claims", "eval", "--adapter", "mine", "--nli", NLI, "--max-tokens", "1"]);
    assert_eq!(summary["task"], json!("ground"));
    assert_eq!(column(&workspace.rows(&summary), "claim_id"), json!([1, 3, 4, 6]));

    workspace.replace("mine/adapter_config.json", "HuggingFaceTB", "Elsewhere");
    train(&[]).fails_plainly(2, "mine/adapter_config.json");
    train(&["--overwrite"]).exits(0);
    assert!(workspace.read("mine/adapter_config.json").contains("HuggingFaceTB"));
}
