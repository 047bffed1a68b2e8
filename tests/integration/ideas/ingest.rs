//! `ideas ingest` and `ideas validate`. The peers suite has the PDFs.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{METHOD, MOTIVATION, ideas, paper, summary};
use crate::server::{Server, reply};
use crate::workspace::{Workspace, column, lines};

fn source(id: &str) -> Value {
    json!({ "source_id": id, "title": format!("Work {id}"), "abstract": "Text." })
}

#[test]
fn rows_are_cleared_of_leaks_and_a_second_ingest_keeps_what_was_added() {
    let (twin, copy) = (
        json!({ "title": "CAMERAS  at gauges" }),
        json!({ "title": "A draft", "year": 2001, "full_text": format!("{MOTIVATION} {METHOD} And a good many further words follow.") }),
    );
    let rows = [
        json!({ "title": "Caméras at Gauges!", "year": 2020, "abstract": MOTIVATION, "venue": "V", "sources": [source("a"), twin, copy] }),
        json!({ "paper_id": "few", "title": "Cameras at gauges", "sources": [source("a"), twin] }),
        json!({ "paper_id": "../out", "Title": "Odd id", "sources": [source("a"), source("b")] }),
    ];
    let workspace = Workspace::with(&[("in.jsonl", &format!("{}\n{}\n{{\"title\n{}\n", rows[0], rows[1], rows[2]))]);
    let ingest = ["ingest", "--from", "in.jsonl", "--min-sources", "2", "--json"];
    let counts = ideas(&workspace, &ingest).exits(1).says("in.jsonl:3: not valid JSON").json()["metrics"].take();
    let names = ["papers_written", "papers_skipped", "self_citations_dropped", "own_texts_dropped"];
    assert_eq!(names.map(|name| &counts[name]), [2, 1, 2, 1]);
    assert!(!workspace.path("data/out.json").exists());
    let mut saved = paper(&workspace, "cameras-at-gauges-2020");
    assert_eq!(
        saved["sources"][1],
        json!({ "abstract": "", "source_id": "a-draft-2001", "title": "A draft", "year": 2001 })
    );

    (saved["idea"], saved["mine"]) = (json!({ "motivation": MOTIVATION, "method": METHOD }), json!({ "empty": [] }));
    saved["sources"][1]["relevance"] = json!(0.5);
    workspace.write("data/papers/cameras-at-gauges-2020.json", saved.to_string());
    ideas(&workspace, &ingest).exits(1);
    assert_eq!(paper(&workspace, "cameras-at-gauges-2020"), saved);
    ideas(&workspace, &["validate"]).exits(0).prints("warning: source a-draft-2001 has only a title");
}

#[test]
fn validate_names_each_kind_of_error() {
    let with = |id: &str, sources: Value| {
        json!({ "paper_id": id, "title": "T", "abstract": "", "sources": sources }).to_string()
    };
    let workspace = Workspace::with(&[
        ("p/a.json", "{\n\"title\": }"),
        ("p/b.json", &with("b", json!([source("x"), source("x")]))),
        ("p/c.json", &with("c", json!([]))),
        ("p/d.json", &with("d", json!([{ "source_id": 1, "title": "Bare", "abstract": " " }]))),
        ("p/e.json", &with("d", json!([source("x")]))),
    ]);
    let outcome = ideas(&workspace, &["validate", "--papers-dir", "p"]);
    outcome.fails_plainly(1, "errors: 5").prints("p/a.json: error: not valid JSON").prints("line 2");
    outcome
        .prints("p/b.json: error: sources 1 and 2 have the same source_id")
        .prints("p/c.json: error: the paper has no sources");
    outcome.prints("p/d.json: error: no source has any text").prints("p/e.json: error: p/d.json has the same paper_id");
    assert_eq!(summary(&Workspace::new(), &["validate"])["metrics"]["papers"], 3);
}

