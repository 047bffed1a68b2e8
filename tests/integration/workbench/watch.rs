//! `--watch`

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};

use serde_json::{Value, json};

use super::{items, run_count, set_threshold, study};
use crate::workspace::{NLI, PATIENCE, Running, Workspace, id_of, send, wait_until};

struct Watcher {
    running: Running,
    summaries: Receiver<Value>,
}

impl Watcher {
    fn start(workspace: &Workspace, arguments: &[&str]) -> Self {
        let mut command = workspace.command(&[arguments, &["--watch", "--json"]].concat());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (sender, summaries)) = (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { running: Running(child), summaries }
    }

    fn next(&self) -> Value {
        self.summaries.recv_timeout(PATIENCE).unwrap()
    }

    /// An editor's save in two steps may set off two runs.
    fn until(&self, holds: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.next()).find(holds).unwrap()
    }
}

#[test]
fn it_says_what_each_edit_moved_and_outlives_a_syntax_error() {
    let workspace = study();
    let mut watcher = Watcher::start(&workspace, &["run", "study.lua"]);
    assert_eq!(watcher.next()["metrics"]["accuracy"], 0.8);

    set_threshold(&workspace, 0.595);
    let good = watcher.until(|summary| summary["diff"].is_object());
    assert_eq!((&good["diff"]["rows"]["flipped"], &good["diff"]["verdict"]), (&json!(10), &json!("better")));

    workspace.write("lib/rule.lua", "return { threshold = ");
    watcher.until(|summary| summary["error"].as_str().is_some_and(|error| error.contains("lib/rule.lua:1")));
    workspace.write("lib/rule.lua", "return { treshold = 0.575 }");
    watcher.until(|summary| summary["failed"] == 100);
    set_threshold(&workspace, 0.575);
    let mended = watcher.until(|summary| summary["diff"].is_object());
    assert_eq!((id_of(&mended["diff"]["a"]), &mended["diff"]["rows"]["flipped"]), (id_of(&good), &json!(2)));

    workspace.write("draft", items(1..=101));
    std::fs::rename(workspace.path("draft"), workspace.path("items.jsonl")).unwrap();
    watcher.until(|summary| summary["diff"]["rows"]["only_b"] == 1);

    workspace.write("warrant.lua", "return { flags = { inverted = true } }");
    watcher.until(|summary| summary["diff"]["verdict"] == "worse");

    send("INT", &watcher.running.0);
    assert_eq!(watcher.running.0.wait().unwrap().code(), Some(130));
}

#[test]
fn slow_models_stay_loaded() {
    let script = |premise: &str| {
        format!(
            "return {{ items = {{ 1 }}, row = function() return require('warrant.models').nli('{NLI}'):score('{premise}', 'It is wet.') end }}"
        )
    };
    let workspace = Workspace::with(&[("wet.lua", &script("It rains."))]);
    let watcher = Watcher::start(&workspace, &["run", "wet.lua"]);
    assert_eq!(watcher.next()["calls"]["computed"], 1);
    workspace.write("wet.lua", script("It rains.") + " -- the same call");
    let cached = watcher.until(|summary| summary["run_id"].is_string());
    // A process that only reads the cache would not have them.
    assert_eq!(cached["calls"]["cached"], json!(1));
    assert_eq!(workspace.manifest(&cached)["provenance"]["models"][0]["weights_loaded"], json!(true));
}

#[test]
fn a_missing_file_and_a_new_copy_of_a_shipped_one_are_watched_too() {
    let script = "return { threshold = require('claims.verdict').support_threshold, text = require('warrant.fs').read('note.txt') }";
    let workspace = Workspace::with(&[("show.lua", script)]);
    let watcher = Watcher::start(&workspace, &["run", "show.lua"]);
    assert!(watcher.next()["error"].as_str().unwrap().contains("note.txt"));
    workspace.write("note.txt", "here");
    watcher.until(|summary| summary["text"] == "here");
    workspace.write("lib/claims/verdict.lua", "return { support_threshold = 0.33 }");
    watcher.until(|summary| summary["threshold"] == 0.33);
}

#[test]
fn an_edit_during_a_run_counts_and_the_commands_own_writing_does_not() {
    let script = "local fs, value = require('warrant.fs'), require('value')
        fs.append('log', fs.read('log'):sub(1, 1))
        local own = assert(io.open('tally', 'r+')) own:write(tostring(math.random(9))) own:close()
        while value == 2 and not fs.exists('go') do require('warrant.task').sleep(0.01) end
        require('warrant.run').record({ value = value })";
    let workspace = Workspace::with(&[("s.lua", script), ("value.lua", "return 2"), ("log", "."), ("tally", "0")]);
    let watcher = Watcher::start(&workspace, &["run", "s.lua"]);
    wait_until("it has started", || workspace.read("log") == "..");
    workspace.write("value.lua", "return 33");
    workspace.write("go", "");
    assert_eq!([watcher.next()["value"].take(), watcher.next()["value"].take()], [2, 33]);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(run_count(&workspace), 2);
}

#[test]
fn what_cannot_be_watched_says_so() {
    let workspace = study();
    workspace.run(&["runs", "replay", "--watch"]).fails_plainly(2, "cannot be watched");
    workspace.run(&["repl", "--watch"]).fails_plainly(2, "cannot be watched");
    workspace.run(&["run", "study.lua", "--watch", "--help"]).exits(0).prints("--shift");
}
