//! `warrant claims train`, `run` and `manifest`, on the smallest real model and very short rows.

use serde_json::{Value, json};

use crate::workspace::{NLI, Outcome, Running, Workspace, column, lines, wait_until};

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";

fn row(id: &str, finding: &str) -> Value {
    json!({
        "prompt": format!("Document {id}: {finding}"),
        "completion": format!("CLAIM[c1]: {finding}\nCLAIM[c2] (Document {id}): {finding}\nRELATION: c2 supports c1"),
        "metadata": { "doc_ids": [id] },
    })
}

fn workspace() -> Workspace {
    Workspace::with(&[("rows.jsonl", &lines([row("41", "Ice floats."), row("PMC7", "Salt dissolves.")]))])
}

fn arguments<'a>(options: &[&'a str]) -> Vec<&'a str> {
    [&["claims", "train", "--data", "rows.jsonl", "--batch-size", "1", "--sample-every", "0", "--json"], options]
        .concat()
}

fn train(workspace: &Workspace, options: &[&str]) -> Outcome {
    workspace.run(&arguments(options))
}

fn checkpoint_state(workspace: &Workspace) -> Option<Value> {
    let folder = std::fs::read_dir(workspace.path("adapters/checkpoints")).ok()?.next()?.ok()?.path();
    serde_json::from_slice(&std::fs::read(folder.join("state.json")).ok()?).ok()
}

#[test]
fn slow_a_run_that_is_killed_or_extended_ends_with_the_adapter_of_an_unbroken_one() {
    let (unbroken, broken) = (workspace(), workspace());
    let whole = train(&unbroken, &["--epochs", "3"]).exits(0).json();
    let steps = unbroken.rows(&whole);
    assert_eq!(column(&steps, "global_step"), json!([1, 2, 3, 4, 5, 6]));
    assert_eq!(column(&steps, "epoch"), json!([1, 1, 2, 2, 3, 3]));
    assert!(whole["metrics"]["last_epoch_loss"].as_f64() < steps[0]["loss"].as_f64());

    let doomed = Running(broken.spawn(&arguments(&["--epochs", "2", "--threads", "1"])));
    wait_until("a step is saved", || checkpoint_state(&broken).is_some_and(|state| state["newest"].is_object()));
    drop(doomed);
    assert!(!broken.path("adapters/latest.json").exists());
    let resumed = train(&broken, &["--epochs", "2", "--checkpointing"]).exits(0).json();
    assert!((1..4).contains(&resumed["resumed_after"].as_u64().unwrap()));
    let extended = train(&broken, &["--epochs", "3", "--output", "mine"]).exits(0).json();
    assert_eq!((&extended["resumed_after"], &extended["adapter_path"]), (&json!(4), &json!("mine")));
    assert_ne!(resumed["adapter_sha256"], whole["adapter_sha256"]);
    assert_eq!(extended["adapter_sha256"], whole["adapter_sha256"]);
    assert_eq!(column(&broken.rows(&extended), "loss"), column(&steps, "loss"));

    let note = broken.json(&["claims", "manifest"]);
    assert_eq!((&note["adapter_path"], &note["base_model"]), (&json!("mine"), &json!(MODEL)));
}

#[test]
fn slow_citation_validity_weight_changes_the_gradient_by_each_of_its_two_means() {
    let workspace = workspace();
    let norm = |weight: &str| {
        let summary =
            train(&workspace, &["--limit", "1", "--epochs", "1", "--citation-validity-weight", weight]).exits(0).json();
        workspace.rows(&summary)[0]["gradient_norm"].as_f64().unwrap()
    };
    let (without, with_both) = (norm("0"), norm("5"));
    workspace.edit("claims.train.weights", "corruptions = 1", "corruptions = 0");
    let with_id_weights = norm("5");
    assert!((with_id_weights / without - 1.0).abs() > 0.01, "{with_id_weights} and {without}");
    assert!(with_both != with_id_weights && norm("0") == without);
}

#[test]
fn slow_a_loss_that_is_not_finite_stops_the_run_at_its_last_good_checkpoint() {
    let workspace = workspace();
    // The second step leaves weights that are finite, and so large that their product is not.
    let wild = "  steps[2].optimizer.learning_rate = 1e30\n  return steps";
    workspace.edit("claims.train.schedule", "  return steps", wild);
    let stopped = train(&workspace, &["--output", "mine"]);
    stopped.fails_plainly(
        1,
        "step 3: the loss is not finite; the last good checkpoint, after step 1, is adapters/checkpoints/",
    );
    assert_eq!((&stopped.json()["status"], workspace.rows(&stopped.json()).len()), (&json!("failed"), 2));
    assert!(
        !workspace.path("mine/adapter_model.safetensors").exists() && !workspace.path("adapters/latest.json").exists()
    );

    let good = checkpoint_state(&workspace).unwrap()["newest"]["path"].take();
    let ask = "return require('warrant.llm').open('local:' .. arg[1], { adapter = arg[2] })
        :chat({ user = 'What is the capital of France?', max_tokens = 12, temperature = 0 }).text";
    workspace.run(&["run", "-e", ask, MODEL, good.as_str().unwrap()]).exits(0).prints("Paris");
}

