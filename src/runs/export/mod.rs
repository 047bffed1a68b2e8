//! An exported run: a zip of its folder, its inputs and the cached calls that it used.

mod packing;
mod scrubbing;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use zip::ZipArchive;

pub use self::packing::pack;
use super::stored::{ROOT, StoredRun};
use crate::error::{Error, OnFile, Result};
use crate::formats::archive;
use crate::workspace;

const FORMAT: u64 = 1;
/// It gives the export's format, and where the run lies in it.
const INDEX: &str = "export.json";
const MAX_INDEX_BYTES: u64 = 1 << 16;
const CACHE: &str = "cache.sqlite";

fn input_name(position: usize) -> String {
    format!("inputs/{position}")
}

fn outline_name(position: usize) -> String {
    format!("outlines/{position}")
}

/// An export, unpacked for as long as this lives.
pub struct Export {
    pub run: StoredRun,
    folder: TempDir,
}

impl Export {
    pub fn unpack(path: &Path) -> Result<Self> {
        let not_an_export =
            |why: &dyn std::fmt::Display| Error::item(format!("{} is not an exported run: {why}", path.display()));
        let mut zip = ZipArchive::new(File::open(path).cannot("read", path)?).map_err(|error| not_an_export(&error))?;
        let index = zip.by_name(INDEX).map_err(|_| not_an_export(&format!("it has no {INDEX}")))?;
        let index: Value =
            serde_json::from_reader(index.take(MAX_INDEX_BYTES)).map_err(|error| not_an_export(&error))?;
        if index["format"] != FORMAT {
            return Err(Error::item(format!(
                "{} has format {}, and this version of warrant reads format {FORMAT}",
                path.display(),
                index["format"]
            )));
        }
        let size =
            (0..zip.len()).filter_map(|index| Some(zip.by_index_raw(index).ok()?.size())).fold(0, u64::saturating_add);
        archive::check_size(size).cannot("unpack", path)?;
        let folder = workspace::scratch_folder()?;
        for member in 0..zip.len() {
            let member = zip.by_index(member).map_err(|error| not_an_export(&error))?;
            let name = member
                .enclosed_name()
                .ok_or_else(|| not_an_export(&"it has a file whose path leads outside the archive"))?;
            if member.is_file() {
                let (copy, size) = (folder.path().join(name), member.size());
                fs::create_dir_all(copy.parent().expect("it lies in the folder"))
                    .and_then(|()| archive::unpack(member, size, &mut File::create(&copy)?))
                    .cannot("unpack", path)?;
            }
        }
        let place =
            index["run"].as_str().filter(|place| workspace::stays_inside(place) && Path::new(place).starts_with(ROOT));
        let run = StoredRun::open(&folder.path().join(place.ok_or_else(|| not_an_export(&"it names no run"))?))?;
        Ok(Self { run, folder })
    }

    pub fn cache(&self) -> PathBuf {
        self.folder.path().join(CACHE)
    }

    /// By its position among the run's inputs.
    pub fn input(&self, position: usize) -> Option<PathBuf> {
        Some(self.folder.path().join(input_name(position))).filter(|path| path.exists())
    }

    /// Of a file of keys that was left out: its names without their values.
    pub fn outline(&self, position: usize) -> Option<PathBuf> {
        Some(self.folder.path().join(outline_name(position))).filter(|path| path.exists())
    }

    /// Copies the run to where it lay in its own workspace, unless that place is taken.
    pub fn keep_run(&self) -> Result<()> {
        let place = self.run.dir.strip_prefix(&self.folder).expect("it lies in the folder");
        if place.exists() { Ok(()) } else { workspace::copy_folder(&self.run.dir, place) }
    }
}
