//! `compare`

use serde_json::json;

use super::{run_count, study};
use crate::llm::stand_in::{StandIn, echo};
use crate::workspace::{Workspace, column};

#[test]
fn slow_each_combination_is_held_against_the_first() {
    let workspace = study();
    let vary = ["compare", "--vary", "shift=0,0.2", "--vary", "inverted=false,true"];
    let compared = workspace
        .run(&[&vary[..], &["--json", "--", "warrant", "run", "study.lua", "--shift", "5"]].concat())
        .exits(0)
        .json();
    let variants = compared["variants"].as_array().unwrap();
    assert_eq!(column(variants, "verdict"), json!([null, "worse", "better", "worse"]));
    assert_eq!(variants[2]["name"], json!("shift=0.2 inverted=false"));
    assert_eq!(variants[2]["metrics"]["accuracy"], json!(1.0));
    assert_eq!(compared["diffs"][1]["rows"]["flipped"], 20);
    let gated =
        workspace.run(&["compare", "--vary", "shift=0.2,0", "--fail-if-worse", "accuracy", "--", "run", "study.lua"]);
    gated.fails_plainly(1, "shift=0: accuracy is worse").prints("--shift: 0.2 → 0");
}

#[test]
fn a_slip_in_any_variant_is_found_before_the_first_runs() {
    let workspace = study();
    let compare = |vary| workspace.run(&["compare", "--vary", vary, "--", "run", "study.lua"]);
    compare("shift=0,much").fails_plainly(2, "expected a number");
    compare("shitf=0,1").fails_plainly(2, "--shift");
    compare("shift=0").fails_plainly(2, "two values or more");
    workspace.run(&["compare", "--vary", "a=1,2", "--", "runs", "list"]).fails_plainly(2, "names no script");
    assert_eq!(run_count(&workspace), 0);
}

#[test]
fn it_gives_what_each_variant_cost() {
    let server = StandIn::start(echo);
    let script = format!(
        "return {{ flags = {{ ask = 'a' }}, items = {{ 1, 2 }}, row = function(n, flags)
            return {{ text = require('warrant.llm').open('{}'):chat(flags.ask .. n).text }} end }}",
        server.openai()
    );
    let workspace = Workspace::with(&[
        ("ask.lua", &script),
        ("warrant.lua", "return { prices = { ['openai:m'] = { input = 1000, output = 1000 } } }"),
    ]);
    let alone = workspace.json(&["run", "ask.lua"])["usage"]["cost"].take();
    let compared =
        workspace.run(&["compare", "--json", "--vary", r#"ask=a,"b,c""#, "--", "run", "ask.lua"]).exits(0).json();
    let [cached, bought] = [0, 1].map(|variant| &compared["variants"][variant]);
    assert_eq!((&cached["usage"]["cost"], &cached["usage"]["new"]["cost"]), (&alone, &json!(0.0)));
    assert_eq!((&bought["name"], &bought["calls"]["computed"]), (&json!("ask=b,c"), &json!(2)));
    assert!(bought["usage"]["new"]["cost"].as_f64().unwrap() > 0.0);
}
