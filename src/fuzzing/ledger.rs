use std::fs;

use serde_json::json;

use crate::json::items;
use crate::store::sealed::Store;

const RECORD: &str = "a.json";
const ADDED: &str = "added by the check.json";

/// Any ledger gets a verdict. A write to it is refused or adds one entry, and it neither hides a problem nor makes one.
pub fn ledger(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store { folder: folder.path().into() };
    fs::write(store.folder.join("ledger.jsonl"), bytes).unwrap();
    fs::write(store.folder.join(RECORD), "{}").unwrap();
    let before = json!(store.verify(None).unwrap());
    let is_broken = items(&before["problems"]).any(|problem| problem["kind"] == "broken_ledger");

    let is_written = store.write(ADDED, b"[]").is_ok();
    assert!(is_written || is_broken);
    let after = json!(store.verify(before["head"].as_str()).unwrap());
    assert_eq!(after["entries"], before["entries"].as_u64().unwrap() + u64::from(is_written));
    let problems = |verdict: &serde_json::Value| -> Vec<_> {
        // A ledger that was empty is so no more.
        let lasts = |problem: &&serde_json::Value| problem["path"] != ADDED && problem["kind"] != "no_ledger";
        items(&verdict["problems"]).filter(lasts).cloned().collect()
    };
    assert_eq!(problems(&after), problems(&before));
}
