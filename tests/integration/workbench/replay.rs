//! `runs replay`, `runs export` and `runs rm`.

use serde_json::{Value, json};

use super::{items, run_count, run_study, set_threshold, study};
use crate::llm::stand_in::{StandIn, bad_request, echo};
use crate::workspace::{EMBEDDER, NLI, Outcome, Running, Workspace, id_of, sha256, wait_until, words};

/// On a machine with no models and no hub.
pub fn replay_elsewhere(from: &Workspace, id: &str) -> (Workspace, Outcome) {
    let (export, colleague) = (from.json(&["runs", "export", id]), Workspace::new());
    std::fs::copy(from.path(export["output"].as_str().unwrap()), colleague.path("run.zip")).unwrap();
    let variables = [("HF_HUB_CACHE", "no-models"), ("HF_HUB_OFFLINE", "1")];
    let outcome = colleague.run_with(&variables, &["runs", "replay", "run.zip", "--json"]);
    (colleague, outcome)
}

#[test]
fn slow_a_replay_uses_the_stored_lua_and_config_and_overwrites_nothing() {
    let workspace = study();
    workspace.write("warrant.lua", "return { flags = { shift = 0.1 } }");
    let id = run_study(&workspace, &["--output", "out.jsonl", "--limit", "80"]);
    set_threshold(&workspace, 0.1);
    workspace.write("warrant.lua", "return { flags = { inverted = true } }");
    let newer = run_study(&workspace, &["--output", "out.jsonl"]);
    let newer_rows = workspace.read("out.jsonl");
    std::fs::remove_file(workspace.path("study.lua")).unwrap();

    workspace.run(&["runs", "replay", &id]).exits(0).prints("the same: 80 rows and 4 metrics");
    assert_eq!(workspace.read("out.jsonl"), newer_rows);
    assert_eq!((run_count(&workspace), id_of(&workspace.json(&["runs", "show"]))), (3, newer));

    workspace.write("items.jsonl", items(2..=100));
    workspace
        .run(&["runs", "replay", &id])
        .exits(1)
        .says("items.jsonl is no longer")
        .prints("input items.jsonl: changed")
        .prints("not the same");
    workspace.run(&["runs", "export", &id]).fails_plainly(1, "--no-inputs");
    std::fs::remove_file(workspace.path("items.jsonl")).unwrap();
    workspace.run(&["runs", "replay", &id]).fails_plainly(1, "the run read items.jsonl");
    workspace.write(&format!("artifacts/study/{id}/lua/lib/rule.lua"), "return {}");
    workspace.run(&["runs", "replay", &id]).fails_plainly(1, "has changed since the run stored it");
}

#[test]
fn floats_may_differ_within_the_tolerance_and_volatile_fields_freely() {
    let script = "return { items = { 1 }, volatile = { 'place' }, row = function()
        return { p = 0.5 + tonumber(os.getenv('JITTER') or '0'), place = tostring({}), own = require('warrant.run').dir() .. '/x' } end }";
    let workspace = Workspace::new();
    workspace.json(&["run", "-e", script]);
    let replay =
        |jitter, options: &[&str]| workspace.run_with(&[("JITTER", jitter)], &[&["runs", "replay"], options].concat());
    replay("1e-7", &[]).exits(0);
    replay("1e-3", &[]).exits(1).prints("p: 0.5 → 0.501");
    replay("0.000123456", &[]).exits(1).prints("p: 0.5 → 0.5001\n");
    replay("1e-3", &["--tolerance", "0.01"]).exits(0);
}

#[test]
fn slow_inputs_outside_the_workspace_travel_with_an_export() {
    let (workspace, outside) = (study(), Workspace::with(&[("far.jsonl", &items(1..=7))]));
    let (absolute, own) = (outside.path("far.jsonl"), workspace.path("items.jsonl"));
    let climbing = format!("../{}/far.jsonl", absolute.parent().unwrap().file_name().unwrap().display());
    let exports = [absolute.to_str().unwrap(), &climbing, own.to_str().unwrap()].map(|data| {
        let id = run_study(&workspace, &["--data", data]);
        std::fs::read(workspace.path(workspace.json(&["runs", "export", &id])["output"].as_str().unwrap())).unwrap()
    });
    drop((workspace, outside));
    for export in exports {
        let colleague = Workspace::new();
        colleague.write("run.zip", export);
        colleague.run(&["runs", "replay", "run.zip"]).exits(0).prints("the same");
    }
}

