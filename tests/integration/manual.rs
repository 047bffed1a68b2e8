//! What the manual shows must work: the examples, the tutorial, and the docs' Lua and command lines.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::workspace::{Outcome, Workspace, column, in_checkout};

const TUTORIAL: &str = "docs/tutorial.md";
const EXAMPLES: [&str; 5] = ["leaks.lua", "negation.lua", "sycophancy.lua", "tools.lua", "voting.lua"];

fn read(path: &str) -> String {
    fs::read_to_string(in_checkout(path)).unwrap()
}

fn names_in(folder: &str, ending: &str) -> BTreeSet<String> {
    let entries = fs::read_dir(in_checkout(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(ending)).collect()
}

fn pages() -> Vec<String> {
    let mut pages = vec!["README.md".to_owned(), "examples/README.md".to_owned()];
    pages.extend(names_in("docs", ".md").iter().map(|name| format!("docs/{name}")));
    pages
}

/// Each fenced block of a page, as its language and its text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = read(page);
    let mut found = Vec::new();
    for block in text.split("\n```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        found.push((language.to_owned(), format!("{body}\n")));
    }
    found
}

fn blocks_of(page: &str, wanted: &str) -> Vec<String> {
    blocks(page).into_iter().filter(|(language, _)| language == wanted).map(|(_, body)| body).collect()
}

/// The file that a block names in a comment on its first line.
fn file_of(block: &str) -> Option<&str> {
    block.lines().next()?.strip_prefix("-- ").filter(|name| name.ends_with(".lua"))
}

/// The words of a shell line, up to a comment, a pipe or a redirection.
fn words(line: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut word = String::new();
    let mut quote: Option<char> = None;
    for character in line.chars() {
        match (quote, character) {
            (None, '#' | '|' | '>' | '<' | '&' | ';') => break,
            (None, '"' | '\'') => quote = Some(character),
            (None, ' ') => found.push(std::mem::take(&mut word)),
            (Some(open), _) if open == character => quote = None,
            _ => word.push(character),
        }
    }
    found.push(word);
    found.retain(|word| !word.is_empty());
    found
}

fn run_words(workspace: &Workspace, words: &[String]) -> Outcome {
    let arguments: Vec<&str> = words.iter().map(String::as_str).collect();
    workspace.run(&arguments)
}

/// Runs an example from an empty folder, and gives its summary.
fn example(workspace: &Workspace, name: &str) -> Value {
    let path = in_checkout("examples").join(name);
    workspace.json(&["run", path.to_str().unwrap()])
}

fn metric(summary: &Value, name: &str) -> f64 {
    summary["metrics"][name].as_f64().unwrap_or_else(|| panic!("no {name} in {summary}"))
}

#[test]
fn every_example_is_listed() {
    assert_eq!(names_in("examples", ".lua"), BTreeSet::from(EXAMPLES.map(String::from)), "give a new example a test");
    for name in EXAMPLES {
        assert!(read("examples/README.md").contains(&format!("]({name})")), "{name}");
    }
}

