//! Each run in short. A manifest is read again only once it has changed.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::runs::manifest::{MANIFEST, Status};
use crate::runs::stored::{self, StoredRun};
use crate::workspace::watched_files::Stamp;

pub struct Entry {
    pub dir: PathBuf,
    stamp: Stamp,
    listed: Result<RunListing>,
}

struct RunListing {
    id: String,
    started: Option<Timestamp>,
    /// It can be killed without its manifest changing.
    is_running: bool,
    flags: Value,
    json: String,
}

impl RunListing {
    fn of(run: &StoredRun) -> Self {
        let (payload, provenance) = (run.payload(), run.provenance());
        let metrics = run.metrics();
        let estimates = || metrics.keys().filter_map(|name| payload.estimates.get_key_value(name));
        let intervals = estimates()
            .filter(|(_, estimate)| !estimate.low.is_missing() && !estimate.high.is_missing())
            .map(|(name, estimate)| (name.clone(), json!([estimate.low, estimate.high])));
        let lost = estimates()
            .filter(|(_, estimate)| !estimate.lost.is_missing() && estimate.lost.json() != 0)
            .map(|(name, estimate)| (name.clone(), estimate.lost.json()));
        let json = json!({
            "run_id": run.id(),
            "stage": run.stage(),
            "timestamp": run.started().map(|started| started.to_string()),
            "status": run.status_name(),
            "is_thinker": run.manifest.format.is_null(),
            "intervals": intervals.collect::<Map<_, _>>(),
            "lost": lost.collect::<Map<_, _>>(),
            "data": run.data_digests().map(|digests| crate::digest::of_bytes(json!(digests).to_string().as_bytes())[..12].to_owned()),
            "metrics": metrics,
            "cost": provenance.usage.cost,
            "rows": payload.rows,
            "items": payload.items,
            "failed": payload.failed,
            "limit": provenance.limit,
            "shard": provenance.shard,
            "seconds": provenance.seconds,
            "replay_of": provenance.replay_of,
        });
        Self {
            id: run.id().into(),
            started: run.started(),
            is_running: run.has_status(Status::Running),
            flags: provenance.flags.json(),
            json: json.to_string(),
        }
    }
}

#[derive(Default)]
pub struct Index(Mutex<HashMap<PathBuf, Arc<Entry>>>);

impl Index {
    /// Newest first.
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        let mut guard = self.0.lock().expect("no holder of the index panics");
        let known = &*guard;
        let current = |dir: PathBuf| {
            let stamp = Stamp::of(&dir.join(MANIFEST));
            let holds =
                |entry: &&Arc<Entry>| entry.stamp == stamp && !entry.listed.as_ref().is_ok_and(|run| run.is_running);
            known.get(&dir).filter(holds).cloned().unwrap_or_else(|| {
                Arc::new(Entry { listed: StoredRun::open(&dir).map(|run| RunListing::of(&run)), dir, stamp })
            })
        };
        let mut entries: Vec<Arc<Entry>> = stored::folders().into_par_iter().map(current).collect();
        *guard = entries.iter().map(|entry| (entry.dir.clone(), entry.clone())).collect();
        entries
            .sort_by_cached_key(|entry| Reverse(entry.listed.as_ref().ok().map(|run| (run.started, run.id.clone()))));
        entries
    }

    /// An id cannot lead out of the runs' folder. A run with an unreadable manifest goes by its name.
    pub fn folder_of(&self, id: &str) -> Option<PathBuf> {
        let has_id = |entry: &&Arc<Entry>| entry.listed.as_ref().map_or(entry.dir.ends_with(id), |run| run.id == id);
        let known = self.0.lock().expect("no holder of the index panics").values().find(has_id).cloned();
        let unchanged = known.filter(|entry| entry.stamp == Stamp::of(&entry.dir.join(MANIFEST)));
        let at_once = unchanged
            .map(|entry| entry.dir.clone())
            .or_else(|| Some(stored::in_folder_named(stored::ROOT.as_ref(), id)?.dir));
        at_once.or_else(|| Some(self.entries().into_iter().find(|entry| has_id(&entry))?.dir.clone()))
    }

    /// As JSON text, joined from each run's own.
    pub fn listing(&self) -> String {
        let entries = self.entries();
        let runs: Vec<&str> =
            entries.iter().filter_map(|entry| Some(entry.listed.as_ref().ok()?.json.as_str())).collect();
        let fault = |entry: &Arc<Entry>| {
            Some(
                json!({ "path": entry.dir.join(MANIFEST).to_string_lossy(), "error": entry.listed.as_ref().err()?.message }),
            )
        };
        let here = std::env::current_dir().unwrap_or_default();
        format!(
            r#"{{"workspace":{},"version":"{}","unreadable":{},"runs":[{}]}}"#,
            json!(here.file_name().unwrap_or_default().to_string_lossy()),
            crate::VERSION,
            entries.iter().filter_map(fault).collect::<Value>(),
            runs.join(",")
        )
    }

    /// The default, then the folders that runs gave this flag. Only those that exist.
    pub fn folders_named_by(&self, flag: &str, default: &str) -> Vec<String> {
        let entries = self.entries();
        let named = entries.iter().filter_map(|entry| entry.listed.as_ref().ok()?.flags[flag].as_str());
        let mut seen = BTreeSet::new();
        let all = std::iter::once(default).chain(named).filter(|folder| seen.insert(Path::new(*folder)));
        all.filter(|folder| Path::new(folder).is_dir()).map(String::from).collect()
    }
}