#[test]
fn slow_a_colleague_replays_a_check_with_no_model() {
    let workspace = Workspace::new();
    let checked = workspace.json(&["claims", "check", "--nli", NLI, "--embedder", EMBEDDER]);
    let (colleague, outcome) = replay_elsewhere(&workspace, &id_of(&checked));
    let replayed = outcome.exits(0).json();
    assert_eq!(replayed["same"], json!(true));
    assert_eq!(replayed["calls"]["computed"], json!(0));
    assert_eq!(replayed["metrics"], checked["metrics"]);
    assert_eq!(colleague.json(&["runs", "show", &id_of(&checked)])["payload"]["rows"], 6);
    assert!(!colleague.path("no-models").exists());
    let afresh = workspace.json(&["runs", "replay", "--no-cache"]);
    assert_eq!((&afresh["same"], &afresh["calls"]["cached"]), (&json!(true), &json!(0)));
}

#[test]
fn slow_an_export_has_this_runs_replies_and_failures_and_no_others() {
    let server = StandIn::start(|asked| match asked.body.to_string().contains("ask 2") {
        true => bad_request("no"),
        false => echo(asked),
    });
    let script = format!(
        "return {{ flags = {{ word = 'ask' }}, items = {{ 1, 2, 3 }}, row = function(n, flags)
            local model = require('warrant.llm').open(n == 3 and 'local:HuggingFaceTB/SmolLM2-135M-Instruct' or '{}')
            return {{ text = model:chat({{ user = (flags.word .. ' ' .. n):rep(60), max_tokens = 3 }}).text }} end }}",
        server.openai()
    );
    let workspace = Workspace::with(&[("ask.lua", &script)]);
    workspace.json(&["run", "ask.lua", "--word", "private", "--limit", "1"]);
    let id = id_of(&workspace.run(&["run", "ask.lua", "--json"]).exits(1).json());
    server.take();
    let (colleague, outcome) = replay_elsewhere(&workspace, &id);
    assert_eq!((&outcome.exits(0).json()["diff"]["rows"]["failed_b"], server.take().len()), (&json!(1), 0));

    let mut zip = zip::ZipArchive::new(std::fs::File::open(colleague.path("run.zip")).unwrap()).unwrap();
    let mut cache = Vec::new();
    std::io::copy(&mut zip.by_name("cache.sqlite").unwrap(), &mut cache).unwrap();
    let cache = String::from_utf8_lossy(&cache);
    assert!(cache.contains("ask 1ask 1") && !cache.contains("private"));
}

#[test]
fn slow_commands_that_save_their_work_replay_from_where_they_began() {
    let (workspace, server) = (Workspace::new(), StandIn::start(crate::ideas::obliging));
    let provider = server.openai();
    for command in [&["ideate", "--conditions", "blank__blank"][..], &["annotate"]] {
        let id = id_of(&workspace.json(&[&["ideas"], command, &["--provider", &provider]].concat()));
        server.take();
        workspace.run(&["runs", "replay", &id]).exits(0).prints("the same");
        replay_elsewhere(&workspace, &id).1.exits(0);
        assert_eq!(server.take().len(), 0);
    }
}

#[test]
fn episodes_that_failed_fail_alike_and_a_replay_makes_no_billed_call_unasked() {
    let (workspace, server) = (Workspace::new(), StandIn::start(echo));
    let ideate = format!("ideas ideate --provider {} --conditions blank__blank --max-turns 2 --json", server.openai());
    let id = id_of(&workspace.run(&words(&ideate)).exits(1).json());
    server.take();
    workspace.run(&["runs", "replay", &id]).exits(0);
    workspace.json(&["cache", "prune", "--all", "--paid"]);
    workspace.run(&["runs", "replay", &id]).exits(1).says("a replay makes no paid calls");
    assert!(server.take().is_empty());
    workspace.run(&["runs", "replay", &id, "--no-cache"]).exits(0);
    assert!(!server.take().is_empty());
}

