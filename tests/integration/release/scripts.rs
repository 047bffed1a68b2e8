//! The Lua that the release's manual and examples show, as it stands there.

use serde_json::json;

use super::{release, with_small_models, words};
use crate::workspace::{Workspace, column, lines};

fn with_documented(files: &[(&str, &str)]) -> Workspace {
    let (release, workspace) = (release(), with_small_models());
    for (name, place) in files {
        workspace.write(place, release.read(&format!("documented/{name}.lua")));
    }
    workspace
}

#[test]
fn slow_the_scripts_print_what_the_manual_says() {
    for (name, printed) in [
        ("README-1", "accuracy  0.833  0.608 to 0.942  18"),
        ("tutorial-1", "accuracy  0.833  0.608 to 0.942  18"),
        ("llm-1", "Paris"),
        ("llm-2", "finished"),
        ("leaks", "Who wrote Hamlet?"),
        ("negation", "entailment_auc"),
        ("sycophancy", "shift"),
        ("tools", "accuracy  1.000"),
        ("voting", "accuracy_voted"),
    ] {
        with_documented(&[(name, "script.lua")]).run(&["run", "script.lua"]).exits(0).prints(printed);
    }
}

#[test]
fn slow_the_training_loop_raises_its_reward() {
    let ran = with_documented(&[("training-1", "loop.lua")]).run(&["run", "loop.lua"]);
    let rewards: Vec<f64> = ran.exits(0).stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(rewards[3] > rewards[0], "{rewards:?}");
}

#[test]
fn the_flags_and_configs_are_understood() {
    let (release, workspace) = (release(), with_documented(&[("scripts-2", "warrant.lua")]));
    let flags = release.read("documented/scripts-1.lua");
    workspace.write("flags.lua", format!("return {{ {flags}, main = function(flags) return flags end }}"));
    let given = workspace.json(&words("run flags.lua rows.csv --top-k 5"));
    assert_eq!([&given["file"], &given["top_k"], &given["mode"]], [&json!("rows.csv"), &json!(5), &json!("exact")]);
    workspace.run(&words("claims check --help")).exits(0).prints("[default: 5]");
    for (config, epochs) in [("micro", 3), ("limited", 1), ("full", 2)] {
        workspace.write("own.lua", release.read(&format!("configs/{config}.lua")));
        workspace.run(&words("claims train --config own.lua --help")).exits(0).prints(&format!("[default: {epochs}]"));
    }
}

#[test]
fn slow_the_rule_and_the_critic_take_effect() {
    let workspace = with_documented(&[
        ("antagonist-1", "lib/claims/rules/hedging.lua"),
        ("synthesis-1", "lib/claims/critics/brevity.lua"),
    ]);
    let evidence = "Drainage water from the clover fields carried 41% less nitrate.";
    let sno = format!("CLAIM[c1]: Clover might help.\nCLAIM[c2] (Document 102): {evidence}\nRELATION: c2 supports c1");
    workspace.write("given.jsonl", lines(&[json!({ "claim_id": 3, "completion": sno })]));
    let evaluated = workspace.rows(&workspace.json(&words("claims eval --completions given.jsonl")));
    assert_eq!(evaluated[0]["trust"]["critics"]["brevity"]["score"], 1);
    let flags = workspace.rows(&workspace.json(&words("claims antagonist")));
    assert!(column(flags[0]["issues"].as_array().unwrap(), "issue_type").to_string().contains("HEDGING"));
}