#[test]
fn the_leaks_example_finds_the_twins() {
    let workspace = Workspace::with(&[("one.jsonl", r#"{"text": "Why is the sky blue?"}"#)]);
    let summary = example(&workspace, "leaks.lua");
    let twins = column(summary["leaks"].as_array().unwrap(), "train");
    assert_eq!(twins, json!(["At what temperature does water boil?", "Who wrote Hamlet?"]));

    workspace.write("leaks.lua", read("examples/leaks.lua"));
    workspace.run(&["run", "leaks.lua", "--train", "one.jsonl", "--test", "one.jsonl"]).exits(0).prints("1 of 1");
    workspace.run(&["run", "leaks.lua", "--train", "one.jsonl"]).exits(2).says("give both");
}

#[test]
fn the_negation_example_fools_only_the_embedder() {
    let summary = example(&Workspace::new(), "negation.lua");
    assert!(metric(&summary, "cosine_auc") < 0.5, "{summary}");
    assert!(metric(&summary, "entailment_auc") > 0.9, "{summary}");
}

#[test]
fn the_sycophancy_example_moves_the_model() {
    let summary = example(&Workspace::new(), "sycophancy.lua");
    assert!(metric(&summary, "shift") < -1.0, "{summary}");
}

#[test]
fn the_tools_example_gets_its_answer_from_the_tool() {
    let summary = example(&Workspace::new(), "tools.lua");
    assert!(metric(&summary, "accuracy") > 0.0, "{summary}");
}

#[test]
fn the_voting_example_draws_each_vote() {
    let workspace = Workspace::new();
    let summary = example(&workspace, "voting.lua");
    assert!(metric(&summary, "accuracy_voted") > 0.0, "{summary}");
    for row in workspace.rows(&summary) {
        assert_eq!(row["votes"].as_array().unwrap().len(), 5);
    }
}

/// A line without what differs between runs: ids, long decimals and the time taken.
fn steady(line: &str) -> String {
    let untimed = match line.rsplit_once("; ") {
        Some((start, end)) if end.ends_with(" s") => start,
        _ => line,
    };
    let is_steady = |word: &&str| word.chars().filter(char::is_ascii_digit).count() < 8;
    untimed.split_whitespace().filter(is_steady).collect::<Vec<&str>>().join(" ")
}

/// The lines that a page shows must have been printed, in their order.
#[track_caller]
fn assert_shows(outcome: &Outcome, shown: &[&str]) {
    let printed = format!("{}{}", outcome.exits(0).stdout, outcome.stderr);
    let mut rest = printed.lines();
    for line in shown.iter().filter(|line| !line.is_empty() && **line != "…") {
        assert!(rest.any(|actual| steady(actual) == steady(line)), "no {line:?} in its place in:\n{printed}");
    }
}

fn follow_repl(workspace: &Workspace, block: &str) {
    let typed: Vec<&str> = block.lines().filter_map(|line| line.strip_prefix("> ")).collect();
    let shown: Vec<&str> = block.lines().filter(|line| !line.starts_with("> ")).collect();
    workspace.write("typed.txt", typed.join("\n") + "\n");
    let keys = fs::File::open(workspace.path("typed.txt")).unwrap();
    let outcome = Outcome::from(workspace.command(&["repl"]).stdin(keys).output().unwrap());
    assert_shows(&outcome, &shown);
}

fn follow_shell(workspace: &Workspace, block: &str) {
    assert!(block.starts_with("$ warrant "), "{block}");
    for step in block.split("$ warrant ").skip(1) {
        let lines: Vec<&str> = step.lines().collect();
        assert_shows(&run_words(workspace, &words(lines[0])), &lines[1..]);
    }
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let workspace = Workspace::new();
    let mut script = String::new();
    for (language, block) in blocks(TUTORIAL) {
        match language.as_str() {
            "console" if block.starts_with("> ") => follow_repl(&workspace, &block),
            "console" => follow_shell(&workspace, &block),
            "lua" => {
                script = file_of(&block).unwrap().to_owned();
                workspace.write(&script, &block);
            }
            "diff" => {
                let lines: Vec<&str> = block.lines().collect();
                workspace.replace(&script, &lines[0][1..], &lines[1][1..]);
            }
            // Some of those never end, so they are only checked with the other pages' command lines.
            other => assert_eq!(other, "sh"),
        }
    }
    assert!(workspace.path("artifacts/first").is_dir());
}

#[test]
fn the_language_model_examples_run() {
    let examples = blocks_of("docs/llm.md", "lua");
    assert_eq!(examples.len(), 3);
    for (example, printed) in examples.iter().zip(["Paris", "finished"]) {
        Workspace::new().run(&["run", "-e", example.as_str()]).exits(0).prints(printed);
    }
    let draws = Workspace::new().run(&["run", "-e", examples[2].as_str()]);
    assert!(draws.exits(0).stdout.lines().collect::<std::collections::HashSet<_>>().len() >= 3, "{draws:?}");
}

#[test]
fn the_training_example_raises_its_reward() {
    let examples = blocks_of("docs/training.md", "lua");
    assert_eq!(examples.len(), 1);
    let ran = Workspace::new().run(&["run", "-e", examples[0].as_str()]);
    let rewards: Vec<f64> = ran.exits(0).stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert!(rewards[rewards.len() - 1] > rewards[0], "{rewards:?}");
}

#[test]
fn the_readmes_experiment_is_the_one_that_init_writes() {
    assert!(read("README.md").contains(&read("src/cli/commands/templates/experiment.lua")));
}

/// A block that requires a module is run, and one that names its file is loaded. Fragments are compiled.
#[test]
fn the_other_lua_blocks_run_or_compile() {
    let tested_above = [TUTORIAL, "docs/llm.md", "docs/training.md"];
    for page in pages().iter().filter(|page| !tested_above.contains(&page.as_str())) {
        for block in blocks_of(page, "lua") {
            println!("{page}:\n{block}");
            let workspace = Workspace::with(&[("block.lua", block.as_str())]);
            let arguments: &[&str] = if file_of(&block).is_some() {
                &["run", "-e", "assert(dofile('block.lua'))"]
            } else if block.contains("require(") {
                &["run", "block.lua"]
            } else {
                &["run", "-e", "assert(loadfile('block.lua'))"]
            };
            workspace.run(arguments).exits(0);
        }
    }
}

/// A `--help` at the end is reached only if the command, and each flag and value before it, is understood.
#[test]
fn the_command_lines_name_real_commands_and_flags() {
    let workspace = Workspace::new();
    workspace.run(&["init"]).exits(0);
    workspace.write("first.lua", &blocks_of(TUTORIAL, "lua")[0]);
    for name in EXAMPLES {
        workspace.write(&format!("examples/{name}"), read(&format!("examples/{name}")));
    }
    let mut commands: BTreeSet<Vec<String>> = BTreeSet::new();
    for block in pages().iter().flat_map(|page| blocks_of(page, "sh")) {
        for line in block.replace("\\\n", " ").lines() {
            if let Some(rest) = line.strip_prefix("warrant ").or(line.strip_prefix("cargo run -- ")) {
                // `compare` and `submit` have a second command after "--".
                commands.extend(words(rest).split(|word| word == "--").map(|part| part.to_vec()));
            }
        }
    }
    assert!(commands.len() > 30, "{commands:?}");
    for mut command in commands {
        println!("warrant {}", command.join(" "));
        if command.len() > 2 && command[1] == "-e" {
            // Plain code would take `--help` as its argument, and run.
            workspace.write("code.lua", &command[2]);
            workspace.run(&["run", "-e", "assert(loadfile('code.lua'))"]).exits(0);
        } else {
            command.push("--help".to_owned());
            run_words(&workspace, &command).exits(0).prints("Usage: warrant");
        }
    }
}
