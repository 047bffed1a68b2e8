//! `edit --list` and `--diff`, and what runs say about the workspace's copies of shipped files.

use serde_json::{Value, json};

use crate::workspace::{Workspace, read_in_checkout, sha256};

const VERDICT: &str = "lib/claims/verdict.lua";
const RECORDS: &str = "warrant-edits.json";
/// A command of the claims pipeline that needs no model.
const OWN_COMMAND: (&str, &str) = ("scripts/claims/mine.lua", "return require('claims.verdict').support_threshold");
const LABELLING: &str = "local verdict = require('claims.verdict')
return { items = { 1, 2, 3 }, row = function()
  local thresholds = { support = verdict.support_threshold, contradict = verdict.contradict_threshold }
  return { label = verdict.label({ entailment = 0.9, contradiction = 0 }, thresholds) }
end }";

fn edited_and_stale(workspace: &Workspace, path: &str) -> Value {
    let listed = workspace.json(&["edit", "--list"]);
    let copy = listed["copies"].as_array().unwrap().iter().find(|copy| copy["path"] == path).unwrap();
    json!([copy["edited"], copy["stale"]])
}

/// Makes the record say that the copy was made from this text.
fn record_as_copied(workspace: &Workspace, path: &str) {
    let digest = sha256(workspace.read(path));
    workspace.write(RECORDS, json!({ path: { "version": "0.0.9", "sha256": digest } }).to_string());
}

#[test]
fn a_copy_is_recorded_and_its_edits_are_shown() {
    let workspace = Workspace::new();
    workspace.run(&["edit", "--list"]).exits(0).prints("no copies");
    workspace.run(&["edit", "--diff", "claims.verdict"]).fails_plainly(1, "has no copy of lib/claims/verdict.lua");
    workspace.run(&["edit", "--diff", "claims.verdic"]).fails_plainly(2, "did you mean 'claims.verdict'?");
    workspace.run(&["edit", "claims.trust"]).fails_plainly(2, "did you mean 'claims.sno.trust'?");
    workspace.run(&["edit", "audit.census"]).fails_plainly(2, "unknown file 'audit.census'\n");
    for (name, path) in [
        ("claims.verdict", VERDICT),
        ("claims.prose", "lib/claims/prose/init.lua"),
        ("claims check", "scripts/claims/check.lua"),
        ("configs.micro", "configs/micro.lua"),
        ("data/claims/draft.md", "data/claims/draft.md"),
    ] {
        workspace.run(&["edit", name]).exits(0);
        assert_eq!(workspace.read(path), read_in_checkout(path));
        assert_eq!(edited_and_stale(&workspace, path), json!([false, false]));
        assert_eq!(workspace.run(&["edit", "--diff", name]).exits(0).says("the same as").stdout, "");
        workspace.write(path, read_in_checkout(path) + "-- mine\n");
        assert_eq!(edited_and_stale(&workspace, path), json!([true, false]));
        workspace.run(&["edit", "--diff", name]).exits(0).prints(&format!("+++ {path}")).prints("\n+-- mine");
        assert!(workspace.json(&["edit", "--diff", path])["diff"].as_str().unwrap().ends_with("+-- mine\n"));
    }
    workspace.run(&["edit", "--list"]).prints(env!("CARGO_PKG_VERSION")).prints("edited, up to date");
    workspace.write(RECORDS, "{\n<<<<<<<");
    workspace.run(&["edit", "--list"]).fails_plainly(1, "warrant-edits.json is damaged").says("line 2");
}

#[test]
fn stale_copies_and_those_with_no_record_are_told_apart() {
    let older = read_in_checkout(VERDICT) + "-- as an earlier version had it\n";
    let workspace = Workspace::with(&[(VERDICT, &older)]);
    assert_eq!(edited_and_stale(&workspace, VERDICT), json!([null, null]));
    workspace.run(&["edit", "--diff", "claims.verdict"]).exits(0).says("no record of the version");
    record_as_copied(&workspace, VERDICT);
    assert_eq!(edited_and_stale(&workspace, VERDICT), json!([false, true]));
    workspace.run(&["edit", "--diff", "claims.verdict"]).exits(0).says("Delete it");
    workspace.run(&["edit", "claims.verdict"]).exits(0).says("stale: the shipped file has changed");
    workspace.write(VERDICT, older + "-- mine\n");
    assert_eq!(edited_and_stale(&workspace, VERDICT), json!([true, true]));
    workspace.run(&["edit", "--diff", "claims.verdict"]).exits(0).prints("+-- mine").says("from version 0.0.9");
}

#[test]
fn a_copy_of_a_module_that_is_no_longer_shipped_is_listed() {
    let workspace =
        Workspace::with(&[("lib/claims/old/name.lua", &read_in_checkout(VERDICT)), ("lib/claims/zzz.lua", "return 1")]);
    record_as_copied(&workspace, "lib/claims/zzz.lua");
    assert_eq!(edited_and_stale(&workspace, "lib/claims/zzz.lua"), json!([false, true]));
    workspace.run(&["edit", "--list"]).exits(0).prints("it resembles lib/claims/verdict.lua");
    assert_eq!(workspace.json(&["edit", "--diff", "claims.old.name"])["compared_with"], VERDICT);
    workspace.run(&["edit", "--diff", "claims.zzz"]).exits(0).says("is no longer shipped");
}

