//! A second `ideas ingest` loses neither another paper nor the user's changes.

use serde_json::{Value, json};

use crate::ideas::{METHOD, MOTIVATION, RIVERS, ideas, paper, summary};
use crate::workspace::{Outcome, Workspace, column, lines};

fn record(id: Option<&str>, title: &str, sources: &[&str]) -> Value {
    let source = |name: &&str| json!({ "source_id": name, "title": format!("On {name}"), "abstract": "Text." });
    json!({ "paper_id": id, "title": title, "year": 2020, "sources": sources.iter().map(source).collect::<Vec<_>>() })
}

fn ingest(workspace: &Workspace, records: &[Value], options: &[&str]) -> Outcome {
    workspace.write("in.jsonl", lines(records));
    ideas(workspace, &[&["ingest", "--from", "in.jsonl", "--min-sources", "1"], options].concat())
}

fn count(workspace: &Workspace, folder: &str) -> usize {
    std::fs::read_dir(workspace.path(folder)).unwrap().count()
}

#[test]
fn another_paper_with_a_taken_id_stops_the_ingest_before_it_writes() {
    let (workspace, mut first) = (Workspace::new(), record(Some("p"), "Gauges", &["rain"]));
    first["idea"] = json!({ "motivation": MOTIVATION, "method": METHOD });
    ingest(&workspace, &[first], &[]).exits(0);
    let before = paper(&workspace, "p");
    for other in [record(Some("p"), "Herons", &["rain"]), record(Some("p"), "Gauges", &["fish"])] {
        let input = [record(Some("q"), "Weirs", &["rain"]), other];
        ingest(&workspace, &input, &[]).fails_plainly(2, "in.jsonl:2: data/papers/p.json holds").says("--overwrite");
        assert_eq!((paper(&workspace, "p"), count(&workspace, "data/papers")), (before.clone(), 1));
    }
    let twice = [record(Some("p"), "Herons", &["fish"]), record(Some("p"), "Eels", &["fish"])];
    ingest(&workspace, &twice, &["--overwrite"]).fails_plainly(1, "already at in.jsonl:1");
    let after = paper(&workspace, "p");
    assert_eq!((&after["title"], &after["idea"]), (&json!("Herons"), &Value::Null));
    assert_eq!(count(&workspace, "data/superseded/papers"), 1);

    // This is what an id in another case finds where file names ignore case.
    std::fs::rename(workspace.path("data/papers/p.json"), workspace.path("data/papers/P.json")).unwrap();
    ingest(&workspace, &[record(Some("P"), "Herons", &["fish"])], &[]).fails_plainly(2, "holds another paper");
}

#[test]
fn papers_with_one_slug_get_ids_of_their_own_from_either_input() {
    let workspace = Workspace::new();
    let editorials = ["rain", "fish", "eels", "mud"].map(|source| record(None, "Editorial", &[source]));
    for input in [&editorials[..2], &editorials[2..], &editorials[1..3]] {
        ingest(&workspace, input, &[]).exits(0);
    }
    assert_eq!(count(&workspace, "data/papers"), 4);

    let slug = "a-study-of-the-ways-in-which-small-upland-streams-rise-after";
    for end in ["rain", "snow", "rain"] {
        let entry = json!({ "true_title": format!("{slug} {end}"), "sources": [{ "title": "Earlier" }] });
        workspace.write("repo/paper_sources.json", json!({ format!("{end}00"): entry }).to_string());
        summary(&workspace, &["ingest", "--source-repo", "repo", "--min-sources", "1"]);
    }
    assert_eq!(paper(&workspace, slug)["title"], format!("{slug} rain"));
    assert_eq!(paper(&workspace, &format!("{slug}-snow00"))["title"], format!("{slug} snow"));
    assert_eq!(count(&workspace, "data/papers"), 6);
}

#[test]
fn the_same_paper_takes_the_inputs_changes_and_keeps_the_users() {
    let (workspace, mut given) = (Workspace::new(), record(Some("p"), "Gauges", &["a", "b", "c", "d"]));
    given["abstract"] = json!("As scanned.");
    ingest(&workspace, &[given.clone()], &[]).exits(0);
    let mut mine = paper(&workspace, "p");
    (mine["title"], mine["abstract"], mine["notes"]) = (json!("River gauges"), json!("As mended."), json!([]));
    mine["sources"][0]["abstract"] = json!("");
    mine["sources"][1] = json!({ "source_id": "own", "title": "One that I found", "abstract": "Mine." });
    workspace.write("data/papers/p.json", mine.to_string());
    ingest(&workspace, &[given.clone()], &[]).exits(0);
    assert_eq!(workspace.read("data/papers/p.json"), mine.to_string());

    (given["abstract"], given["sources"][2]["abstract"]) = (json!("Scanned anew."), json!("Fuller."));
    given["sources"][3] = json!({ "source_id": "e", "title": "On e", "abstract": "New." });
    ingest(&workspace, &[given.clone()], &[]).exits(0).says("the abstract of the paper");
    let merged = paper(&workspace, "p");
    assert_eq!(column(&merged["sources"], "abstract"), json!(["", "Mine.", "Fuller.", "New."]));
    assert_eq!([&merged["title"], &merged["abstract"]], ["River gauges", "As mended."]);

    // Another tool's corpus does not say what its input gave.
    std::fs::remove_dir_all(workspace.path(".warrant/ingested")).unwrap();
    given["title"] = json!("River gauges");
    ingest(&workspace, &[given.clone()], &[]).exits(0);
    assert_eq!(paper(&workspace, "p")["abstract"], "As mended.");
    ingest(&workspace, &[given], &["--overwrite"]).exits(0);
    let taken = paper(&workspace, "p");
    assert_eq!((&taken["abstract"], &taken["notes"]), (&json!("Scanned anew."), &json!([])));
}

#[test]
fn real_papers_take_the_place_of_the_invented_ones() {
    let workspace = Workspace::new();
    summary(&workspace, &["ingest"]);
    ingest(&workspace, &[record(Some("p"), "Gauges", &["rain"])], &[]).exits(0).says(RIVERS);
    assert_eq!(["data/papers", "data/superseded/papers"].map(|folder| count(&workspace, folder)), [1, 3]);
}
