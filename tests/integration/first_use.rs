//! What a newcomer meets first: a bare `warrant`, the menu, completions and `info`.

use std::process::Command;

use serde_json::json;

use crate::workspace::{Finish, Workspace};

#[test]
fn the_menu_prints_each_command_and_outlives_one_that_fails() {
    let workspace = Workspace::new();
    workspace.run(&[]).exits(0).prints("warrant menu");
    let outcome = workspace.run_with_input(&["menu"], "0\n1\nmy claims; ls.csv\n\n\n5\nq\n");
    outcome.exits(0).says("choose from 1 to").says("cannot read my claims; ls.csv").prints("$ warrant init");
    outcome.prints("$ warrant claims check --claims 'my claims; ls.csv' --corpus data/claims/corpus.jsonl\n");
    assert!(workspace.path("experiment.lua").exists());
    workspace.run_with_input(&["menu"], "2\n").exits(0);
}

#[test]
fn completions_know_the_scripts_flags_and_run_none_of_the_users_lua() {
    let broken = "error('it was run')";
    let workspace = Workspace::with(&[("scripts/mine/x.lua", broken), ("lib/claims/verdict.lua", broken)]);
    let script = workspace.run(&["completions", "bash"]);
    let ask =
        "COMP_WORDS=(warrant claims check --supp); COMP_CWORD=3; _warrant warrant --supp check; echo ${COMPREPLY[*]}";
    workspace.write("ask.sh", format!("{}\n{ask}", script.exits(0).prints("mine").stdout));
    let offered = Command::new("bash").arg(workspace.path("ask.sh")).outcome();
    assert_eq!(offered.stdout, "--support-threshold\n");
    for shell in ["zsh", "fish"] {
        workspace.run(&["completions", shell]).exits(0).prints("least-entanglement");
    }
}

#[test]
fn info_names_the_keys_that_are_set_and_shows_none() {
    let outcome = Workspace::new().run_with(&[("OPENAI_API_KEY", "sk-secret"), ("HF_TOKEN", "")], &["info", "--json"]);
    assert_eq!(outcome.exits(0).json()["keys_set"], json!(["OPENAI_API_KEY"]));
    assert!(!outcome.stdout.contains("sk-secret"));
}
