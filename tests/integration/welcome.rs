//! What a newcomer meets first: a bare `warrant`, the menu, completions and `info`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::workspace::{Outcome, Workspace};

fn menu(workspace: &Workspace, typed: &str) -> Outcome {
    let mut command = workspace.command(&["menu"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(typed.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn the_menu_prints_each_command_and_outlives_one_that_fails() {
    let workspace = Workspace::new();
    workspace.run(&[]).exits(0).prints("warrant menu");
    let outcome = menu(&workspace, "0\n1\nmy claims; ls.csv\n\n\n5\nq\n");
    outcome.exits(0).says("choose from 1 to").says("cannot read my claims; ls.csv").prints("$ warrant init");
    outcome.prints("$ warrant claims check --claims 'my claims; ls.csv' --corpus data/claims/corpus.jsonl\n");
    assert!(workspace.path("experiment.lua").exists());
    menu(&workspace, "2\n").exits(0);
}

#[test]
fn completions_know_the_scripts_flags_and_run_none_of_the_users_lua() {
    let broken = "error('it was run')";
    let workspace = Workspace::with(&[("scripts/mine/x.lua", broken), ("lib/claims/verdict.lua", broken)]);
    let script = workspace.run(&["completions", "bash"]);
    let ask =
        "COMP_WORDS=(warrant claims check --supp); COMP_CWORD=3; _warrant warrant --supp check; echo ${COMPREPLY[*]}";
    workspace.write("ask.sh", format!("{}\n{ask}", script.exits(0).prints("mine").stdout));
    let offered = Outcome::from(Command::new("bash").arg(workspace.path("ask.sh")).output().unwrap());
    assert_eq!(offered.stdout, "--support-threshold\n");
    for shell in ["zsh", "fish"] {
        workspace.run(&["completions", shell]).exits(0).prints("least-entanglement");
    }
}

#[test]
fn info_names_the_keys_that_are_set_and_shows_none() {
    let workspace = Workspace::new();
    let mut command = workspace.command(&["info", "--json"]);
    let outcome = Outcome::from(command.env("OPENAI_API_KEY", "sk-secret").env("HF_TOKEN", "").output().unwrap());
    assert_eq!(outcome.exits(0).json()["keys_set"], json!(["OPENAI_API_KEY"]));
    assert!(!outcome.stdout.contains("sk-secret"));
}
