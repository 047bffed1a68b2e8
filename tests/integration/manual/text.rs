//! What can be checked of the pages with no model: command lines and links.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;

use super::pages::{self, files_in, read, words};
use crate::workspace::{Workspace, in_checkout};

/// A `--help` at the end is reached only if the command, and each flag and value before it, is understood.
#[test]
fn the_command_lines_name_real_commands_and_flags() {
    let workspace = Workspace::new();
    workspace.run(&["init"]).exits(0);
    files_in("examples", ".lua").iter().for_each(|example| workspace.write(example, read(example)));
    let mut commands: BTreeSet<Vec<String>> = BTreeSet::new();
    for block in pages::all().iter().flat_map(|page| pages::blocks(page)) {
        if let Some(script) = block.file.filter(|file| file != "warrant.lua" && !file.starts_with("lib/")) {
            workspace.write(&script, &block.text);
        }
        for line in block.text.replace("\\\n", " ").lines().filter(|_| block.language == "sh") {
            if let Some(rest) = line.strip_prefix("warrant ").or(line.strip_prefix("cargo run -- ")) {
                // `compare` and `submit` have a second command after "--".
                commands.extend(words(rest).split(|word| word == "--").map(|part| part.to_vec()));
            }
        }
    }
    assert!(commands.len() > 30, "{commands:?}");
    for command in commands {
        println!("warrant {}", command.join(" "));
        let command: Vec<&str> = command.iter().map(String::as_str).collect();
        assert!(!command.contains(&"-e"), "show code in a lua or console block, where it is run");
        workspace.run(&[&command[..], &["--help"]].concat()).exits(0).prints("Usage: warrant");
    }
}

/// As GitHub makes them from a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let anchor = |heading: &str| {
        let kept = heading.trim().chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    read(page).lines().filter(|line| line.starts_with('#')).map(|line| anchor(line.trim_start_matches('#'))).collect()
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let (link, mut broken) = (Regex::new(r"\]\(([^)#:]*)(?:#([^)]+))?\)").unwrap(), Vec::new());
    for page in pages::all() {
        for found in link.captures_iter(&read(&page)) {
            let target =
                if found[1].is_empty() { page.clone().into() } else { Path::new(&page).with_file_name(&found[1]) };
            let has = |anchor: regex::Match| anchors(target.to_str().unwrap()).contains(anchor.as_str());
            if !in_checkout(target.to_str().unwrap()).exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{page}: {}", &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
    let readme = read("README.md");
    let unlisted: Vec<_> = files_in("docs", ".md").into_iter().filter(|page| !readme.contains(page)).collect();
    assert!(unlisted.is_empty(), "{unlisted:?}");
}
