//! Writing an export. It is made to be sent to someone, so no key goes in, also from a run that holds one.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{CACHE, FORMAT, INDEX, input_name, outline_name, scrubbing};
use crate::cache::Cache;
use crate::error::{Error, OnFile, Result};
use crate::runs::manifest::{InputFile, MANIFEST, Manifest};
use crate::runs::stored::StoredRun;
use crate::{digest, secrets, terminal, workspace};

#[derive(Default, Serialize)]
pub struct Packed {
    pub inputs: Vec<String>,
    /// Files of keys, and inputs that hold a key.
    pub left_out: Vec<String>,
    /// Those of them without which there is no replay.
    pub needed: Vec<String>,
    /// The members whose keys were replaced.
    pub keys_hidden_in: Vec<String>,
    pub calls: usize,
    /// Calls of the run's that the cache no longer has.
    pub missing_calls: usize,
}

struct Packer<'a> {
    zip: ZipWriter<File>,
    output: &'a Path,
    /// The export's copy, whose digests are those of the files as they are packed.
    manifest: Manifest,
    packed: Packed,
}

/// Gives the zip in a file with no name. `output` is for messages.
pub fn pack(run: &StoredRun, cache: &Cache, with_inputs: bool, output: &Path) -> Result<(File, Packed)> {
    let scratch = workspace::scratch_folder()?;
    let (keys, calls_path) = (run.cache_keys(), scratch.path().join(CACHE));
    let calls = cache.extract(&keys, &calls_path)?;
    if !with_inputs {
        scrubbing::drop_requests(&calls_path)?;
    }
    let files = files_of(run)?;
    scrubbing::learn_keys(run, &files, with_inputs, &calls_path)?;

    let mut packer = Packer {
        zip: ZipWriter::new(tempfile::tempfile_in(&scratch).cannot("write", output)?),
        output,
        manifest: Manifest::read(&run.dir)?,
        packed: Packed { calls, missing_calls: keys.len() - calls, ..Packed::default() },
    };
    let manifest_path = run.dir.join(MANIFEST);
    files.iter().filter(|file| **file != manifest_path).try_for_each(|file| packer.add_own_file(run, file))?;
    for (position, input) in run.provenance().inputs.iter().enumerate().filter(|_| with_inputs) {
        packer.add_input(position, input)?;
    }
    packer.packed.keys_hidden_in.extend(scrubbing::hide_in_calls(&calls_path)?.then(|| CACHE.into()));
    packer.add(CACHE, open(&calls_path)?)?;
    packer.add_manifest(&manifest_path.to_string_lossy())?;
    packer.add(INDEX, json!({ "format": FORMAT, "run": run.dir }).to_string().as_bytes())?;

    let mut file = packer.zip.finish().map_err(io::Error::from).cannot("write", output)?;
    file.rewind().cannot("write", output)?;
    Ok((file, packer.packed))
}

fn files_of(run: &StoredRun) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(&run.dir).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>();
    let entries = entries.map_err(io::Error::from).cannot("read", &run.dir)?;
    Ok(entries.into_iter().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect())
}

fn open(path: &Path) -> Result<File> {
    File::open(path).cannot("read", path)
}

impl Packer<'_> {
    fn start(&mut self, name: &str) -> io::Result<&mut impl Write> {
        self.zip.start_file(name, SimpleFileOptions::default().large_file(true))?;
        Ok(&mut self.zip)
    }

    fn add(&mut self, name: &str, mut content: impl Read) -> Result<()> {
        let output = self.output;
        self.start(name).and_then(|member| io::copy(&mut content, member)).map(drop).cannot("write", output)
    }

    /// Gives the digest of what was packed.
    fn add_without_keys(&mut self, name: &str, file: &Path) -> Result<String> {
        let output = self.output;
        self.packed.keys_hidden_in.push(file.to_string_lossy().into());
        scrubbing::copy_without_keys(file, self.start(name).cannot("write", output)?)
    }

    fn add_own_file(&mut self, run: &StoredRun, file: &Path) -> Result<()> {
        let name = file.to_string_lossy();
        let lua = self.manifest.provenance.lua.iter().position(|entry| run.dir.join(entry.copy.to_string()) == file);
        if lua.is_none() && secrets::is_key_file(file.strip_prefix(&run.dir).unwrap_or(file)) {
            self.packed.left_out.push(name.into());
            return Ok(());
        }
        match lua {
            _ if !scrubbing::holds_key(file)? => self.add(&name, open(file)?),
            None => self.add_without_keys(&name, file).map(drop),
            Some(place) => {
                let source = run.lua_file(&run.provenance().lua[place].path)?;
                let text = secrets::hidden_lua(&source.text);
                self.manifest.provenance.lua[place].sha256 = digest::of_bytes(text.as_bytes()).into();
                self.packed.keys_hidden_in.push(name.to_string());
                self.add(&name, text.as_bytes())
            }
        }
    }

    fn add_input(&mut self, position: usize, input: &InputFile) -> Result<()> {
        let (path, name) = (input.path.to_string(), input_name(position));
        let (file, is_resumed) = (Path::new(&path), *input.resumed);
        match workspace::shipped::get(&path).filter(|sample| input.has_content(sample)) {
            Some(sample) => self.add(&name, &*sample)?,
            None if secrets::is_key_file(file) => return self.leave_out(position, path),
            // The run itself may have added to such a file, and has the calls to make it again.
            None if !input.matches(file) && is_resumed => {
                terminal::warn(&format!("{path} has changed since the run resumed from it, and is left out"));
                return Ok(());
            }
            None if !input.matches(file) => {
                return Err(Error::item(format!(
                    "{path} has changed since the run read it; use --no-inputs to export the run without its input files"
                )));
            }
            None if !is_resumed && secrets::seems_to_set_key(file) => return self.leave_out(position, path),
            None if !scrubbing::holds_key(file)? => self.add(&name, open(file)?)?,
            // Saved work is packed as this version would have written it.
            None if is_resumed => {
                self.manifest.provenance.inputs[position].sha256 = Some(self.add_without_keys(&name, file)?).into();
            }
            None => return self.leave_out(position, path),
        }
        self.packed.inputs.push(path);
        Ok(())
    }

    fn leave_out(&mut self, position: usize, path: String) -> Result<()> {
        self.manifest.provenance.inputs[position].left_out = true.into();
        match secrets::outline_of_file(Path::new(&path)) {
            Some(outline) => self.add(&outline_name(position), outline.as_bytes())?,
            None => self.packed.needed.push(path.clone()),
        }
        self.packed.left_out.push(path);
        Ok(())
    }

    fn add_manifest(&mut self, name: &str) -> Result<()> {
        let stored = self.manifest.to_text();
        self.manifest.hide_keys();
        let hidden = self.manifest.to_text();
        self.packed.keys_hidden_in.extend((hidden != stored).then(|| name.into()));
        self.add(name, hidden.as_bytes())
    }
}
