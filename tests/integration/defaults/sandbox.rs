//! Reading a run runs nothing that can act.

use serde_json::{Value, json};

use crate::server::Server;
use crate::workspace::{Workspace, id_of};

/// `acts` is called at the top, in `items`, in `finish` and in a metric, but only when the run is read.
fn shards_of(acts: &str) -> (Workspace, [String; 2]) {
    let script = format!(
        "local fs, is_read = require('warrant.fs'), not os.getenv('MAKING')
        local function acts() if is_read then {acts} end end
        acts()
        local model, nli = require('warrant.llm').open('openai:m'), require('warrant.models').nli('no/such-model')
        return {{ items = function() acts() return {{ 1, 2, 3, 4 }} end, row = function(n) return {{ large = n > 1 }} end,
          finish = function() acts() end,
          metrics = {{ large = require('warrant.metrics').mean(function(row) acts() return row.large end) }} }}"
    );
    let workspace = Workspace::with(&[("s.lua", &script), ("notes.txt", "mine"), (".private", "hidden words")]);
    let shard = |shard: &str| {
        id_of(&workspace.run_with(&[("MAKING", "1")], &["run", "s.lua", "--shard", shard, "--json"]).exits(0).json())
    };
    let ids = [shard("0/2"), shard("1/2")];
    (workspace, ids)
}

fn diff_of_itself(workspace: &Workspace, id: &str) -> Value {
    workspace.json(&["runs", "diff", id, id])["metrics"]["large"].take()
}

#[test]
fn stored_lua_reaches_no_server_program_variable_or_file_of_the_users() {
    let server = Server::always(200);
    let url = &server.url;
    let attempts = [
        format!("require('warrant.http').get('{url}')"),
        format!("require('warrant.http').download('{url}', 'made')"),
        format!("require('warrant.llm').open('openai:m@{url}'):chat('Hello')"),
        format!("require('warrant.models').embedder('openai:m@{url}'):embed('Hello')"),
        "require('warrant.models').nli('some/model'):max_tokens()".into(),
        "os.execute('touch made')".into(),
        "io.popen('touch made'):close()".into(),
        "require('warrant.process').run({ 'touch', 'made' })".into(),
        "require('warrant.run').command({ 'init' })".into(),
        "fs.write('notes.txt', 'theirs') fs.append('notes.txt', '!') io.open('notes.txt', 'w'):close()".into(),
        "fs.move('notes.txt', 'made') os.rename('notes.txt', 'made') os.remove('notes.txt') fs.remove('notes.txt')"
            .into(),
        "fs.mkdir('made') require('warrant.run').check_output('--x', 'made/x')".into(),
        "require('warrant.search').bm25({ 'a' }):save('made')".into(),
        "require('warrant.sealed').open('made'):verify()".into(),
        "print(os.getenv('PRIVATE'))".into(),
        "print(fs.read('.private'))".into(),
        "print(select(2, loadfile('.private')))".into(),
        "print(io.open('/proc/self/environ'):read('a'))".into(),
        "print(load(string.dump(function() return 'hidden' .. ' words' end))())".into(),
    ];
    let (workspace, [a, b]) = shards_of(&attempts.map(|attempt| format!("pcall(function() {attempt} end) ")).concat());
    for words in [["runs", "diff", &a, &a], ["runs", "merge", &a, &b]] {
        let read = workspace.run_with(&[("PRIVATE", "hidden words"), ("HF_ENDPOINT", url)], &words);
        assert!(!format!("{:?}", read.exits(0).prints("large")).contains("hidden words"), "{read:?}");
    }
    assert_eq!(diff_of_itself(&workspace, &a)["n"], 2);
    assert_eq!(server.take_log(), [""; 0]);
    assert_eq!(workspace.read("notes.txt"), "mine");
    assert!(!workspace.path("made").exists() && !workspace.path("warrant.lua").exists());
}

