//! A reply in a cache of format 3 was shared by all who asked for it. It is the first draw of one of them.

use serde_json::{Value, json};

use super::{assert_replays, counting_server, distinct, merged, preamble, said, texts, with_experiment};
use crate::llm::stand_in::StandIn;
use crate::workspace::{CACHE, Workspace};

/// Its cache has "draw 0" under the request's plain key.
fn with_one_reply(server: &StandIn) -> Workspace {
    let workspace = with_experiment(server, "{ 1, 2, 3, 4 }", "return { ask(), ask() }");
    workspace.json(&["run", "-e", &format!("{}ask()", preamble(&server.openai()))]);
    workspace
}

fn with_format_3(server: &StandIn) -> Workspace {
    as_format_3(with_one_reply(server))
}

fn as_format_3(workspace: Workspace) -> Workspace {
    let cache = rusqlite::Connection::open(workspace.path(CACHE)).unwrap();
    cache.execute_batch("DROP TABLE owners; DROP TABLE retired; PRAGMA user_version = 3;").unwrap();
    workspace
}

fn reading_cache_of(other: &Workspace) -> Workspace {
    let config = format!("return {{ read_caches = {{ {} }} }}", json!(other.path(CACHE)));
    Workspace::with(&[("e.lua", &other.read("e.lua")), ("warrant.lua", &config)])
}

#[track_caller]
fn assert_used_once_as_a_first_draw(rows: &Value, server: &StandIn) {
    let place = texts(rows).iter().position(|text| *text == "draw 0");
    assert_eq!((distinct(rows), place.map(|place| place % 2), server.count()), (8, Some(0), 8), "{rows}");
}

#[test]
fn the_item_that_took_it_keeps_it_whoever_asks_first_later() {
    let server = counting_server();
    let workspace = with_format_3(&server);
    assert_eq!(said(&workspace, &["--shard", "3/4"])[0][0], "draw 0");
    let whole = said(&workspace, &[]);
    assert_eq!(whole[3][0], "draw 0");
    assert_replays(&workspace, &workspace.json(&["run", "e.lua"]));

    // The cache's file alone says so.
    assert_eq!(said(&reading_cache_of(&workspace), &["--offline"]), whole);
    assert_used_once_as_a_first_draw(&whole, &server);
}

#[test]
fn shards_that_run_at_once_agree_on_who_takes_it() {
    let server = counting_server();
    let workspace = with_format_3(&server);
    let rows = merged(&workspace);
    assert_eq!(said(&workspace, &[]), rows);
    assert_used_once_as_a_first_draw(&rows, &server);
}

#[test]
fn one_in_a_read_only_cache_is_taken_and_that_file_stays_as_it_is() {
    let server = counting_server();
    let theirs = with_format_3(&server);
    let before = theirs.bytes(CACHE);
    let workspace = reading_cache_of(&theirs);
    let rows = said(&workspace, &[]);
    assert_eq!((merged(&workspace), theirs.bytes(CACHE)), (rows.clone(), before));
    assert_used_once_as_a_first_draw(&rows, &server);
}

#[test]
fn of_the_transcripts_that_shared_it_one_keeps_it() {
    for options in [&[][..], &["--no-cache"]] {
        let server = counting_server();
        let body = "return model:episode({ user = 'Go.', sample = 1, transcript = item .. '.jsonl' }).text";
        let workspace = with_experiment(&server, "{ 1, 2, 3 }", body);
        assert_eq!(distinct(&said(&workspace, &[])), 1);
        let workspace = as_format_3(workspace);
        workspace.replace("e.lua", "sample = 1,", "");
        let rows = said(&workspace, options);
        assert_eq!((distinct(&rows), &rows[0], &said(&workspace, options)), (3, &json!("draw 0"), &rows));
        workspace.replace("e.lua", "{ 1, 2, 3 }", "{ { id = 'other' } }");
        workspace.replace("e.lua", "item .. '.jsonl'", "'1.jsonl'");
        assert_eq!((said(&workspace, options), server.count()), (json!(["draw 0"]), 3));
    }
}

#[test]
fn a_reply_that_this_version_bought_goes_to_no_other_place() {
    let server = counting_server();
    assert!(!texts(&said(&with_one_reply(&server), &[])).contains(&"draw 0"));
}
