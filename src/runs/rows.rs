//! The rows of a stored run, as lines of JSON, and the data that they came from.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use super::manifest::InputFile;
use super::stored::StoredRun;
use crate::error::Result;
use crate::formats::jsonl::{Reader, line_of};
use crate::secrets;

fn digests<'a>(inputs: impl Iterator<Item = &'a InputFile>) -> Option<BTreeSet<&'a str>> {
    inputs.map(|input| input.sha256.as_deref()).collect()
}

impl StoredRun {
    /// Whether it stored this metric over only the rows that had a value, even if it is a share.
    pub fn has_left_out_lost_rows(&self, metric: &str) -> bool {
        self.payload().estimates.get(metric).is_some_and(|estimate| estimate.lost.is_missing())
    }

    /// The digests of the data that it read, whatever their paths. `None` if one has none, as a pipe.
    pub fn data_digests(&self) -> Option<BTreeSet<&str>> {
        digests(self.data_inputs())
    }

    /// Its inputs, without the saved work that it took up and the files of keys.
    pub fn data_inputs(&self) -> impl Iterator<Item = &InputFile> {
        let inputs = self.provenance().inputs.iter().map(|input| &**input);
        inputs.filter(|input| !*input.resumed && !secrets::is_key_file(input.path()))
    }

    /// A file that an export left out cannot be held against the other run.
    pub fn has_same_data_as(&self, other: &Self) -> bool {
        let left_out: Vec<&Path> = self
            .data_inputs()
            .chain(other.data_inputs())
            .filter(|input| *input.left_out)
            .map(InputFile::path)
            .collect();
        let [own, others] =
            [self, other].map(|run| digests(run.data_inputs().filter(|input| !left_out.contains(&input.path()))));
        own.is_some() && own == others
    }

    /// Its rows, else the JSONL file in its folder that it names as its output.
    pub fn table_path(&self) -> Option<PathBuf> {
        let named = || {
            let output = Path::new(self.payload().output.as_deref()?);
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
        // Thinker keeps what would be rows in its manifest.
        let payload = self.payload();
        let in_metrics = ["per_sample_metrics", "step_metrics"].map(|name| (name, payload.metrics.get(name)));
        let mut lists = in_metrics.into_iter().chain([("flag_telemetry", payload.summary.get("flag_telemetry"))]);
        Ok(lists.find_map(|(name, list)| {
            let lines: String = list?.as_array()?.iter().map(line_of).collect();
            Some((name.to_string(), Reader::new(Box::new(Cursor::new(lines)), name, false)))
        }))
    }
}
