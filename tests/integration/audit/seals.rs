//! What `inspect` and `verify` say of files that have changed, and what a cocoon must not hold.

use std::fs;

use super::*;

fn text<'a>(v3: &'a Value, name: &str) -> &'a str {
    v3[name].as_str().unwrap()
}

#[test]
fn inspect_says_when_a_cocoon_or_its_transcripts_were_edited_or_are_missing() {
    let workspace = answered_by(obliging);
    let (v3, other) = (ask(&workspace, &[QUESTION]), ask(&workspace, &["Why?"]));
    let (id, transcripts) = (text(&v3, "cocoon_id"), text(&v3, "transcript_path"));
    let problems = |id| column(&workspace.json(&["audit", "inspect", id])["problems"], "kind");
    assert_eq!(problems(id), json!([]));

    workspace.replace(&format!("{transcripts}/newton-1.jsonl"), "Steel", "Stone");
    fs::remove_file(workspace.path(&format!("{transcripts}/synthesis.jsonl"))).unwrap();
    workspace.replace(text(&v3, "path"), "\"nexus_risk_level\": \"low\"", "\"nexus_risk_level\": \"high\"");
    assert_eq!(problems(id), json!(["edited", "transcript_edited", "transcript_missing"]));
    audit(&workspace, &["inspect", id]).prints("this cocoon was edited").prints("newton-1.jsonl was edited");
    assert_eq!(problems(text(&other, "cocoon_id")), json!([]));

    workspace.write(text(&other, "path"), "{");
    audit(&workspace, &["inspect", text(&other, "cocoon_id")]).fails_plainly(1, "this cocoon was edited");
    fs::remove_file(workspace.path(text(&other, "path"))).unwrap();
    audit(&workspace, &["inspect", text(&other, "cocoon_id")]).fails_plainly(1, "has been removed");
    audit(&workspace, &["inspect", "--latest"]).says("was removed, and may be the latest");
}

#[test]
fn slow_an_edit_is_not_sealed_again_after_the_ledger_was_removed_or_emptied() {
    for removed in [&[][..], &["ledger.jsonl"], &["ledger.jsonl", ".lock"]] {
        let workspace = answered_by(obliging);
        let v3 = ask(&workspace, &[QUESTION]);
        workspace.replace(text(&v3, "path"), "Steel", "Stone");
        workspace.write("cocoons/ledger.jsonl", "");
        removed.iter().for_each(|name| fs::remove_file(workspace.path(&format!("cocoons/{name}"))).unwrap());
        audit(&workspace, &["verify"]).exits(1).prints("no ledger").prints("NOT intact");
        audit(&workspace, &["inspect", "--latest"]).prints("the ledger is missing or empty");
        ask(&workspace, &["Why?"]);
        audit(&workspace, &["verify"]).exits(1).prints(&format!("slipped in: {}", text(&v3, "path")));
    }
}

#[test]
fn a_store_with_neither_cocoons_nor_ledger_is_not_intact() {
    let workspace = answered_by(obliging);
    fs::remove_file(workspace.path(text(&ask(&workspace, &[QUESTION]), "path"))).unwrap();
    fs::remove_file(workspace.path("cocoons/ledger.jsonl")).unwrap();
    audit(&workspace, &["verify"]).exits(1).prints("0 entries, NOT intact");
}

#[test]
fn another_tools_store_is_adopted_by_the_first_turn() {
    let workspace = answered_by(obliging);
    workspace.write("cocoons/old.json", json!({ "type": "reasoning_v3", "v3": { "query": "Why?" } }).to_string());
    audit(&workspace, &["ask", QUESTION]).exits(0).says("adopts its 1 file");
    audit(&workspace, &["verify"]).exits(0).prints("2 entries, all intact");
}

#[test]
fn a_cocoon_holds_no_key_and_its_hash_is_of_what_was_shown() {
    const KEY: &str = "f3a91c07be5d4426a8e07d15c2b9";
    let workspace =
        answered_by(|asked| if schema(asked).is_null() { say(&format!("Use {KEY}.")) } else { obliging(asked) });
    let mut command = workspace.command(&["audit", "ask", &format!("Is {KEY} mine?"), "--complexity", "SIMPLE"]);
    command.env("OPENAI_API_KEY", KEY).outcome().exits(0);
    assert!(!cocoons(&workspace)[0].to_string().contains(KEY));
    assert!(!audit(&workspace, &["inspect", "--latest"]).exits(0).stdout.contains("WARNING"));
}

#[test]
fn output_replaces_neither_the_ledger_nor_a_file_of_the_users() {
    let workspace = answered_by(obliging);
    ask(&workspace, &[QUESTION]);
    workspace.write("mine.jsonl", "{}\n");
    for path in ["cocoons/ledger.jsonl", "mine.jsonl"] {
        audit(&workspace, &["ask", "Why?", "--output", path]).exits(2).says("--overwrite");
    }
    assert_eq!((cocoons(&workspace).len(), workspace.read("mine.jsonl").as_str()), (1, "{}\n"));
}