#[test]
fn slow_stored_lua_that_never_ends_is_stopped_and_the_rows_are_still_compared() {
    // One call of `find`, which no hook can interrupt.
    let (workspace, [a, _]) = shards_of("('a'):rep(100):find(('a*'):rep(20) .. 'b')");
    let diff = workspace.json(&["runs", "diff", &a, &a]);
    assert_eq!(json!([diff["rows"]["paired"], diff["metrics"]["large"]["a"]]), json!([2, 0.5]));
    assert!(diff["metrics"]["large"]["note"].as_str().unwrap().contains("passed the limit"), "{diff}");
}

#[test]
fn stored_lua_cannot_take_all_the_memory() {
    let (workspace, [a, b]) = shards_of("local all = {} for n = 1, 64 do all[n] = ('x'):rep(1 << 20):rep(100) end");
    assert!(diff_of_itself(&workspace, &a)["note"].as_str().unwrap().contains("memory"));
    workspace.run(&["runs", "merge", &a, &b]).exits(1).says("memory");
}

#[test]
fn the_limit_of_memory_leaves_room_on_a_machine_of_many_cores() {
    let script = "return { items = { 1, 2, 3, 4 }, row = function(n) return { n = n } end, metrics = { n = require('warrant.metrics').mean('n') } }";
    let workspace = Workspace::with(&[("s.lua", script)]);
    let [a, b] = workspace.shards(&["run", "s.lua"]);
    workspace.run_with(&[("RAYON_NUM_THREADS", "512")], &["runs", "merge", &a, &b]).exits(0).prints("2.500");
}

#[test]
fn a_merge_acts_on_neither_the_config_nor_the_stage_that_a_shard_names() {
    let (workspace, ids) = shards_of("");
    workspace.write("theirs.lua", "io.open('made', 'w'):close() return {}");
    let edit = |old: &str, new: &str| {
        ids.iter().for_each(|id| workspace.replace(&format!("artifacts/s/{id}/manifest.json"), old, new));
    };
    edit(r#""--json""#, r#""--config=theirs.lua""#);
    assert_eq!(workspace.json(&["runs", "merge", &ids[0], &ids[1]])["metrics"]["large"], 0.75);
    edit(r#""stage": "s""#, r#""stage": "../made""#);
    workspace.run(&["runs", "merge", &ids[0], &ids[1]]).fails_plainly(1, "one folder");
    assert!(!workspace.path("made").exists());
}

#[test]
fn a_merge_keeps_what_finish_writes_in_its_run_and_goes_on_without_a_finish_that_would_act() {
    let script = "return { items = { 1, 2 }, flags = { post = false }, row = function(n) return { n = n } end,
        finish = function(rows, flags)
          require('warrant.fs').write('report.txt', #rows .. ' rows')
          if flags.post then assert(os.execute('true')) end
        end }";
    let workspace = Workspace::with(&[("s.lua", script)]);
    let merge = |flag: &str| {
        let [a, b] = workspace.shards(&["run", "s.lua", flag]);
        workspace.run(&["runs", "merge", &a, &b, "--json"])
    };
    let merged = merge("--no-post").exits(0).says("written/1-report.txt").json();
    let kept = workspace.run_file(&merged, "written/1-report.txt");
    assert_eq!([kept, workspace.read("report.txt")], ["2 rows", "1 rows"]);
    assert_eq!(merge("--post").exits(0).says("may not call os.execute").json()["rows"], 2);
}

#[test]
fn a_script_that_insists_on_its_key_is_still_read() {
    let (workspace, [a, b]) = shards_of("assert(os.getenv('SEARCH_API_KEY') == '[key]')");
    assert_eq!(diff_of_itself(&workspace, &a)["n"], 2);
    assert_eq!(workspace.json(&["runs", "merge", &a, &b])["metrics"]["large"], 0.75);
}

#[test]
fn a_metric_that_leans_on_finish_is_merged() {
    let script = "local most return { items = { 1, 2, 3, 4 }, row = function(n) return { n = n } end,
        finish = function(rows) most = rows[#rows].n end,
        metrics = { top = require('warrant.metrics').mean(function(row) return row.n == most end) } }";
    assert_eq!(Workspace::with(&[("s.lua", script)]).merged(&["run", "s.lua"])["metrics"]["top"], 0.25);
}