#[test]
fn abstracts_are_fetched_in_batches_and_only_definite_answers_are_cached() {
    static IS_SPENT: AtomicBool = AtomicBool::new(true);
    let mut has_refused = false;
    let server = Server::start(move |request| {
        assert_eq!(request.header("authorization"), "Bearer sesame");
        let url = reqwest::Url::parse(&format!("http://x{}", request.path)).unwrap();
        let query = |name: &str| url.query_pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into_owned());
        let work = |doi: &str| {
            let index = json!({ "of": [1], doi: [2], "Text": [0, 3] });
            json!({ "doi": format!("https://doi.org/{}", doi.to_uppercase()), "abstract_inverted_index": (doi != "10.1/x2").then_some(index) })
        };
        let Some(filter) = query("filter") else {
            assert_eq!(url.path(), "/works/doi:10.1/a%2Cb");
            return reply(200, &[], work("10.1/a,b").to_string());
        };
        let dois: Vec<&str> = filter.strip_prefix("doi:").unwrap().split('|').collect();
        assert!(dois.len() <= query("per_page").unwrap().parse().unwrap());
        if !std::mem::replace(&mut has_refused, true) {
            return reply(503, &[("retry-after", "0")], "");
        } else if IS_SPENT.load(SeqCst) && dois.contains(&"10.1/x59") {
            return reply(429, &[("x-ratelimit-remaining", "0")], r#"{"error": "limit"}"#);
        }
        let results: Vec<Value> = dois.into_iter().rev().filter(|doi| *doi != "10.1/x1").map(work).collect();
        reply(200, &[], json!({ "meta": { "count": results.len() }, "results": results }).to_string())
    });
    let reference =
        |title: String, doi: String, status: &str| json!({ "title": title, "doi": doi, "doi_status": status });
    let mut sources: Vec<Value> = (0..60).map(|n| reference(format!("Work {n}"), format!("10.1/X{n}"), "ok")).collect();
    sources.extend([
        reference("Comma".into(), "10.1/a,b".into(), "ok"),
        reference("Unsure".into(), "10.1/no".into(), "mismatch"),
    ]);
    let index = json!({ "abc": { "md5": "abc", "rep_filename": "p.pdf", "true_title": "Mine", "year": 1999, "sources": sources }, "def": { "true_title": null } });
    let workspace = Workspace::with(&[
        ("repo/paper_sources.json", &index.to_string()),
        ("repo/paper_text/p.txt", "/C77/C105/C110/C101"),
    ]);
    let command = ["ideas", "ingest", "--source-repo", "repo", "--fetch-abstracts", "--openalex-url", &server.url];
    let ingest = || workspace.run_with(&[("OPENALEX_API_KEY", "sesame")], &command);
    ingest().fails_plainly(1, "11 abstracts could not be fetched");
    assert_eq!(server.take_log().len(), 3);
    IS_SPENT.store(false, SeqCst);
    ingest().exits(0);
    assert_eq!(server.take_log().len(), 2);
    ingest().exits(0);
    assert_eq!(server.take_log().len(), 0);
    let saved = paper(&workspace, "mine-1999");
    let abstracts = column(&saved["sources"], "abstract");
    assert_eq!(
        [0, 1, 2, 60, 61].map(|place| &abstracts[place]),
        ["Text of 10.1/x0 Text", "", "", "Text of 10.1/a,b Text", ""]
    );
    assert_eq!(saved["full_text"], "Mine");

    workspace.write("repo/papers/Work 7.pdf", "%PDF");
    workspace.run_with(&[("PATH", "")], &command[..4]).fails_plainly(1, "apt install poppler-utils");
}

#[test]
fn a_refused_request_is_no_absence() {
    let server = Server::start(|request| match request.path.contains("doi:10.1/gone") {
        true => reply(404, &[], "{}"),
        false => reply(400, &[], r#"{"error": "bad"}"#),
    });
    let sources = json!([{ "title": "A", "doi": "10.1/a" }, { "title": "B", "doi": "10.1/gone" }]);
    let workspace = Workspace::with(&[("in.jsonl", &json!({ "title": "T", "sources": sources }).to_string())]);
    let ingest =
        ["ingest", "--from", "in.jsonl", "--min-sources", "1", "--fetch-abstracts", "--openalex-url", &server.url];
    ideas(&workspace, &ingest).fails_plainly(1, "1 abstracts could not be fetched").says("status 400");
    assert_eq!(column(&workspace.read_rows("data/cache/openalex_abstracts.jsonl"), "doi"), json!(["10.1/gone"]));
}

#[test]
fn papers_whose_slugs_are_cut_alike_keep_their_own_ids_in_any_order() {
    let slug = "a-bayesian-method-for-the-induction-of-probabilistic-network";
    let workspace = Workspace::new();
    for years in [[2001, 2005], [2005, 2009]] {
        let title = format!("{slug}s from data");
        workspace.write(
            "in.jsonl",
            lines(years.map(|year| json!({ "title": title, "year": year, "sources": [source("a")] }))),
        );
        summary(&workspace, &["ingest", "--from", "in.jsonl", "--min-sources", "1"]);
    }
    let years = ["", "-2005", "-2009"].map(|end| paper(&workspace, &format!("{slug}{end}"))["year"].take());
    assert_eq!(years, [2001, 2005, 2009]);
}
