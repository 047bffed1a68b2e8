//! What `serve` answers. The pages themselves are tested in a browser, in the peers suite.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{run_study, set_threshold, study};
use crate::workspace::{Running, Workspace, column};

pub struct Dashboard {
    address: String,
    _running: Running,
}

impl Dashboard {
    pub fn start(workspace: &Workspace, options: &[&str]) -> Self {
        let (mut running, mut url) =
            (Running(workspace.spawn(&[&["serve", "--port", "0"], options].concat())), String::new());
        BufReader::new(running.0.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        assert!(url.starts_with("http://127.0.0.1:"), "{url}");
        Self { address: url.trim().trim_start_matches("http://").trim_end_matches('/').into(), _running: running }
    }

    fn ask(&self, request: &str, headers: &str) -> (u16, String) {
        let (mut stream, mut reply) = (TcpStream::connect(&self.address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].parse().unwrap(), reply.split_once("\r\n\r\n").unwrap().1.into())
    }

    fn status(&self, path: &str) -> u16 {
        self.ask(&format!("GET {path}"), "Host: localhost").0
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let (status, body) = self.ask(&format!("GET {path}"), &format!("Host: {}", self.address));
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }
}

fn files(workspace: &Workspace) -> Vec<(std::path::PathBuf, std::time::SystemTime)> {
    let entries = walkdir::WalkDir::new(workspace.path("")).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| (entry.path().into(), entry.metadata().unwrap().modified().unwrap())).collect()
}

#[test]
fn paths_foreign_hosts_and_writing_are_refused() {
    let workspace = study();
    let id = run_study(&workspace, &[]);
    workspace.write("cocoons/a.json", "{}");
    workspace.write("secret.json", "{}");
    std::os::unix::fs::symlink(workspace.path("secret.json"), workspace.path("cocoons/link.json")).unwrap();
    let dashboard = Dashboard::start(&workspace, &["--allow-host", "lab.test"]);
    assert_eq!(dashboard.json(&format!("/manifest?run_id={id}"))["payload"]["rows"], 100);
    for (path, status) in [
        ("/", 200),
        ("/manifest", 400),
        ("/manifest?run_id=", 400),
        ("/manifest?run_id=unknown", 404),
        ("/manifest?run_id=..", 400),
        (&format!("/manifest?run_id=..%2Fstudy%2F{id}"), 400),
        ("/api/rows?run_id=%2Fitems.jsonl", 400),
        ("/assets/../Cargo.toml", 404),
        ("/assets/..%2FCargo.toml", 404),
        ("/api/transcript?path=items.jsonl", 404),
        ("/api/cocoon?name=a.json", 200),
        ("/api/cocoon?name=../secret.json", 404),
        ("/api/cocoon?name=link.json", 404),
        ("/api/cocoon?store=.&name=secret.json", 404),
    ] {
        assert_eq!(dashboard.status(path), status, "{path}");
    }
    for (headers, status) in [
        ("Host: other.test", 403),
        ("Host: localhost.other.test:43117", 403),
        ("Host: other.test@localhost", 403),
        ("Host: 192.0.2.1", 403),
        ("Accept: */*", 403),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site", 403),
        ("Host: [::1]:9000", 200),
        ("Host: Lab.test:80", 200),
    ] {
        assert_eq!(dashboard.ask("GET /api/runs", headers).0, status, "{headers}");
    }
    assert_eq!(dashboard.ask(&format!("DELETE /manifest?run_id={id}"), "Host: localhost").0, 405);
    let port = dashboard.address.rsplit(':').next().unwrap();
    workspace.run(&["serve", "--port", port]).fails_plainly(1, "cannot listen on");
}

