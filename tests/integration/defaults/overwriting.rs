//! A command replaces only a file that it wrote, that nobody has changed since, and only with a whole result.

use crate::workspace::{Outcome, Workspace};

const SCRIPT: &str = "local fs = require('warrant.fs')
    return { flags = { word = 'first', fails = 0, reads = {}, edits = {} }, items = { 1, 2 },
      row = function(n, flags)
        fs.append('work', '.')
        if flags.reads then fs.read(flags.reads) end
        if flags.edits then os.execute('echo mine >> ' .. flags.edits) end
        assert(n > flags.fails, 'it broke')
        return { word = flags.word }
      end }";

fn workspace() -> Workspace {
    Workspace::with(&[("s.lua", SCRIPT), ("other/s.lua", SCRIPT)])
}

fn run(workspace: &Workspace, output: &str, options: &[&str]) -> Outcome {
    workspace.run(&[&["run", "s.lua", "--output", output], options].concat())
}

#[test]
fn its_own_unchanged_file_is_replaced_and_any_other_stops_it_before_the_work() {
    for output in ["out.jsonl", "out.csv"] {
        let workspace = workspace();
        run(&workspace, output, &[]).exits(0);
        run(&workspace, &format!("./{output}"), &["--word", "second"]).exits(0);
        assert!(workspace.read(output).contains("second"));
        workspace.run(&["run", "other/s.lua", "--output", output]).fails_plainly(2, "which s.lua wrote");

        workspace.replace(output, "second", "edited");
        workspace.write("theirs.jsonl", "{}\n");
        let work = workspace.read("work");
        run(&workspace, output, &[]).fails_plainly(2, "has changed since").says("--overwrite");
        run(&workspace, "theirs.jsonl", &[]).fails_plainly(2, "did not write");
        assert!(workspace.read(output).contains("edited") && workspace.read("work") == work);
        run(&workspace, output, &["--overwrite"]).exits(0);
        run(&workspace, output, &["--word", "third"]).exits(0);
    }
}

#[test]
fn a_file_that_row_reads_is_kept_even_with_overwrite() {
    let workspace = workspace();
    workspace.write("labels.csv", "id,label\n1,yes\n");
    run(&workspace, "labels.csv", &["--reads", "labels.csv", "--overwrite"]).fails_plainly(2, "which this run reads");
    assert_eq!(workspace.read("labels.csv"), "id,label\n1,yes\n");
}

#[test]
fn an_edit_during_the_run_is_kept() {
    let workspace = workspace();
    run(&workspace, "out.jsonl", &[]).exits(0);
    run(&workspace, "out.jsonl", &["--edits", "out.jsonl"]).fails_plainly(2, "has changed since");
    assert!(workspace.read("out.jsonl").ends_with("mine\n"));
}

#[test]
fn a_result_with_failed_items_does_not_replace_a_more_whole_one() {
    let workspace = workspace();
    run(&workspace, "out.jsonl", &["--fails", "2"]).exits(1);
    run(&workspace, "out.jsonl", &["--fails", "1"]).exits(1);
    assert_eq!(workspace.read("out.jsonl").matches("it broke").count(), 1);
    run(&workspace, "out.jsonl", &[]).exits(0);
    let whole = workspace.read("out.jsonl");
    let broken = run(&workspace, "out.jsonl", &["--fails", "2", "--json"]).exits(1).says("keeps the earlier").json();
    assert_eq!(workspace.read("out.jsonl"), whole);
    assert!(broken["output"].as_str().unwrap().ends_with("rows.jsonl"));
}

#[test]
fn nor_does_one_with_no_rows_or_whose_finish_fails() {
    let workspace = workspace();
    run(&workspace, "out.jsonl", &[]).exits(0);
    let whole = workspace.read("out.jsonl");
    run(&workspace, "out.jsonl", &["--limit", "0"]).exits(0).says("keeps the earlier");
    workspace.replace("s.lua", "items =", "finish = function() error('it broke') end, items =");
    run(&workspace, "out.jsonl", &["--word", "second"]).exits(1).says("keeps the earlier");
    assert_eq!(workspace.read("out.jsonl"), whole);
}

#[test]
fn a_file_that_the_script_itself_wrote_is_no_place_for_the_rows() {
    let workspace = workspace();
    run(&workspace, "work", &[]).fails_plainly(2, "which this run has written");
    assert_eq!(workspace.read("work"), "..");
}

#[test]
fn the_stored_runs_tell_whose_file_it_is_where_there_is_no_record() {
    for output in ["out.jsonl", "out.csv"] {
        let workspace = workspace();
        for (edit, code) in [("", 0), ("\n", 2)] {
            run(&workspace, output, &[]).exits(0);
            std::fs::remove_dir_all(workspace.path(".warrant")).unwrap();
            workspace.write(output, workspace.read(output) + edit);
            run(&workspace, output, &[]).exits(code);
        }
    }
}

#[test]
fn a_scripts_own_writes_are_free_and_those_that_it_declares_keep_the_rule() {
    for write in ["fs.write('report', 'new')", "local file <close> = io.open('report', 'w') file:write('new')"] {
        let script = format!(
            "local fs, run = require('warrant.fs'), require('warrant.run')
            return {{ main = function() fs.write('free', 'new') run.check_output('--report', 'report') {write} end }}"
        );
        let outer = "return { main = function() return require('warrant.run').command({ 'run', 's.lua' }).ok end }";
        let workspace =
            Workspace::with(&[("s.lua", &script), ("outer.lua", outer), ("free", "old"), ("report", "old")]);
        workspace.run(&["run", "s.lua"]).fails_plainly(2, "--report would overwrite report");
        assert_eq!([workspace.read("free"), workspace.read("report")], ["new", "old"]);
        workspace.run(&["run", "outer.lua", "--overwrite"]).exits(0).prints("true");
        workspace.run(&["run", "s.lua"]).exits(0);
    }
}

#[test]
fn a_script_may_have_a_flag_of_that_name() {
    let script =
        "return { flags = { overwrite = false }, main = function(flags) return { is_on = flags.overwrite } end }";
    assert_eq!(Workspace::new().json(&["run", "-e", script, "--overwrite"])["is_on"], true);
}

#[test]
fn merge_export_and_submit_keep_the_rule() {
    let workspace = workspace();
    let [a, b] = &workspace.shards(&["run", "s.lua"]);
    let commands: [&[&str]; 3] = [
        &["submit", "--shards", "2", "--dry-run", "--", "run", "s.lua"],
        &["runs", "merge", a, b],
        &["runs", "export", a],
    ];
    for command in commands {
        workspace.write("mine", "mine");
        workspace.run(&[command, &["--output", "mine"]].concat()).fails_plainly(2, "would overwrite mine");
        workspace.run(&[command, &["--output", "mine", "--overwrite"]].concat()).exits(0);
    }
}
