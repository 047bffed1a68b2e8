//! Keys go only where they belong, and nothing that warrant writes or shows holds one.

mod exports;
mod guesses;
mod hiding;
mod sending;

use std::io::Read;

use crate::workspace::{Outcome, Workspace};

const KEY: &str = "made-up-4f9a1c77e2b05d3a";

fn run(workspace: &Workspace, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let mut command = workspace.command(arguments);
    let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    names.filter(|name| name.to_lowercase().ends_with("_proxy")).for_each(|name| _ = command.env_remove(name));
    command.envs(variables.iter().copied()).output().unwrap().into()
}

/// Neither of its outputs holds the key.
#[track_caller]
fn run_discreetly(workspace: &Workspace, variables: &[(&str, &str)], arguments: &[&str]) -> Outcome {
    let outcome = run(workspace, variables, arguments);
    assert!(!outcome.stdout.contains(KEY) && !outcome.stderr.contains(KEY), "{outcome:?}");
    outcome
}

/// The files of the workspace that hold the text, and the members of its zips.
fn holders(workspace: &Workspace, text: &str) -> Vec<String> {
    let (root, mut found) = (workspace.path(""), Vec::new());
    let entries = walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_file()) {
        let name = entry.path().strip_prefix(&root).unwrap().display().to_string();
        let mut content = std::fs::read(entry.path()).unwrap();
        if let Ok(mut zip) = zip::ZipArchive::new(std::fs::File::open(entry.path()).unwrap()) {
            (0..zip.len()).for_each(|index| _ = zip.by_index(index).unwrap().read_to_end(&mut content).unwrap());
        }
        found.extend(String::from_utf8_lossy(&content).contains(text).then_some(name));
    }
    found
}
