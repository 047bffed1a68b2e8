//! Plain scripts, commands with flags, the config, and errors.

use serde_json::json;

use crate::workspace::{Workspace, words};

const GREET: &str = r#"return {
  about = "Say hello",
  flags = {
    name = { position = 1, required = true, help = "who to greet" },
    top_k = { default = 2, type = "integer", min = 1 },
    rate = 1,
    loud = { default = true },
    mode = { choices = { "exact", "embedding" } },
    tags = { type = "list" },
  },
  main = function(flags) return flags end,
}"#;

#[test]
fn a_plain_script_gets_its_arguments_and_leaves_nothing() {
    let workspace = Workspace::with(&[
        ("jobs/a.lua", "#!/usr/bin/env warrant\nprint(require('beside'), arg[1], ...)"),
        ("jobs/beside.lua", "return 7"),
    ]);
    assert_eq!(workspace.run(&["run", "jobs/a.lua", "x", "--seed", "3", "--y"]).exits(0).stdout, "7\tx\tx\t--y\n");
    assert_eq!(workspace.lua("return { b = 1, a = { 2 } }").exits(0).stdout, "{ a = { 2 }, b = 1 }\n");
    assert_eq!(std::fs::read_dir(workspace.path("")).unwrap().count(), 1);
}

#[test]
fn with_json_standard_output_is_one_object() {
    let noisy = "print('a') io.write('b') io.stdout:write('c') return 5";
    assert_eq!(Workspace::new().json(&["run", "-e", noisy]), json!({ "result": 5 }));
    assert_eq!(
        Workspace::new().run(&["run", "--json", "-e", "error('no', 0)"]).exits(1).json(),
        json!({ "error": "no" })
    );
}

#[test]
fn an_error_shows_lua_frames_and_nothing_else() {
    let script = "local task = require('warrant.task')\nlocal helper = require('helper')\ntask.map({ 1 }, function()\n  helper.go()\nend)";
    let helper = "return { go = function()\n  require('warrant.json').decode('{')\nend }";
    let outcome = Workspace::with(&[("main.lua", script), ("lib/helper.lua", helper)]).run(&["run", "main.lua"]);
    let expected = "error: not valid JSON: EOF while parsing an object at line 1 column 1\nstack traceback:\n  \
        lib/helper.lua:2: in function 'helper.go'\n  main.lua:4: in function <main.lua:3>\n  main.lua:3: in main chunk\n";
    assert_eq!(outcome.exits(1).stderr, expected);
}

#[test]
fn mistakes_in_a_script_point_at_their_place() {
    let workspace = Workspace::with(&[("syntax.lua", "\nlocal = 1"), ("runtime.lua", "local t\nreturn t.x")]);
    workspace.run(&["run", "syntax.lua"]).fails_plainly(1, "syntax.lua:2: ");
    workspace.run(&["run", "runtime.lua"]).exits(1).says("runtime.lua:2: attempt to index a nil value (local 't')");
    workspace.run(&["run", "absent.lua"]).fails_plainly(1, "cannot read absent.lua");
    workspace.lua("require('warrant.modles')").exits(1).says("did you mean 'warrant.models'?");
    workspace.lua("require('json')").exits(1).says("did you mean 'warrant.json'?");
    workspace.lua("return { items = {}, rows = print }").fails_plainly(1, "did you mean 'row'?");
    workspace.lua("return { main = print, flags = { seed = 1 } }").fails_plainly(1, "cannot declare the flag --seed");
    let reads_a_typo = "return { flags = { size = 1 }, main = function(flags) print(flags.sise) end }";
    workspace.lua(reads_a_typo).exits(1).says("unknown flag 'sise'; did you mean 'size'?");
}