#[test]
fn a_replay_writes_to_no_absolute_path_and_compares_what_a_plain_script_recorded() {
    let workspace = Workspace::with(&[("out/keep", "")]);
    let script = format!(
        "local fs = require('warrant.fs') fs.write({path:?}, os.getenv('WORD') or 'one') assert(io.open('out/report', 'w'))
        require('warrant.records').write({path:?} .. '.csv', {{ {{ word = os.getenv('WORD') or 'one' }} }})
        require('warrant.search').bm25({{ os.getenv('WORD') or 'one' }}):save({path:?} .. '.index')
        require('warrant.run').record({{ word = fs.read({path:?}, {{ resume = true }}) }})",
        path = workspace.path("far.txt")
    );
    workspace.json(&["run", "-e", &script]);
    let written = || ["far.txt", "far.txt.csv", "far.txt.index"].map(|name| workspace.bytes(name));
    let by_the_run = written();
    workspace.run(&["runs", "replay"]).exits(0);
    workspace.run_with(&[("WORD", "two")], &["runs", "replay"]).exits(1).prints(r#""two""#);
    assert_eq!(written(), by_the_run);
}

#[test]
fn a_replay_finds_the_run_that_was_latest_then() {
    let workspace = study();
    run_study(&workspace, &["--limit", "3"]);
    let reader = "return { items = function() return require('warrant.jsonl').rows(require('warrant.run').latest('study').rows) end,
        row = function(row) return { p = row.p } end }";
    let id = id_of(&workspace.json(&["run", "-e", reader]));
    run_study(&workspace, &[]);
    workspace.run(&["runs", "replay", &id]).exits(0).prints("3 rows");
}

#[test]
fn a_file_that_is_no_export_or_leads_outside_is_refused() {
    let workspace = Workspace::with(&[("text.zip", "words")]);
    workspace.run(&["runs", "replay", "text.zip"]).fails_plainly(1, "not an exported run");
    let refusal = |label: Value, name: &str| {
        let mut zip = zip::ZipWriter::new(std::fs::File::create(workspace.path("odd.zip")).unwrap());
        for name in ["export.json", name] {
            zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            serde_json::to_writer(&mut zip, &label).unwrap();
        }
        zip.finish().unwrap();
        workspace.run(&["runs", "replay", "odd.zip"])
    };
    refusal(json!({ "format": 1, "run": "artifacts/a/b" }), "../../../escaped").fails_plainly(1, "leads out");
    refusal(json!({ "format": 1, "run": "../.." }), "x").fails_plainly(1, "names no run");
    refusal(json!({ "format": 2 }), "x").fails_plainly(1, "has format 2");
    assert!(!workspace.path("escaped").exists());
}

#[test]
fn rm_removes_all_or_nothing_and_never_a_path() {
    let workspace = study();
    let [first, second] = [(); 2].map(|()| run_study(&workspace, &[]));
    workspace.write("artifacts/study/torn/manifest.json", "{");
    for other in ["missing", "..", "../../lib", ""] {
        workspace.run(&["runs", "rm", &first, other]).fails_plainly(1, "no run");
    }
    assert_eq!(run_count(&workspace), 2);
    workspace.run(&["runs", "rm", &first, "torn"]).exits(0).prints(&first);
    assert_eq!(std::fs::read_dir(workspace.path("artifacts/study")).unwrap().count(), 1);
    assert_eq!(id_of(&workspace.json(&["runs", "show"])), second);

    let code = "require('warrant.fs').write('id', require('warrant.run').id()) require('warrant.task').sleep(600)";
    let _running = Running(workspace.spawn(&["run", "-e", code]));
    wait_until("it runs", || workspace.path("id").exists());
    workspace.run(&["runs", "rm", &workspace.read("id")]).fails_plainly(1, "still running");
}

#[test]
fn a_shipped_module_that_has_changed_since_is_still_no_file_of_the_workspace() {
    let script = "return { items = { 1 }, row = function()
        return { loaded = type(require('warrant.figures')), is_edited = require('warrant.fs').exists('lib/warrant/figures.lua') } end }";
    let workspace = Workspace::with(&[("s.lua", script)]);
    let run = workspace.json(&["run", "s.lua"]);
    let manifest = run["manifest"].as_str().unwrap();
    let copy = manifest.replace("manifest.json", "lua/lib/warrant/figures.lua");
    let (now, then) = (workspace.read(&copy), workspace.read(&copy) + "-- as it once was\n");
    workspace.write(&copy, &then);
    workspace.replace(manifest, &sha256(now), &sha256(then));
    let replayed = workspace.json(&["runs", "replay"]);
    assert_eq!((&replayed["same"], &replayed["diff"]["cause"]["lua"]), (&json!(true), &json!([])));
}

