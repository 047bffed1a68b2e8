//! Precisions, kernels, threads and devices, on real models.

use serde_json::Value;

use crate::workspace::{NLI, Outcome, Workspace, in_checkout};

/// Scores the first stored pairs, `at_once` at a time, beside PyTorch's values.
const SCORE: &str = r#"
local jsonl, models, task = require("warrant.jsonl"), require("warrant.models"), require("warrant.task")
local path, count, at_once = ...
local rows = { table.unpack(jsonl.read(path), 1, tonumber(count)) }
local scores = task.map(rows, function(row)
  local score = models.nli("cross-encoder/nli-deberta-v3-xsmall"):score(row.premise, row.hypothesis)
  return { score.entailment, row.entailment }
end, { concurrency = tonumber(at_once) })
print(require("warrant.json").encode({ scores = scores, computed = require("warrant.run").calls().computed }))
"#;

fn score(workspace: &Workspace, kernels: &str, [count, at_once]: [u8; 2], options: &[&str]) -> Outcome {
    let pairs = in_checkout("tests/fixtures/nli-deberta-v3-xsmall.jsonl");
    let script = ["run", "score.lua", pairs.to_str().unwrap(), &count.to_string(), &at_once.to_string()];
    workspace.run_with(&[("WARRANT_KERNELS", kernels)], &[&script, options].concat())
}

/// Copies a model that has been downloaded into a folder of the workspace.
pub fn copy_model(workspace: &Workspace, name: &str, folder: &str) {
    let hub = workspace.json(&["info"])["model_folder"].take();
    let repo = format!("{}/models--{}", hub.as_str().unwrap(), name.replace('/', "--"));
    let snapshot = format!("{repo}/snapshots/{}", workspace.read(&format!("{repo}/refs/main")).trim());
    workspace.copy_in(snapshot.as_ref(), folder);
}

fn largest_error(summary: &Value) -> f64 {
    let pairs: Vec<[f64; 2]> = serde_json::from_value(summary["scores"].clone()).unwrap();
    pairs.iter().map(|[ours, reference]| (ours - reference).abs()).reduce(f64::max).unwrap()
}

#[test]
fn slow_a_score_is_the_same_whatever_the_batch_and_the_threads() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    for (precision, tolerance) in [("f32", 1e-5), ("int8", 0.05)] {
        let [first, others @ ..] = [("1", 1), ("1", 9), ("2", 4), ("5", 1), ("5", 9)].map(|(threads, at_once)| {
            let options = ["--no-cache", "--precision", precision, "--threads", threads];
            score(&workspace, "", [9, at_once], &options).exits(0).json()
        });
        assert!(largest_error(&first) < tolerance, "{precision}: {first}");
        others.iter().for_each(|other| assert_eq!(*other, first));
    }
}

#[test]
fn slow_each_precision_has_its_own_cache_entries() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    let result = |options| score(&workspace, "", [2, 2], options).exits(0).json();
    let (float, integer) = (result(&[]), result(&["--precision", "int8"]));
    assert_eq!([&float["computed"], &integer["computed"]], [2, 2]);
    assert_ne!(float["scores"], integer["scores"]);
    workspace.write("warrant.lua", "return { precision = 'int8' }");
    let again = result(&[]);
    assert_eq!((&again["scores"], again["computed"].as_u64()), (&integer["scores"], Some(0)));
}

/// Plain candle in f16 is the code that a GPU runs.
#[test]
fn slow_the_slow_forms_agree_with_pytorch() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    for (kernels, precision, tolerance) in [("reference", "f32", 1e-5), ("portable", "f32", 1e-5), ("", "f16", 0.01)] {
        let summary = score(&workspace, kernels, [3, 3], &["--no-cache", "--precision", precision]).exits(0).json();
        assert!(largest_error(&summary) < tolerance, "{kernels} {precision}: {summary}");
    }
}

#[test]
fn slow_what_cannot_run_here_says_what_can() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    score(&workspace, "", [1, 1], &["--device", "cuda"]).exits(2).says("use --device cpu");
    score(&workspace, "", [1, 1], &["--precision", "int4"]).exits(2).says("int8");
    score(&workspace, "sse", [1, 1], &[]).exits(2).says("WARRANT_KERNELS is sse, and this CPU has:");
    score(&workspace, "reference", [1, 1], &["--precision", "int8"]).exits(2).says("int8 has no reference form");
}

#[test]
fn slow_other_arithmetic_does_not_answer_from_the_cache() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    for (kernels, computed) in [("reference", 1), ("portable", 1), ("reference", 0)] {
        assert_eq!(score(&workspace, kernels, [1, 1], &[]).exits(0).json()["computed"], computed, "{kernels}");
    }
}

#[test]
fn slow_weights_that_change_while_in_use_fail_the_call_and_store_nothing() {
    let workspace = Workspace::with(&[("score.lua", SCORE)]);
    score(&workspace, "", [1, 1], &["--no-cache"]).exits(0);
    copy_model(&workspace, NLI, "mine");
    let script = "local nli = require('warrant.models').nli('mine')
        nli:score('It rains.', 'It is wet.')
        local weights = io.open('mine/model.safetensors', 'r+b')
        weights:seek('set', 1 << 20)
        weights:write('\\0\\0\\0\\0'):close()
        nli:score('It rains.', 'It is dry.')";
    workspace.lua(script).exits(1).says("model.safetensors changed while in use");
    assert_eq!(workspace.json(&["info"])["cached_calls"], 1);
}

#[test]
fn slow_the_check_for_gpus_passes_on_the_code_that_they_run() {
    let workspace = Workspace::new();
    workspace.copy_in(&in_checkout("tools/gpu_check"), "lib");
    let checked = workspace.run(&["run", "lib/check.lua", "--no-cache", "--on", "cpu", "--texts", "2"]);
    assert_eq!(checked.exits(0).stdout.matches("| agrees |").count(), 17);
}
