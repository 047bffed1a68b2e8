//! The rows of a stored run, as lines of JSON, and the data that they came from.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::jsonl::{Reader, line_of};
use super::runs::StoredRun;
use crate::error::Result;
use crate::json::items;

/// Where Thinker's manifests keep what would be rows.
const THINKERS_LISTS: [[&str; 2]; 3] =
    [["metrics", "per_sample_metrics"], ["metrics", "step_metrics"], ["summary", "flag_telemetry"]];

impl StoredRun {
    /// Whether it stored this metric over only the rows that had a value, even if it is a share.
    pub fn has_left_out_lost_rows(&self, metric: &str) -> bool {
        self.payload()["estimates"].get(metric).is_some_and(|estimate| estimate.get("lost").is_none())
    }

    /// The digests of the data that it read, whatever their paths. `None` if one has none, as a pipe.
    pub fn data_digests(&self) -> Option<BTreeSet<&str>> {
        self.data().map(|input| input["sha256"].as_str()).collect()
    }

    /// Its inputs, without the saved work that it took up.
    pub fn data(&self) -> impl Iterator<Item = &Value> {
        items(&self.provenance()["inputs"]).filter(|input| input["resumed"] != true)
    }

    pub fn has_same_data_as(&self, other: &Self) -> bool {
        self.data_digests().is_some_and(|own| Some(own) == other.data_digests())
    }

    /// Its rows, else the JSONL file in its folder that it names as its output.
    pub fn table_path(&self) -> Option<PathBuf> {
        let named = || {
            let output = Path::new(self.payload()["output"].as_str()?);
            let is_own = output.parent()?.file_name() == self.dir.file_name() && output.extension()? == "jsonl";
            Some(self.dir.join(output.file_name()?)).filter(|path| is_own && path.is_file())
        };
        self.rows_path().or_else(named)
    }

    /// With the name of the file or list that it reads.
    pub fn table(&self) -> Result<Option<(String, Reader)>> {
        if let Some(path) = self.table_path() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Some((name, Reader::open(&path.to_string_lossy(), true)?)));
        }
        Ok(THINKERS_LISTS.iter().find_map(|[holder, name]| {
            let lines: String = self.payload()[holder][name].as_array()?.iter().map(line_of).collect();
            Some((name.to_string(), Reader::new(Box::new(Cursor::new(lines)), name, false)))
        }))
    }
}