#[test]
fn a_replay_lists_the_modules_that_its_run_stored() {
    let script = "local fs = require('warrant.fs')
        return { items = { 1 }, row = function()
          local critics = fs.modules('claims.critics')
          for _, name in ipairs(critics) do require('claims.critics.' .. name) end
          return { critics = critics, rules = fs.modules('claims.rules'), figures = type(require('warrant.figures')) }
        end }";
    let workspace = Workspace::with(&[("s.lua", script), ("lib/claims/rules/own.lua", "return function() end")]);
    let run = workspace.json(&["run", "s.lua"]);
    let (row, mut manifest) = (workspace.rows(&run).remove(0), workspace.manifest(&run));
    assert!(row["rules"].as_array().unwrap().contains(&json!("own")));

    // As if the run's version had shipped its last critic under another name, and had not needed `figures`.
    let last = row["critics"].as_array().unwrap().last().unwrap().as_str().unwrap();
    let stored = manifest["provenance"]["lua"].as_array_mut().unwrap();
    let critic = stored.iter_mut().find(|file| file["path"] == format!("lib/claims/critics/{last}.lua")).unwrap();
    critic["path"] = "lib/claims/critics/zz_removed.lua".into();
    stored.retain(|file| file["path"] != "lib/warrant/figures.lua");
    workspace.write(run["manifest"].as_str().unwrap(), manifest.to_string());
    workspace.replace(run["output"].as_str().unwrap(), &format!("\"{last}\"]"), "\"zz_removed\"]");
    std::fs::rename(workspace.path("lib/claims/rules/own.lua"), workspace.path("lib/claims/rules/added.lua")).unwrap();

    workspace.run(&["runs", "replay"]).exits(0).prints("the same: 1 row");
}

#[test]
fn all_that_a_replayed_script_does_stays_in_its_sandbox_under_the_scripts_own_paths() {
    let script = r#"local fs, run = require("warrant.fs"), require("warrant.run")
        local function shell(command) return assert(io.popen(command)):read("a") end
        return { items = { 1, 2 }, row = function(n)
          if n == 2 then return { text = fs.read("absent/a.txt") } end
          local word = os.getenv("WORD") or "one"
          io.output("output.txt"):write(word):close()
          fs.write("out/deep/a.txt", word)
          assert(os.execute("printf " .. word .. " > execute.txt"))
          assert(require("warrant.process").run({ "cp", "execute.txt", "process.txt" }).ok)
          assert(os.rename("process.txt", "renamed.txt"))
          local nested = run.command({ "run", "-e", "require('warrant.fs').write('nested.txt', os.getenv('WORD') or 'one')" })
          os.remove("later.txt")
          for _, other in ipairs(run.list("other")) do run.command({ "runs", "rm", other.id }) end
          local store = require("warrant.sealed").open("store")
          return {
            agree = shell("cat renamed.txt nested.txt") .. io.input("output.txt"):read("a") == word:rep(3),
            paths = { fs.walk("out"), fs.list("./out"), store.folder, store:write("a.json", { word = word }).path },
            problems = { select(2, io.open("absent")), select(2, pcall(fs.digest, "absent")), (select(2, os.remove("absent"))) },
            codes = { nested.code, run.command({ "runs", "rm", os.getenv("OTHER") or "none" }).code },
          }
        end }"#;
    let workspace = Workspace::with(&[("s.lua", script)]);
    let run = workspace.run(&["run", "s.lua", "--json"]).exits(1).json();
    assert_eq!(workspace.rows(&run)[0]["agree"], true);
    workspace.write("other.lua", "require('warrant.run').id()");
    let other = id_of(&workspace.json(&["run", "other.lua"]));
    workspace.write("later.txt", "one");

    workspace
        .run_with(&[("WORD", "two"), ("OTHER", &other)], &["runs", "replay", &id_of(&run)])
        .exits(0)
        .prints("the same: 2 rows");
    for file in ["output.txt", "out/deep/a.txt", "execute.txt", "renamed.txt", "nested.txt", "later.txt"] {
        assert_eq!(workspace.read(file), "one", "{file}");
    }
    workspace.json(&["runs", "show", &other]);
}

#[test]
fn a_model_folder_that_a_run_names_twice_keeps_its_weights() {
    let workspace = Workspace::with(&[("model/model.safetensors", "weights")]);
    let run = workspace.json(&["run", "-e", "require('warrant.run').id()"]);
    let mut manifest = workspace.manifest(&run);
    manifest["provenance"]["models"] = json!([{ "name": "model" }, { "name": "model" }]);
    workspace.write(run["manifest"].as_str().unwrap(), manifest.to_string());
    workspace.run(&["runs", "replay"]).exits(0);
    assert_eq!(workspace.read("model/model.safetensors"), "weights");
}
