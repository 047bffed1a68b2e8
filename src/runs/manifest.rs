//! A run's `manifest.json`, as it is written and read. The Python tool Thinker wrote only `stage`, `run_id`,
//! `timestamp` and `payload`, and a person may have edited any field, so each is a lenient [`Field`].

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::error::{Error, OnFile, Result};
use crate::json::fields;
use crate::json::lenient::{self, Field, FieldType, lenient_structs, parsed_by_serde};
use crate::workspace::Origin;
use crate::{digest, secrets};

pub const FORMAT: u64 = 1;
pub const MANIFEST: &str = "manifest.json";

lenient_structs! {
    pub struct Manifest {
        pub format: u64,
        pub stage: String,
        pub run_id: String,
        pub timestamp: String,
        pub status: Option<Status>,
        pub payload: Payload,
        pub provenance: Provenance,
    }

    /// What the run found. `other` has the rest of what its script gave to `run.record`.
    pub struct Payload {
        /// Numbers and nulls, with the leading metrics first. Thinker also keeps lists and objects here.
        pub metrics: Map<String, Value>,
        /// The experiment's metrics are given the failed rows too.
        pub count_failed: bool,
        /// Row fields that may differ between runs, such as times.
        pub volatile: Vec<String>,
        /// The path of its main file of rows.
        pub output: Option<String>,
        /// The row field by which rows are resampled.
        pub group: Option<String>,
        /// Only an experiment has this count and the next four.
        pub items: usize,
        pub rows: Option<usize>,
        pub failed: usize,
        /// Items for which a model refused to reply.
        pub refused: usize,
        /// Items for which a reply ran out of tokens.
        pub cut_off: usize,
        /// Free-form. Thinker's `antagonist` keeps its results here.
        pub summary: Value,
        pub estimates: BTreeMap<String, Field<MetricEstimate>>,
        /// Why the run ended early.
        pub error: Option<String>,
    }

    /// A stored `metrics::outcomes::Measured`. It has no `low` and `high` if there is no interval.
    pub struct MetricEstimate {
        pub value: Option<f64>,
        pub n: Option<usize>,
        pub low: Option<f64>,
        pub high: Option<f64>,
        pub method: String,
        pub better: String,
        /// Missing in version 0.1.0, which left lost rows out of every metric.
        pub lost: usize,
        pub as_worse: usize,
        pub nil_rows: usize,
        pub failed: usize,
    }

    /// How the run was started, and what went into it. `recorder::Invocation` explains the fields that it shares.
    pub struct Provenance {
        pub script: String,
        pub arguments: Vec<String>,
        pub flags: Value,
        pub seed: u64,
        pub limit: Option<usize>,
        pub shard: Option<String>,
        pub words: Vec<String>,
        pub job: Option<String>,
        pub items_sha256: Option<String>,
        pub replay_of: Option<String>,
        pub version: String,
        pub lua: Vec<Field<LuaFile>>,
        pub models: Vec<Field<ModelEntry>>,
        pub seconds: Option<f64>,
        pub inputs: Vec<Field<InputFile>>,
        pub calls: Calls,
        /// Null if no language model replied.
        pub usage: Usage,
        /// The name of the file that lists them.
        pub cache_keys: String,
        /// The ids of a merged run's shards.
        pub merged_from: Vec<String>,
    }

    pub struct LuaFile {
        pub path: String,
        pub origin: Option<Origin>,
        pub sha256: String,
        /// Where it is kept, inside the run's folder.
        pub copy: Option<String>,
    }

    pub struct InputFile {
        pub path: String,
        pub origin: Option<Origin>,
        /// Null for a pipe, and for a file that changed before the run could hash it.
        pub sha256: Option<String>,
        /// It is work that the command saves and resumes.
        pub resumed: bool,
        /// Only in an export, which has left the file out because it holds keys.
        pub left_out: bool,
    }

    pub struct ModelEntry {
        pub name: String,
        pub revision: Option<String>,
        /// Free-form: all that the model's replies depend on. Its digest is part of each cache key.
        pub identity: Value,
        pub weights_loaded: bool,
        pub max_tokens: Option<usize>,
        pub adapter: Option<String>,
        /// The model that a server's replies named. A run that got no such reply does not know it.
        pub replied_as: String,
        /// Stated only where a key was taken out of the identity.
        pub identity_sha256: Option<String>,
    }

    /// A stored `providers::Spending`, over all the replies that the run used. A sum with an unknown term is null.
    pub struct Usage {
        pub replies: usize,
        pub input_tokens: Option<u64>,
        pub output_tokens: Option<u64>,
        pub cost: Option<f64>,
        pub new: NewUsage,
    }

    /// The same, over the replies that did not come from the cache.
    pub struct NewUsage {
        pub replies: usize,
        pub input_tokens: Option<u64>,
        pub output_tokens: Option<u64>,
        pub cost: Option<f64>,
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Complete,
    Failed,
    Interrupted,
    /// Never written. The manifest says `running`, and no process holds the run's lock.
    Killed,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Calls {
    pub computed: usize,
    pub cached: usize,
    /// Calls that joined an identical one in flight.
    pub shared: usize,
    /// Calls whose text was cut to the model's length.
    pub truncated: usize,
    /// Replies that ran out of tokens.
    pub cut_off: usize,
}

parsed_by_serde!(Calls);

impl Manifest {
    /// As it is stored in this run folder, with any keys that it holds.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(MANIFEST);
        serde_json::from_slice(&fs::read(&path).cannot("read", &path)?)
            .map(lenient::from_json)
            .map_err(|error| Error::item(format!("not valid JSON: {error}")).within(path.display()))
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("all its keys are text") + "\n"
    }

    pub fn learn_keys(&self) {
        fields(&self.provenance.flags).for_each(|(name, value)| secrets::learn_from_setting(name, value));
        secrets::learn_from_words(&self.provenance.arguments);
        secrets::learn_from_urls(&self.payload.error.to_string());
    }

    pub fn hide_keys(&mut self) {
        self.provenance.existing_mut().into_iter().for_each(Provenance::hide_likely_keys);
        if let Some(message) = self.payload.error.as_deref().map(secrets::hidden_message) {
            self.payload.error = Some(message).into();
        }
        hide_known_keys(self);
    }
}

impl Payload {
    /// The metrics that are a number or null.
    pub fn numeric_metrics(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.metrics.iter().filter(|(_, value)| value.is_number() || value.is_null())
    }

    pub fn set_output(&mut self, path: &Path) {
        self.output = Some(path.to_string_lossy().into_owned()).into();
    }

    /// A run with no rows counts as wholly failed.
    pub fn failed_share(&self) -> f64 {
        self.rows.filter(|rows| *rows > 0).map_or(1.0, |rows| *self.failed as f64 / rows as f64)
    }
}

impl Provenance {
    pub fn hide_keys(&mut self) {
        self.hide_likely_keys();
        hide_known_keys(self);
    }

    /// A model whose address holds a key keeps the digest of its identity, by which its calls are found.
    fn hide_likely_keys(&mut self) {
        for model in self.models.existing_mut().into_iter().flatten() {
            if matches!(secrets::hidden_json(&model.identity), Cow::Owned(_)) {
                model.identity_sha256 = Some(model.digest()).into();
            }
        }
        let flags = self.flags.as_object().cloned().unwrap_or_default();
        for words in [&mut self.arguments, &mut self.words].into_iter().filter(|words| !words.is_empty()) {
            *words = secrets::hidden_words(words, &flags).into();
        }
        self.flags.existing_mut().into_iter().for_each(|flags| secrets::hide_in_setting("", flags));
    }
}

/// In every text, whichever field has it.
fn hide_known_keys<T: FieldType>(part: &mut T) {
    if let Cow::Owned(hidden) = secrets::hidden_json(&json!(part)) {
        *part = lenient::from_json(hidden);
    }
}

impl InputFile {
    pub fn path(&self) -> &Path {
        Path::new(self.path.as_str())
    }

    pub fn is_shipped(&self) -> bool {
        *self.origin == Some(Origin::Shipped)
    }

    pub fn has_content(&self, bytes: &[u8]) -> bool {
        *self.sha256 == Some(digest::of_bytes(bytes))
    }

    /// Whether `file` holds what the run read.
    pub fn matches(&self, file: &Path) -> bool {
        file.is_file() && digest::of_file(file).is_ok_and(|digest| *self.sha256 == Some(digest))
    }
}

impl ModelEntry {
    /// Of its identity.
    pub fn digest(&self) -> String {
        self.identity_sha256.as_ref().cloned().unwrap_or_else(|| hex::encode(digest::of_json(self.identity.json())))
    }
}