#[test]
fn the_list_follows_the_folders_and_a_broken_manifest_hides_nothing() {
    let workspace = study();
    let dashboard = Dashboard::start(&workspace, &[]);
    assert_eq!(dashboard.json("/api/runs")["runs"], json!([]));
    let id = run_study(&workspace, &[]);
    let thinker = json!({ "stage": "train", "run_id": "old", "timestamp": "2025-11-18T10:00:00",
        "payload": { "metrics": { "final_loss": 0.25, "step_metrics": [{ "loss": 1, "tokens": 1 }, { "loss": 0.5, "tokens": 4 }] } } });
    workspace.write("artifacts/train/old/manifest.json", thinker.to_string());
    workspace.write("artifacts/train/torn/manifest.json", "{\"stage\"");
    workspace.write(
        "artifacts/train/odd/manifest.json",
        r#"{"stage": "train", "run_id": "odd", "payload": [], "provenance": 7}"#,
    );
    let listed = dashboard.json("/api/runs");
    assert_eq!(column(&listed["runs"], "run_id"), json!([id, "old", "odd"]));
    assert_eq!(listed["runs"][1]["metrics"], json!({ "final_loss": 0.25 }));
    assert_eq!(listed["unreadable"][0]["path"], json!("artifacts/train/torn/manifest.json"));
    let loss = dashboard.json("/api/series?run_id=old&field=loss&weight=tokens");
    assert_eq!((&loss["value"], &loss["cumulative"]), (&json!([1.0, 0.5]), &json!([1.0, 0.6])));
    assert_eq!(dashboard.json("/api/diff?a=odd&b=old")["verdict"], "undecided");
    workspace.json(&["runs", "rm", "old"]);
    assert_eq!(dashboard.status("/manifest?run_id=old"), 404);
}

#[test]
fn rows_series_and_diffs_are_served_and_nothing_is_written() {
    let workspace = study();
    let before = run_study(&workspace, &["--broken", "2"]);
    set_threshold(&workspace, 0.595);
    let after = run_study(&workspace, &[]);
    let (untouched, dashboard) = (files(&workspace), Dashboard::start(&workspace, &[]));
    let ids = |query: &str| {
        let page = dashboard.json(&format!("/api/rows?run_id={before}&{query}"));
        (page["matching"].clone(), column(&column(&page["rows"], "row"), "id"))
    };
    assert_eq!(ids("sort=p&descending=true&offset=1&limit=2"), (json!(100), json!(["i99", "i98"])));
    assert_eq!(ids("sort=p&offset=97"), (json!(100), json!(["i100", "i1", "i2"])));
    assert_eq!(ids("filter=right:false&filter=gold:true&search=NUMBER+6&limit=1"), (json!(10), json!(["i60"])));
    assert_eq!(ids("only=failed"), (json!(2), json!(["i1", "i2"])));

    // The first row failed.
    for (metric, first) in [("accuracy", json!(0.0)), ("auc", Value::Null), ("error_rate", Value::Null)] {
        let series = dashboard.json(&format!("/api/series?run_id={before}&metric={metric}"));
        let stored = dashboard.json(&format!("/manifest?run_id={before}"))["payload"]["metrics"][metric].take();
        assert_eq!(series["cumulative"].as_array().unwrap().last().unwrap(), &stored);
        assert_eq!(series["cumulative"][0], first);
    }
    let diff = dashboard.json(&format!("/api/diff?a={before}&b={after}&limit=3"));
    assert_eq!((diff["flipped"].as_array().unwrap().len(), &diff["rows"]["flipped"]), (3, &json!(12)));
    assert_eq!(diff["metrics"], workspace.json(&["runs", "diff"])["metrics"]);
    assert_eq!(files(&workspace), untouched);
}

#[test]
fn the_graphs_of_a_row_have_their_cycles_and_conflicts() {
    let script = r#"local claims = "CLAIM[c1]: a\nCLAIM[c2]: b\nCLAIM[c3]: c\n"
        local function sno(relations) return { completion = claims .. relations:gsub("[^;]+;", "RELATION: %0\n") } end
        return { items = { 1 }, row = function()
          local row = sno("c2 supports c1;c1 supports c2;c3 refutes c1;")
          row.lineage = { { id = "no text" }, sno("c2 contrasts c3;c3 contrasts c2;") }
          return row
        end }"#;
    let workspace = Workspace::with(&[("study.lua", script)]);
    let route = format!("/api/sno?run_id={}&position=", run_study(&workspace, &[]));
    let dashboard = Dashboard::start(&workspace, &[]);
    let graphs = dashboard.json(&format!("{route}0"))["graphs"].take();
    assert_eq!((&graphs[""]["cycles"], &graphs[""]["conflicts"]), (&json!([["c1", "c2"]]), &json!(["c1"])));
    assert_eq!((&graphs["/lineage/1"]["cycles"], graphs.as_object().unwrap().len()), (&json!([]), 2));
    assert_eq!(["1", "x", ""].map(|position| dashboard.status(&format!("{route}{position}"))), [404, 400, 400]);
}
