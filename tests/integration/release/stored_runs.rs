//! Runs that the release stored diff and replay, though many of the modules that they loaded have moved.

use serde_json::{Value, json};

use super::{release, words};
use crate::workspace::Workspace;

fn stored() -> Workspace {
    let (release, workspace) = (release(), Workspace::new());
    for entry in std::fs::read_dir(release.path("stored")).unwrap().map(Result::unwrap) {
        std::fs::rename(entry.path(), workspace.path("").join(entry.file_name())).unwrap();
    }
    workspace
}

/// Oldest first.
fn ids(workspace: &Workspace, stage: &str) -> Vec<String> {
    let folders = walkdir::WalkDir::new(workspace.path("artifacts").join(stage)).sort_by_file_name().into_iter();
    let manifests = folders.map(Result::unwrap).filter(|entry| entry.file_name() == "manifest.json");
    manifests.map(|entry| entry.path().parent().unwrap().file_name().unwrap().to_str().unwrap().into()).collect()
}

#[test]
fn slow_each_run_replays_as_the_same_and_diffs_with_its_replay() {
    let workspace = stored();
    let ids = ids(&workspace, "");
    assert_eq!(ids.len(), 18);
    for id in &ids {
        let replayed = workspace.json(&["runs", "replay", id]);
        assert_eq!(replayed["same"], true, "{replayed}");
        let diff = workspace.json(&["runs", "diff", id, replayed["run_id"].as_str().unwrap()]);
        // The release had no vendors' entries to store.
        let changed =
            diff["cause"]["lua"].as_array().unwrap().iter().filter(|file| file["path"] != "lib/warrant/vendors.lua");
        assert_eq!((&diff["rows"]["flipped"], changed.count()), (&json!(0), 0), "{diff}");
    }
}

#[test]
fn slow_a_run_of_an_edited_copy_diffs_with_the_run_before_it_and_with_todays() {
    let workspace = stored();
    let [shipped, _, edited] = &ids(&workspace, "claims-check")[..] else { panic!("there are three checks") };
    let diff = workspace.run(&["runs", "diff", shipped, edited]);
    diff.exits(0).prints("lib/claims/verdict.lua").prints("support_threshold = 0.999").prints("SUPPORT → ");

    let today = workspace.json(&words("claims check --sentences 5"));
    let diff = workspace.json(&["runs", "diff", shipped, today["run_id"].as_str().unwrap()]);
    assert_eq!((&diff["rows"]["paired"], &diff["rows"]["flipped"]), (&json!(6), &json!(0)), "{diff}");
    let text = workspace.run(&["runs", "diff", shipped, today["run_id"].as_str().unwrap()]);
    assert!(text.prints("of its built-in Lua files changed").stdout.lines().count() < 60, "{}", text.stdout);
    assert!(diff["metrics"].as_object().unwrap().values().any(|metric| metric["a"] != Value::Null), "{diff}");
}

#[test]
fn slow_a_replay_has_the_rules_that_its_run_stored_and_not_todays() {
    let workspace = stored();
    workspace
        .write("lib/claims/rules/all.lua", "return function() return { issue_type = 'ALL', severity = 'HIGH' } end");
    let with_own_rule = ids(&workspace, "claims-antagonist").pop().unwrap();
    let replayed = workspace.json(&["runs", "replay", &with_own_rule]);
    assert_eq!(replayed["same"], true, "{replayed}");
    let loaded =
        workspace.json(&["runs", "show", replayed["run_id"].as_str().unwrap()])["provenance"]["lua"].to_string();
    assert!(loaded.contains("rules/hedging.lua") && !loaded.contains("rules/all.lua"), "{loaded}");
}

#[test]
fn its_store_of_cocoons_verifies_and_is_read() {
    let workspace = stored();
    workspace.run(&words("audit verify --head 65563dd7e1328720")).exits(0).prints("1 entry, all intact");
    assert_eq!(workspace.json(&words("audit health --strict"))["metrics"]["v3"], 1);
    workspace.run(&words("audit inspect --latest")).exits(0).prints("The reason why the sky appears blue");
}
