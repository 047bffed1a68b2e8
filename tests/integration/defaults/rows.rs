//! Rows arrive as they were written, and `score` finds each turn. `tests/specs/records_spec.lua` has the readers' rules.

use serde_json::{Value, json};

use crate::workspace::{Workspace, column, read_in_checkout};

const EXPERIMENT: &str = r#"local metrics = require("warrant.metrics")
return {
  flags = { data = { default = "" } },
  items = function(flags) return require("warrant.records").rows(flags.data, { fields = { "id" } }) end,
  row = function(item) return { is_right = (item.meanScore >= 0.5) == item.ok and item.label == 1 } end,
  metrics = { right = metrics.mean("is_right") },
}"#;
const SHEET: &str = "ID;meanScore;ok;label;pages\n007;0,75;TRUE;1;4\n8;0,25;FALSE;1;5\n9;0,5;TRUE;0;6-9\n";

#[test]
fn a_typed_sheet_gives_what_the_clean_file_gives_even_through_a_pipe() {
    let clean = r#"{"id": "007", "meanScore": 0.75, "ok": true, "label": 1, "pages": NaN}
        {"id": "8", "meanScore": 0.25, "ok": false, "label": 1}
        {"id": "9", "meanScore": 0.5, "ok": true, "label": 0}"#;
    let workspace = Workspace::with(&[("e.lua", EXPERIMENT), ("a.csv", SHEET), ("a.jsonl", clean)]);
    let piped = workspace.run_with_input(&["run", "e.lua", "--data", "/dev/stdin", "--json"], SHEET).exits(0).json();
    let [sheet, clean] = ["a.csv", "a.jsonl"].map(|name| workspace.json(&["run", "e.lua", "--data", name]));
    for summary in [sheet, clean, piped] {
        let rows = workspace.rows(&summary);
        assert_eq!(
            json!([column(&rows, "id"), column(&rows, "is_right")]),
            json!([["007", "8", "9"], [true, true, false]])
        );
    }
}

#[test]
fn a_cell_that_is_no_number_fails_its_own_row_by_name() {
    let workspace = Workspace::with(&[("e.lua", EXPERIMENT), ("a.csv", &SHEET.replace("FALSE;1", "FALSE;l"))]);
    let outcome = workspace.run(&["run", "e.lua", "--data", "a.csv", "--json"]);
    let summary = outcome.exits(1).says("a.csv:3: the cell 'l' in the column 'label' is not a number").json();
    assert_eq!(column(&workspace.rows(&summary), "is_right"), json!([true, null, false]));
}

#[test]
fn a_row_that_is_only_copied_keeps_its_odd_cells() {
    let experiment = r#"return {
      flags = { data = { default = "" } },
      items = function(flags) return require("warrant.records").rows(flags.data) end,
      row = function(item) item.is_high = item.loss > 9 return item end,
    }"#;
    let workspace = Workspace::with(&[
        ("e.lua", experiment),
        ("a.csv", "id,loss,notes\na,inf,12\nb,2,see above\nc,-inf,3\n"),
        ("a.jsonl", r#"{"id": "a", "loss": Infinity}"#),
    ]);
    let rows = workspace.rows(&workspace.json(&["run", "e.lua", "--data", "a.csv"]));
    assert_eq!(
        json!([column(&rows, "loss"), column(&rows, "notes"), column(&rows, "is_high")]),
        json!([["inf", 2, "-inf"], [12, "see above", 3], [true, false, false]])
    );
    workspace.json(&["run", "e.lua", "--data", "a.csv", "--output", "b.csv"]);
    assert_eq!(workspace.rows(&workspace.json(&["run", "e.lua", "--data", "b.csv"])), rows);
    let rows = workspace.rows(&workspace.json(&["run", "e.lua", "--data", "a.jsonl"]));
    assert_eq!(json!([rows[0]["loss"], rows[0]["is_high"]]), json!(["Infinity", true]));
}

#[test]
fn an_error_column_beside_a_verdict_or_a_completion_is_data() {
    let workspace = Workspace::with(&[
        ("verdicts.csv", "id,evidence,error\n1,{},typo\n2,,timeout\n"),
        ("completions.csv", "claim_id,completion,error,truncated\n1,So.,typo,0\n"),
    ]);
    let code = "local inputs = require('claims.datasets.inputs')
        local verdicts, first = inputs.verdicts('verdicts.csv'), inputs.completions('completions.csv')[1]
        return { verdicts['1'] ~= nil, verdicts['2'] ~= nil, first.completion, first.truncated }";
    assert_eq!(workspace.json(&["run", "-e", code])["result"], json!([true, false, "So.", false]));
}

/// The text of each assistant turn's tokens. The user speaks first.
fn turns(template: &str, texts: &[&str]) -> Value {
    let code = "local given, messages, spans = require('warrant.json').decode(arg[1]), {}, {}
        for n, content in ipairs(given.texts) do messages[n] = { role = n % 2 == 1 and 'user' or 'assistant', content = content } end
        local model = require('warrant.llm').open('local:HuggingFaceTB/SmolLM2-135M-Instruct', { template = given.template })
        local scored = model:score({ messages = messages })
        for n, turn in ipairs(scored.turns) do
            local sum = 0
            for at = turn.first, turn.last do sum = sum + scored.logprobs[at] end
            assert(math.abs(sum - turn.logprob) < 1e-9)
            spans[n] = table.concat(scored.tokens, '', turn.first, turn.last)
        end
        return spans";
    Workspace::new().json(&["run", "-e", code, &json!({ "template": template, "texts": texts }).to_string()])["result"]
        .take()
}

fn each_message(body: &str) -> String {
    format!("{{% for m in messages %}}{body}{{% endfor %}}")
}

#[test]
fn slow_a_turn_is_its_own_text_where_the_template_has_no_end_token() {
    // The texts repeat, one is empty, and "Hel" with "lo" is one token.
    assert_eq!(
        turns(&each_message("{{ m.content }}"), &["Hel", "lo", "lo", "", "lo", "café"]),
        json!(["lo", "", "café"])
    );
    let named = each_message("{{ m.role }}: {{ m.content | trim | upper }}{{ '\\n' }}");
    assert_eq!(turns(&named, &["a", " a ", "a", "b"]), json!([" A", " B"]));
}

#[test]
fn slow_a_turn_takes_in_its_own_end_token_and_no_other() {
    let closed = each_message("[{{ m.content }}]{{ eos_token }}");
    assert_eq!(turns(&closed, &["a", "", "a", "a"]), json!(["]<|im_end|>", "a]<|im_end|>"]));
    let after_users = each_message("{{ m.content }}{{ eos_token if m.role == 'user' else '|' }}");
    assert_eq!(turns(&after_users, &["a", "b", "c", "d"]), json!(["b", "d"]));
}

#[test]
fn slow_a_turn_is_found_where_the_template_rewrites_or_drops_earlier_ones() {
    let thinking = read_in_checkout("tests/peers/templates/qwen3.jinja");
    let reply = "<think>\nSo.\n</think>\n\nYes.";
    let expected = json!(["Yes.<|im_end|>", "Yes.<|im_end|>", format!("{reply}<|im_end|>")]);
    assert_eq!(turns(&thinking, &["Is it?", reply, "Is it?", reply, "Is it?", reply]), expected);
    let forgetful = "{% for m in messages[-2:] %}{{ m.content }}{{ eos_token }}{% endfor %}";
    assert_eq!(turns(forgetful, &["a", "b", "a", "b"]), json!(["", "b<|im_end|>"]));
}