#[test]
fn a_failure_leads_to_the_edited_copy_and_its_misspelt_field() {
    let workspace = Workspace::with(&[("x.lua", LABELLING)]);
    workspace.run(&["edit", "claims.verdict"]).exits(0);
    let fatal = ["run", "-e", "require('claims.verdict'); error('no')"];
    assert!(!workspace.run(&fatal).exits(1).stderr.contains("edited"));
    workspace.replace(VERDICT, "verdict.support_threshold =", "verdict.suport_threshold =");
    for arguments in [&["run", "x.lua", "--quiet"][..], &fatal] {
        let outcome = workspace.run(arguments);
        outcome.exits(1).says("no field 'support_threshold'").says("is 'suport_threshold' a typo");
        assert_eq!(outcome.stderr.matches("warrant edit --diff claims.verdict").count(), 1, "{}", outcome.stderr);
    }
    assert_eq!(workspace.lua("require('claims.verdict')").exits(0).stderr, "");
    workspace.write(VERDICT, "local forgot_to_return = {}");
    workspace.run(&["run", "x.lua"]).exits(1).says("it does not return a table");
    workspace.write(VERDICT, "local broken =");
    workspace.run(&["run", "x.lua"]).exits(1).says("warrant edit --diff claims.verdict");
}

#[test]
fn a_copied_script_whose_import_has_moved_is_sent_to_the_diff() {
    let workspace = Workspace::with(&[("scripts/claims/check.lua", "require('claims.old.verdict')")]);
    let error = workspace.run(&["claims", "check", "--json"]).exits(1).json()["error"].to_string();
    assert!(
        error.contains("did you mean 'claims.verdict'?") && error.contains("warrant edit --diff claims.check"),
        "{error}"
    );
}

#[test]
fn a_run_names_the_files_that_replace_nothing() {
    let workspace = Workspace::with(&[
        OWN_COMMAND,
        ("lib/claims/verdit.lua", "return require('claims.old.quotes')"),
        ("lib/claims/old/quotes.lua", "return {}"),
        ("lib/claims/renamed.lua", &read_in_checkout("lib/claims/retrieval.lua")),
        ("lib/claims/rules/calibratd/mine.lua", "return {}"),
        ("lib/claims/evidence.lau", "return {}"),
        ("lib/claims/datasets/inptus.lua", "return {}"),
        ("lib/ideas/taxonmy.lua", "return {}"),
    ]);
    let outcome = workspace.run(&["claims", "mine", "--quiet"]);
    for (path, meant) in [
        ("verdit.lua", "verdict"),
        ("old/quotes.lua", "quotes"),
        ("renamed.lua", "retrieval"),
        ("evidence.lau", "evidence"),
        ("datasets/inptus.lua", "datasets/inputs"),
    ] {
        let warning =
            format!("{path} was not loaded, and replaces no shipped module; did you mean lib/claims/{meant}.lua?");
        outcome.exits(0).says(&warning);
    }
    assert_eq!(outcome.says("calibratd/mine.lua").stderr.lines().count(), 6, "{}", outcome.stderr);
    let twice = "for _ = 1, 2 do require('warrant.run').command({ 'claims', 'mine' }) end";
    assert_eq!(workspace.lua(twice).exits(0).stderr.matches("verdit").count(), 1);
}

#[test]
fn own_additions_backups_and_replays_raise_no_alarm() {
    let quiet = [
        "rules/mine.lua",
        "rules/classic/mine.lua",
        "critics/mine.lua",
        "faults/mine.lua",
        "helper.lua",
        "helper_of_helper.lua",
        "verdict.lua~",
        "verdict.lua.bak",
        ".#verdict.lua",
        "#verdict.lua#",
        "notes.md",
    ];
    let workspace = Workspace::with(&[
        ("scripts/claims/mine.lua", LABELLING),
        ("scripts/claims/other.lua", "require('claims.helper')"),
    ]);
    quiet.iter().for_each(|path| workspace.write(&format!("lib/claims/{path}"), "require('claims.helper_of_helper')"));
    assert_eq!(workspace.run(&["claims", "mine", "--quiet"]).exits(0).stderr, "");
    workspace.write("lib/claims/verdit.lua", "return {}");
    assert_eq!(workspace.run(&["runs", "replay", "--quiet"]).exits(0).stderr, "");
}

#[test]
fn a_users_own_intake_is_the_one_that_is_required() {
    for path in ["intake.lua", "jobs/intake.lua", "lib/intake.lua"] {
        let workspace = Workspace::with(&[("jobs/a.lua", "return (require('intake'))"), (path, "return 'mine'")]);
        let outcome = workspace.run(&["run", "jobs/a.lua"]);
        assert_eq!((&*outcome.exits(0).stdout, &*outcome.stderr), ("mine\n", ""));
    }
}
