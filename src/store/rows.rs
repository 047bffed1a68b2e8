//! The rows of a stored run, as lines of JSON.

use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::jsonl::{Reader, line_of};
use super::runs::StoredRun;
use crate::error::Result;

/// Where Thinker's manifests keep what would be rows.
const THINKERS_LISTS: [[&str; 2]; 3] =
    [["metrics", "per_sample_metrics"], ["metrics", "step_metrics"], ["summary", "flag_telemetry"]];

impl StoredRun {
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