#[test]
fn a_users_script_is_a_command_with_flags() {
    let workspace = Workspace::with(&[("scripts/my/greet.lua", GREET)]);
    assert_eq!(workspace.json(&["my", "greet", "Ada"]), json!({ "name": "Ada", "top_k": 2, "rate": 1, "loud": true }));
    let all = words("my greet --top-k=5 --rate -0.5 --no-loud --tags a,b --tags c --mode exact 7");
    let expected =
        json!({ "name": "7", "top_k": 5, "rate": -0.5, "loud": false, "mode": "exact", "tags": ["a", "b", "c"] });
    assert_eq!(workspace.json(&all), expected);
    workspace
        .run(&["my", "greet", "--help"])
        .exits(0)
        .prints("Say hello")
        .prints("who to greet")
        .prints("[default: 2]");
    workspace.run(&["my", "--help"]).exits(0).prints("Say hello");
    workspace.run(&["help", "my", "greet"]).exits(0).prints("--top-k");
    workspace.run(&["my"]).exits(2).says("Usage: warrant my");
    workspace.run(&["--help"]).exits(0).prints("Scripts: greet");
}

#[test]
fn a_mistyped_command_line_is_a_usage_error() {
    let workspace = Workspace::with(&[("scripts/my/greet.lua", GREET)]);
    for (arguments, message) in [
        (&["my", "greet", "x", "--topk", "1"][..], "--top-k"),
        (&["my", "greet", "x", "--top-k", "1.5"], "expected a whole number"),
        (&["my", "greet", "x", "--top-k", "0"], "expected at least 1"),
        (&["my", "greet", "x", "--rate", "nan"], "expected a number"),
        (&["my", "greet", "x", "--mode", "exakt"], "did you mean 'exact'?"),
        (&["my", "greet", "x", "--jsno"], "--json"),
        (&["my", "greet", "x", "--threads", "0"], "--threads"),
        (&["my", "greet", "x", "--device", "cuda"], "no CUDA support"),
        (&["my", "greet"], "<NAME>"),
        (&["my", "great"], "greet"),
        (&["claim", "check"], "claims"),
    ] {
        workspace.run(arguments).fails_plainly(2, message);
    }
}

#[test]
fn the_config_gives_defaults_and_the_command_line_wins() {
    let config = "return { seed = 9, flags = { rate = 3, top_k = 3 }, commands = { ['my greet'] = { top_k = 4, name = 'Bo' } } }";
    let workspace =
        Workspace::with(&[("scripts/my/greet.lua", GREET), ("warrant.lua", config), ("other.lua", "return {}")]);
    assert_eq!(workspace.json(&["my", "greet"]), json!({ "name": "Bo", "top_k": 4, "rate": 3, "loud": true }));
    assert_eq!(workspace.json(&["my", "greet", "--top-k", "8"])["top_k"], 8);
    assert_eq!(workspace.json(&["my", "greet", "x", "--config", "other.lua"])["top_k"], 2);
    assert_eq!(workspace.json(&["info"])["seed"], json!(9));
    assert_eq!(workspace.json(&["info", "--seed=1"])["seed"], json!(1));

    workspace.write("warrant.lua", "return { commands = { ['my greet'] = { topk = 4 } } }");
    workspace.run(&["my", "greet", "x"]).fails_plainly(2, "warrant.lua: commands['my greet']: unknown flag 'topk'");
    workspace.write(
        "warrant.lua",
        "return { flags = { rates = 1 }, commands = { ['scripts/my/greet.lua'] = { top_k = 6 } } }",
    );
    workspace.run(&["my", "greet", "x"]).exits(0).prints("top_k = 6").says("flags has 'rates'; did you mean 'rate'?");
    workspace.write("warrant.lua", "return { flags = { seed = 1 } }");
    workspace.run(&["my", "greet", "x"]).fails_plainly(2, "--seed is an option of warrant");
    workspace.write("warrant.lua", "return { sed = 1 }");
    workspace.run(&["my", "greet", "x"]).fails_plainly(2, "warrant.lua: unknown option 'sed'; did you mean 'seed'?");
}

#[test]
fn a_script_refuses_a_command_line_without_a_traceback() {
    let workspace = Workspace::with(&[("in.txt", "")]);
    let run = |code: &str| workspace.run(&["run", "-e", &format!("require('warrant.run').{code}")]);
    run("misuse('give --a or --b')").fails_plainly(2, "give --a or --b");
    run("check_output('--to', './in.txt', { nil, 'in.txt' })").fails_plainly(2, "--to would overwrite in.txt");
    run("check_output('--to', '.')").fails_plainly(2, "--to needs a file");
    run("check_output('--to', 'in.txt/out')").exits(1).says("cannot create in.txt");
}
