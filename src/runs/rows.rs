//! The rows of a stored run, as lines of JSON, and the data that they came from.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::stored::StoredRun;
use crate::error::Result;
use crate::formats::jsonl::{Reader, line_of};
use crate::json::{items, plain};
use crate::secrets;

/// Where Thinker's manifests keep what would be rows.
const THINKERS_LISTS: [[&str; 2]; 3] =
    [["metrics", "per_sample_metrics"], ["metrics", "step_metrics"], ["summary", "flag_telemetry"]];

fn digests<'a>(inputs: impl Iterator<Item = &'a Value>) -> Option<BTreeSet<&'a str>> {
    inputs.map(|input| input["sha256"].as_str()).collect()
}

impl StoredRun {
    /// Whether it stored this metric over only the rows that had a value, even if it is a share.
    pub fn has_left_out_lost_rows(&self, metric: &str) -> bool {
        self.payload()["estimates"].get(metric).is_some_and(|estimate| estimate.get("lost").is_none())
    }

    /// The digests of the data that it read, whatever their paths. `None` if one has none, as a pipe.
    pub fn data_digests(&self) -> Option<BTreeSet<&str>> {
        digests(self.data())
    }

    /// Its inputs, without the saved work that it took up and the files of keys.
    pub fn data(&self) -> impl Iterator<Item = &Value> {
        let is_of_keys = |input: &Value| secrets::is_key_file(Path::new(&plain(&input["path"])));
        items(&self.provenance()["inputs"]).filter(move |input| input["resumed"] != true && !is_of_keys(input))
    }

    /// A file that an export left out cannot be held against the other run.
    pub fn has_same_data_as(&self, other: &Self) -> bool {
        let left_out: Vec<&Value> = self
            .data()
            .chain(other.data())
            .filter(|input| input["left_out"] == true)
            .map(|input| &input["path"])
            .collect();
        let [own, others] =
            [self, other].map(|run| digests(run.data().filter(|input| !left_out.contains(&&input["path"]))));
        own.is_some() && own == others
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
