//! What a command takes over from one that runs it: `--watch`, `compare`, `runs replay` or a script.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::cache::Cache;
use crate::cache::shard::Shard;
use crate::digest::Hash;
use crate::models::{Models, Preference, Recorded};

#[derive(Clone, Default)]
pub struct Outer {
    pub is_present: bool,
    pub hides_rows: bool,
    pub may_overwrite: bool,
    /// The last command's models, so that the next finds them loaded.
    pub kept: Option<Arc<Kept>>,
    pub replaying: Option<Arc<Replaying>>,
}

type Kept = Mutex<Option<(Needs, Arc<Models>)>>;

pub struct Replaying {
    pub of: String,
    /// The user's own, which has the cache.
    pub workspace: PathBuf,
    pub may_buy: bool,
    /// The calls that the run used.
    pub keys: Arc<HashSet<Hash>>,
    /// These two are an export's.
    pub packed_cache: Option<PathBuf>,
    pub recorded: Recorded,
}

/// All that a command's models depend on.
#[derive(PartialEq)]
pub struct Needs {
    pub threads: NonZeroUsize,
    pub preference: Preference,
    pub no_cache: bool,
    pub read_caches: Vec<PathBuf>,
    pub shard: Option<Shard>,
}

impl Outer {
    pub fn around_commands() -> Self {
        Self { is_present: true, hides_rows: true, kept: Some(Arc::default()), ..Self::default() }
    }

    pub fn models(&self, needs: Needs) -> Arc<Models> {
        let Some(kept) = &self.kept else { return self.new_models(&needs) };
        let mut kept = kept.lock().expect("no holder of the models panics");
        kept.take_if(|(made_for, _)| *made_for != needs);
        kept.get_or_insert_with(|| {
            let models = self.new_models(&needs);
            (needs, models)
        })
        .1
        .clone()
    }

    fn new_models(&self, needs: &Needs) -> Arc<Models> {
        let replaying = self.replaying.as_deref();
        let home = replaying.map(|replaying| replaying.workspace.clone()).unwrap_or_default();
        let read_only = match replaying.and_then(|replaying| replaying.packed_cache.clone()) {
            Some(packed) => vec![packed],
            None => needs.read_caches.iter().map(|path| home.join(path)).collect(),
        };
        let cache = match needs.no_cache {
            true => Cache::off(),
            false => Cache::new(home.join(Cache::workspace_path()), &read_only).for_shard(needs.shard),
        };
        let is_export = replaying.is_some_and(|replaying| replaying.packed_cache.is_some());
        let cache = if is_export { cache.preferring_read_only() } else { cache };
        let mut models = Models::new(cache, needs.threads, needs.preference);
        models.recorded = replaying.map(|replaying| replaying.recorded.clone()).unwrap_or_default();
        models.into()
    }
}
