//! Stores that are old, tampered with, or shared by processes that die.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use rand::{Rng, SeedableRng};

use super::*;

#[test]
fn an_older_store_is_listed_and_counted_for_what_it_is() {
    let v3 = json!({ "cocoon_id": "flat", "timestamp": 3, "execution_path": "fallback_template", "echo_risk": "high",
        "cocoon_integrity_score": 0.2, "active_perspectives": 7 });
    let wrapped = json!({ "type": "reasoning_v3", "id": "new", "timestamp": 4.5,
        "v3": { "execution_path": "forge_full", "echo_risk": "low", "cocoon_integrity_score": 0.9 } });
    let legacy =
        json!({ "type": "reasoning", "id": "old", "timestamp": 1, "wrapped": { "query": "Why?", "response": "So." } });
    let workspace = Workspace::with(&[
        ("cocoons/quarantine/a.json", &v3.to_string()),
        ("cocoons/b.json", &wrapped.to_string()),
        ("cocoons/c.json", &legacy.to_string()),
        ("cocoons/list.json", "[1]"),
        ("cocoons/notes.txt", "not JSON"),
    ]);
    let listed =
        |filter: &[&str], field| column(&workspace.json(&[&["audit", "list"], filter].concat())["cocoons"], field);
    assert_eq!(listed(&[], "kind"), json!(["v3", "flat", "legacy", "other", "unreadable"]));
    for (filter, id) in [("high-echo", "flat"), ("low-integrity", "flat"), ("quarantined", "flat"), ("legacy", "old")] {
        assert_eq!(listed(&["--filter", filter], "id"), json!([id]));
    }
    let health = workspace.json(&["audit", "health"]);
    assert_eq!(
        fields(&health["metrics"], "total legacy unreadable quarantined v3_missing_fallback_count mean_integrity"),
        json!([5, 1, 1, 1, 1, 0.55])
    );
    assert_eq!(health["execution_paths"]["fallback_template"], json!(1));
    assert_eq!(health["echo_risks"]["high"], json!(1));
    audit(&workspace, &["health", "--strict"]).exits(1).prints("unreadable");
    audit(&workspace, &["inspect", "fl"]).exits(0).prints("These were recomputed");
    audit(&workspace, &["inspect", "old"]).exits(0).prints("no v3 block").prints("So.");
    audit(&workspace, &["inspect", "notes"]).fails_plainly(1, "it is not JSON");
    audit(&workspace, &["verify"]).exits(1).prints("no ledger");
    assert!(Workspace::new().json(&["audit", "health"])["metrics"]["mean_integrity"].is_null());
}

#[test]
fn slow_verify_names_what_was_edited_removed_slipped_in_and_cut_off() {
    let workspace = answered_by(obliging);
    let paths = [(); 3].map(|()| ask(&workspace, &[QUESTION])["path"].as_str().unwrap().to_owned());
    let head = workspace.json(&["audit", "verify"])["head"].as_str().unwrap().to_owned();

    let ledger = workspace.read("cocoons/ledger.jsonl");
    workspace.write("cocoons/ledger.jsonl", ledger.split_inclusive('\n').take(2).collect::<String>());
    std::fs::rename(workspace.path(&paths[2]), workspace.path("taken.json")).unwrap();
    audit(&workspace, &["verify"]).exits(0);
    audit(&workspace, &["verify", "--head", &head]).exits(1).prints("the ledger was shortened");

    workspace.replace(&paths[0], "residents", "council");
    std::fs::rename(workspace.path(&paths[1]), workspace.path("cocoons/forged.json")).unwrap();
    audit(&workspace, &["verify"])
        .exits(1)
        .prints(&format!("edited: {}", paths[0]))
        .prints(&format!("removed: {}", paths[1]))
        .prints("slipped in: cocoons/forged.json");
}

#[test]
fn slow_eight_writers_killed_200_times_leave_a_cocoon_for_every_answer_shown() {
    let workspace = answered_by(|asked| match schema(asked) {
        Value::Null => say(&format!("answer-{}", asked.number)),
        schema => say(&fitting(schema, &json!({})).to_string()),
    });
    workspace.write("questions.txt", (0..500).map(|n| format!("Question {n}?\n")).collect::<String>());
    let writer = |seed: u64| {
        let (mut rng, mut shown) = (rand_chacha::ChaCha8Rng::seed_from_u64(seed), String::new());
        for _ in 0..25 {
            let mut child = workspace.spawn(&["audit", "ask", "--queries", "questions.txt", "--no-cache"]);
            let mut output = BufReader::new(child.stdout.take().unwrap());
            // From its first answer on, it is writing cocoons.
            assert!(output.read_line(&mut shown).unwrap() > 0);
            std::thread::sleep(Duration::from_micros(rng.random_range(0..60_000)));
            child.kill().unwrap();
            assert_eq!(child.wait().unwrap().code(), None);
            output.read_to_string(&mut shown).unwrap();
            shown.push('\n');
        }
        shown
    };
    let shown: String = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|seed| scope.spawn(move || writer(seed))).collect();
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    let sealed: HashSet<Value> =
        cocoons(&workspace).iter().map(|cocoon| cocoon["wrapped"]["response"].clone()).collect();
    let answers: Vec<&str> = shown.lines().filter(|line| line.starts_with("answer-")).collect();
    assert!(answers.len() >= 200 && answers.iter().all(|answer| sealed.contains(&json!(answer))));
}