#[test]
fn slow_nothing_is_trained_on_bad_rows_or_into_a_bad_place() {
    let workspace = workspace();
    workspace.write("model/config.json", "{}");
    train(&workspace, &["--output", "model"]).fails_plainly(1, "holds a whole model");
    train(&workspace, &["--output", "rows.jsonl"]).fails_plainly(1, "needs a folder");
    train(&workspace, &["--targets", "q,vv"]).fails_plainly(1, "unknown target 'vv'");
    train(&workspace, &["--backend", "local", "--model", "tinker:x"]).fails_plainly(2, "--backend is local");
    train(&workspace, &["--model", "tinker:x", "--max-cost", "1"]).fails_plainly(1, "do not count training");

    let config = json!({ "r": 8, "lora_alpha": 16, "target_modules": ["v_proj", "q_proj"] });
    workspace.write("start/adapter_config.json", config.to_string());
    train(&workspace, &["--adapter", "start", "--rank", "16"]).fails_plainly(2, "--rank is 16, but start has 8");
    train(&workspace, &["--adapter", "start", "--rank", "8", "--alpha", "16", "--targets", "q"])
        .fails_plainly(2, "--targets is q, but start has q,v");

    let mut invented = row("9", "Ice floats.");
    invented["metadata"]["doc_ids"] = json!([]);
    workspace.write("rows.jsonl", lines([row("41", "Ice floats."), invented]));
    train(&workspace, &[]).fails_plainly(1, "1 of 2 rows have problems").says("rows.jsonl:2: c2 cites document 9");
    workspace.write("rows.jsonl", lines([row("41", "Ice floats."), row("5", &"Ice floats. ".repeat(1500))]));
    train(&workspace, &[]).fails_plainly(1, "rows.jsonl:2: the conversation has ").says("holds 8192 tokens");
    assert!(!workspace.path("adapters").exists());
    workspace.run(&["claims", "manifest"]).fails_plainly(1, "no adapter has been trained");
}

#[test]
fn slow_thinkers_note_is_read_if_it_is_the_newer() {
    let note = |path: &str, time: &str| {
        json!({ "adapter_name": "a", "adapter_path": path, "base_model": "b", "timestamp": time }).to_string()
    };
    let workspace = Workspace::with(&[
        ("adapters/latest.json", &note("gone", "2026-03-01T10:00:00Z")),
        ("runs/latest_tinker_adapter.json", &note("tinker://run/sampler_weights/a", "20260302T090000Z")),
    ]);
    workspace.run(&["claims", "manifest"]).exits(0).prints("tinker://run/sampler_weights/a");
    workspace
        .run(&["claims", "eval", "--nli", NLI, "--offline"])
        .exits(1)
        .says("request to tinker:tinker://run/sampler_weights/a");
    workspace.write("adapters/latest.json", note("gone", "2026-03-02T10:00:00Z"));
    workspace.run(&["claims", "manifest"]).fails_plainly(1, "gone is no longer there");
}

#[test]
fn slow_run_chains_the_stages_and_stops_at_one_that_fails() {
    let workspace = workspace();
    let config = "return { commands = { ['claims train'] = { epochs = 1, samples = 1 }, ['claims eval'] = { max_tokens = 8 } } }";
    workspace.write("quick.lua", config);
    let run =
        ["claims", "run", "--config", "quick.lua", "--data", "rows.jsonl", "--limit", "1", "--nli", NLI, "--json"];
    workspace.write("tests/own_spec.lua", "error('not yet')");
    let stopped = workspace.run(&run).exits(1).says("the stage tests failed").json();
    assert_eq!(column(&stopped["stages"], "name"), json!(["tests"]));

    workspace.write("tests/own_spec.lua", "assert(true)");
    let summary = workspace.run(&run).exits(0).says("of 1 samples cite wrongly").json();
    let stages = summary["stages"].as_array().unwrap();
    assert_eq!(column(stages, "name"), json!(["tests", "validate", "train", "eval", "antagonist"]));
    assert_eq!(stages[2]["metrics"]["total_steps"], 1);
    assert_eq!(column(&workspace.rows(&summary), "adapter"), json!([summary["adapter_path"]]));

    // With no model named it is the newest adapter, whose replies are cached, and the base's are not.
    let eval = ["claims", "eval", "--config", "quick.lua", "--limit", "1", "--nli", NLI, "--offline"];
    workspace.run(&eval).exits(0).says("the newest adapter is adapters/SmolLM2-135M-Instruct-");
    let evaluated = workspace.json(&eval);
    let read =
        |run: &serde_json::Value| workspace.manifest(run)["provenance"].to_string().contains("trained_claims.txt");
    workspace.run(&["runs", "replay", evaluated["run_id"].as_str().unwrap()]).exits(0);
    assert!(read(&evaluated));
    workspace
        .run(&[&eval[..], &["--provider", &format!("local:{MODEL}")]].concat())
        .fails_plainly(1, "--offline has no reply");
}

#[test]
fn slow_the_shipped_configs_set_their_limits_and_their_sample_is_valid() {
    let workspace = Workspace::new();
    for (name, limit) in [("micro", 5), ("limited", 5), ("full", 50)] {
        let config = format!("configs/{name}.lua");
        let baseline =
            ["--baseline", "gold", "--claims", "data/claims/claims.jsonl", "--corpus", "data/claims/corpus.jsonl"];
        let summary = workspace.json(&[&["claims", "eval", "--config", &config, "--nli", NLI], &baseline[..]].concat());
        assert_eq!(workspace.manifest(&summary)["provenance"]["limit"], limit);
        workspace.run(&["claims", "train", "--config", &config, "--data", "none"]).fails_plainly(1, "cannot read none");
    }
    let sample = workspace.json(&["claims", "validate", "data/claims/micro/training_train.jsonl"]);
    assert_eq!(sample["metrics"]["rows"], json!(15));
    assert_eq!(sample["checked"], json!({ "hypothesis": true, "evidence": true }));
}
