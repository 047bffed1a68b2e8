//! The commands that are files: `scripts/GROUP/NAME.lua`, shipped or the user's.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use clap::Command;
use regex::Regex;

use crate::workspace::Files;

pub fn path_of(group: &str, name: &str) -> String {
    format!("scripts/{group}/{name}.lua")
}

/// The names in each group.
pub fn groups() -> BTreeMap<String, Vec<String>> {
    let mut groups = BTreeMap::<String, Vec<String>>::new();
    for path in Files::default().lua_paths("scripts") {
        if let [_, group, name] = path.trim_end_matches(".lua").split('/').collect::<Vec<_>>()[..] {
            groups.entry(group.into()).or_default().push(name.into());
        }
    }
    groups
}

/// Read from the text, because running a script to list it could start its work.
fn about(path: &str) -> String {
    static ABOUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\babout\s*=\s*(?:"([^"\n]*)"|'([^'\n]*)')"#).expect("a valid pattern"));
    let text = Files::default().read_text(path).unwrap_or_default();
    ABOUT.captures(&text).map(|found| found.extract::<1>().1[0].to_owned()).unwrap_or_default()
}

/// Adds the scripts to the built-in commands, for help and for suggestions.
pub fn with_scripts(mut root: Command) -> Command {
    for (group, names) in groups() {
        if !is_built_in(&root, &group) {
            let scripts = names.iter().map(|name| Command::new(name).about(about(&path_of(&group, name))));
            let command = Command::new(&group).about(describe_group(&group, &names)).subcommands(scripts);
            root = root.subcommand(command.subcommand_required(true).arg_required_else_help(true));
        }
    }
    root
}

fn describe_group(group: &str, names: &[String]) -> String {
    let purpose = match group {
        "claims" => "Check claims and model-written arguments against documents",
        "ideas" => "Compare models' research ideas with those of published papers",
        "audit" => "Answer questions, and keep a tamper-evident record of each answer",
        _ => "Scripts",
    };
    format!("{purpose}: {}", names.join(", "))
}

pub fn is_built_in(root: &Command, word: &str) -> bool {
    word == "help" || root.find_subcommand(word).is_some()
}
