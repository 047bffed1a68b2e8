//! A diff pairs the rows of one item, and by default takes the earlier run on the same data.

use serde_json::{Value, json};

use crate::workspace::{EMBEDDER, NLI, Workspace, fields, lines};

const LENGTHS: &str = "return { flags = { data = 'items.jsonl', prefix = 'Say' },
    items = function(flags)
      local items = require('warrant.jsonl').read(flags.data)
      for _, item in ipairs(items) do item.prompt = flags.prefix .. ' ' .. item.text end
      return items
    end,
    row = function(item) return { length = #item.text } end }";

const TEXTS: [&str; 4] = ["a b", "a long one", "the third of them", "and here is the last one"];

/// How many rows are paired, flipped, only in A and only in B.
fn counts(workspace: &Workspace) -> Value {
    fields(&workspace.json(&["runs", "diff"])["rows"], "paired flipped only_a only_b")
}

fn after_edit(item: impl Fn(usize, &str) -> Value, edited: &[&str]) -> Workspace {
    let workspace = Workspace::with(&[("s.lua", LENGTHS)]);
    for texts in [&TEXTS, edited] {
        workspace.write("items.jsonl", lines(texts.iter().zip(1..).map(|(text, n)| item(n, text))));
        workspace.json(&["run", "s.lua"]);
    }
    workspace
}

#[test]
fn items_with_no_id_or_with_one_that_counts_them_pair_by_their_content() {
    let shapes: [fn(usize, &str) -> Value; 3] = [
        |_, text| json!({ "text": text }),
        |n, text| json!({ "text": text, "line": n }),
        |n, text| json!({ "text": text, "id": n }),
    ];
    for item in shapes {
        assert_eq!(counts(&after_edit(item, &[TEXTS[0], TEXTS[2], TEXTS[3]])), json!([3, 0, 1, 0]));
        assert_eq!(counts(&after_edit(item, &[TEXTS[3], TEXTS[2], TEXTS[1], TEXTS[0]])), json!([4, 0, 0, 0]));
        assert_eq!(counts(&after_edit(item, &[TEXTS[0], "quite another", TEXTS[2], TEXTS[3]])), json!([3, 0, 1, 1]));
    }
}

#[test]
fn an_id_that_is_a_name_pairs_an_item_whose_text_was_edited() {
    let named = |n, text: &str| json!({ "id": format!("q{n}"), "text": text });
    assert_eq!(counts(&after_edit(named, &[TEXTS[0], "quite another", TEXTS[2], TEXTS[3]])), json!([4, 1, 0, 0]));
}

#[test]
fn names_that_were_given_anew_after_a_deletion_do_not_pair_other_items() {
    let named = |n, text: &str| json!({ "id": format!("q{n}"), "text": text });
    assert_eq!(counts(&after_edit(named, &[TEXTS[0], TEXTS[2], TEXTS[3]])), json!([3, 0, 1, 0]));
}

#[test]
fn another_data_set_with_the_same_counted_names_has_other_items() {
    let named = |n, text: &str| json!({ "id": format!("test-{n}"), "text": text });
    assert_eq!(counts(&after_edit(named, &["one text", "two texts", "three texts"])), json!([0, 0, 4, 3]));
}

#[test]
fn two_files_of_guesses_pair_by_place_since_many_of_their_rows_are_alike() {
    for has_id in [true, false] {
        let workspace = Workspace::with(&[("s.lua", &LENGTHS.replace("flags.prefix .. ' ' .. ", ""))]);
        for turn in [0, 1] {
            let row = |n: usize| json!({ "id": has_id.then_some(n), "text": if (n + turn).is_multiple_of(2) { "yes" } else { "no" } });
            workspace.write("items.jsonl", lines((1..=8).map(row)));
            workspace.json(&["run", "s.lua"]);
        }
        assert_eq!(counts(&workspace), json!([8, 8, 0, 0]));
    }
}

#[test]
fn a_text_that_all_items_share_pairs_none() {
    let workspace = Workspace::with(&[("s.lua", LENGTHS)]);
    for first in [1, 100] {
        workspace
            .write("items.jsonl", lines((first..first + 4).map(|n| json!({ "text": "What is its square?", "n": n }))));
        workspace.json(&["run", "s.lua"]);
    }
    assert_eq!(counts(&workspace), json!([0, 0, 4, 4]));
}

#[test]
fn another_wording_of_the_same_items_pairs_them() {
    let workspace = after_edit(|_, text| json!({ "text": text }), &TEXTS);
    workspace.json(&["run", "s.lua", "--prefix", "Repeat"]);
    assert_eq!(counts(&workspace), json!([4, 0, 0, 0]));
}

#[test]
fn runs_that_kept_no_fingerprints_pair_by_the_text_in_their_rows() {
    let workspace = Workspace::with(&[("s.lua", &LENGTHS.replace("length =", "text = item.text, length ="))]);
    for texts in [&TEXTS[..], &TEXTS[1..]] {
        workspace.write("items.jsonl", lines(texts.iter().map(|text| json!({ "text": text }))));
        let rows = workspace.json(&["run", "s.lua"])["output"].take();
        std::fs::remove_file(workspace.path(&rows.as_str().unwrap().replace("rows.jsonl", "items.jsonl"))).unwrap();
    }
    assert_eq!(counts(&workspace), json!([3, 0, 1, 0]));
}

#[test]
fn slow_deleting_a_sentence_of_a_draft_flips_no_other() {
    let sentences = [
        "Wrens sing higher near traffic.\n",
        "The moon is made of cheese.\n",
        "Wrens lower the pitch of their song near heavy traffic.\n",
        "Song length was not related to noise.\n",
    ];
    let workspace = Workspace::new();
    for draft in [sentences.concat(), sentences.concat().replace(sentences[1], "")] {
        workspace.write("my draft.md", draft);
        workspace.json(&["claims", "check", "--text", "my draft.md", "--nli", NLI, "--embedder", EMBEDDER]);
    }
    assert_eq!(counts(&workspace), json!([3, 0, 1, 0]));
}

#[test]
fn the_earlier_run_is_the_last_one_on_the_same_data() {
    let workspace =
        Workspace::with(&[("s.lua", LENGTHS), ("a.jsonl", r#"{"text":"a"}"#), ("b.jsonl", r#"{"text":"b"}"#)]);
    let ids = ["a.jsonl", "b.jsonl", "a.jsonl"]
        .map(|data| workspace.json(&["run", "s.lua", "--data", data])["run_id"].take());
    let diff = workspace.json(&["runs", "diff"]);
    assert_eq!([&diff["a"]["run_id"], &diff["b"]["run_id"]], [&ids[0], &ids[2]]);
}
