//! An exported run: a zip of its folder, its inputs and the cached calls that it used.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::archive;
use super::cache::Cache;
use super::runs::{ROOT, StoredRun};
use crate::error::{Error, OnFile, Result};
use crate::json::{items, plain};
use crate::{digest, terminal, workspace};

const FORMAT: u64 = 1;
const LABEL: &str = "export.json";
const MAX_LABEL_BYTES: u64 = 1 << 16;
const CACHE: &str = "cache.sqlite";

#[derive(Serialize)]
pub struct Packed {
    pub inputs: Vec<String>,
    pub calls: usize,
    /// Calls of the run's that the cache no longer has.
    pub missing_calls: usize,
}

fn input_name(position: usize) -> String {
    format!("inputs/{position}")
}

pub fn pack(run: &StoredRun, cache: &Cache, with_inputs: bool, output: &Path) -> Result<Packed> {
    let scratch = workspace::scratch_folder()?;
    let mut zip = ZipWriter::new(tempfile::tempfile_in(&scratch).cannot("write", output)?);
    let mut add = |name: &str, mut content: Box<dyn Read>| {
        let options = SimpleFileOptions::default().large_file(true);
        zip.start_file(name, options)
            .map_err(io::Error::from)
            .and_then(|()| io::copy(&mut content, &mut zip))
            .cannot("write", output)
    };
    let open = |path: &Path| File::open(path).cannot("read", path).map(Box::new);

    add(LABEL, Box::new(Cursor::new(json!({ "format": FORMAT, "run": run.dir }).to_string())))?;
    for entry in WalkDir::new(&run.dir).sort_by_file_name() {
        let entry = entry.map_err(io::Error::from).cannot("read", &run.dir)?;
        if entry.file_type().is_file() {
            add(&entry.path().to_string_lossy(), open(entry.path())?)?;
        }
    }
    let mut inputs = Vec::new();
    for (position, input) in items(&run.provenance()["inputs"]).enumerate().filter(|_| with_inputs) {
        let path = plain(&input["path"]);
        let sample = workspace::shipped(&path).filter(|sample| input["sha256"] == digest::of_bytes(sample));
        match sample {
            Some(sample) => add(&input_name(position), Box::new(Cursor::new(sample)))?,
            None if is_as_it_was(input, Path::new(&path)) => add(&input_name(position), open(Path::new(&path))?)?,
            // The run itself may have added to such a file, and has the calls to make it again.
            None if input["resumed"] == true => {
                terminal::warn(&format!("{path} has changed since the run took it up, and is left out"));
                continue;
            }
            None => {
                return Err(Error::item(format!("{path} is no longer as the run read it; --no-inputs packs the rest")));
            }
        };
        inputs.push(path);
    }
    let (keys, calls_path) = (run.cache_keys(), scratch.path().join(CACHE));
    let calls = cache.extract(&keys, &calls_path)?;
    add(CACHE, open(&calls_path)?)?;

    let mut file = zip.finish().map_err(io::Error::from).cannot("write", output)?;
    file.rewind().cannot("write", output)?;
    workspace::write_whole(output, file)?;
    Ok(Packed { inputs, calls, missing_calls: keys.len() - calls })
}

/// `input` is an entry of a manifest's `provenance.inputs`.
pub fn is_as_it_was(input: &Value, file: &Path) -> bool {
    file.is_file() && digest::of_file(file).is_ok_and(|digest| input["sha256"] == digest)
}

pub fn is_export(path: &Path) -> bool {
    File::open(path)
        .ok()
        .and_then(|file| ZipArchive::new(file).ok())
        .is_some_and(|zip| zip.index_for_name(LABEL).is_some())
}

/// An export, unpacked for as long as this lives.
pub struct Bundle {
    pub run: StoredRun,
    folder: TempDir,
}

impl Bundle {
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

    /// Copies the run to where it lay in its own workspace, unless that place is taken.
    pub fn keep_run(&self) -> Result<()> {
        let place = self.run.dir.strip_prefix(&self.folder).expect("it lies in the folder");
        if place.exists() { Ok(()) } else { workspace::copy_folder(&self.run.dir, place) }
    }
}
