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
const LABEL: &str = "export.json";
const MAX_LABEL_BYTES: u64 = 1 << 16;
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
        let no_export =
            |why: &dyn std::fmt::Display| Error::item(format!("{} is no export of a run: {why}", path.display()));
        let mut zip = ZipArchive::new(File::open(path).cannot("read", path)?).map_err(|error| no_export(&error))?;
        let label = zip.by_name(LABEL).map_err(|_| no_export(&format!("it has no {LABEL}")))?;
        let label: Value = serde_json::from_reader(label.take(MAX_LABEL_BYTES)).map_err(|error| no_export(&error))?;
        if label["format"] != FORMAT {
            return Err(Error::item(format!(
                "{} has format {}, and this version of warrant reads format {FORMAT}",
                path.display(),
                label["format"]
            )));
        }
        let size =
            (0..zip.len()).filter_map(|index| Some(zip.by_index_raw(index).ok()?.size())).fold(0, u64::saturating_add);
        archive::check_size(size).cannot("unpack", path)?;
        let folder = workspace::scratch_folder()?;
        for index in 0..zip.len() {
            let member = zip.by_index(index).map_err(|error| no_export(&error))?;
            let name = member.enclosed_name().ok_or_else(|| no_export(&"a name in it leads out of it"))?;
            if member.is_file() {
                let (copy, size) = (folder.path().join(name), member.size());
                fs::create_dir_all(copy.parent().expect("it lies in the folder"))
                    .and_then(|()| archive::unpack(member, size, &mut File::create(&copy)?))
                    .cannot("unpack", path)?;
            }
        }
        let place =
            label["run"].as_str().filter(|place| workspace::stays_inside(place) && Path::new(place).starts_with(ROOT));
        let run = StoredRun::open(&folder.path().join(place.ok_or_else(|| no_export(&"it names no run"))?))?;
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
