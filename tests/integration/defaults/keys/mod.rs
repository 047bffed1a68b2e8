//! Keys go only where they belong, and nothing that warrant writes or shows holds one.

mod exports;
mod guesses;
mod hiding;
mod sending;

use crate::workspace::{Finish, Outcome, Workspace, remove_variables};

const KEY: &str = "made-up-4f9a1c77e2b05d3a";

fn run(workspace: &Workspace, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let mut command = workspace.command(arguments);
    remove_variables(&mut command, |name| name.ends_with("_PROXY"));
    command.envs(variables.iter().copied()).outcome()
}

/// Neither of its outputs holds the key.
#[track_caller]
fn run_discreetly(workspace: &Workspace, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let outcome = run(workspace, variables, arguments);
    assert!(!outcome.stdout.contains(KEY) && !outcome.stderr.contains(KEY), "{outcome:?}");
    outcome
}
