//! A workspace that holds what one run read, and nothing else. A replay works there, so it
//! overwrites nothing and finds nothing newer.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

use super::export::Export;
use super::manifest::{InputFile, ModelEntry};
use super::recorder::stored_text;
use super::stored::StoredRun;
use crate::error::{Error, OnFile, Result};
use crate::json::{fields, plain};
use crate::workspace::redirect::{self, Redirection};
use crate::workspace::{Origin, Source};
use crate::{secrets, terminal, workspace};

/// How far above the workspace a path may start.
const MOST_LEVELS: usize = 64;

pub struct Replica {
    root: TempDir,
    /// The workspace. It lies deep enough in `root` for every path that starts with `..`.
    pub folder: PathBuf,
    pub redirection: Redirection,
}

/// A relative path as the levels that it climbs, and the way down from there.
fn climb(path: &Path) -> (usize, PathBuf) {
    let (mut levels, mut rest) = (0, PathBuf::new());
    for part in path.components() {
        match part {
            Component::Normal(name) => rest.push(name),
            Component::ParentDir if !rest.pop() => levels += 1,
            _ => {}
        }
    }
    (levels, rest)
}

/// A stored Lua file lacks its keys. The workspace's file has them if it is otherwise the same, and else variables may.
fn with_keys(stored: Source) -> Source {
    let present =
        (stored.text.contains("[key") && Path::new(&stored.path).is_file()).then(|| Source::read(&stored.path));
    let present = present.and_then(Result::ok).inspect(secrets::learn_from_lua);
    let present = present.filter(|present| stored_text(present) == stored.text);
    Source { text: present.map_or_else(|| secrets::restored(&stored.text), |present| present.text), ..stored }
}

impl Replica {
    pub fn of(run: &StoredRun, export: Option<&Export>) -> Result<Self> {
        let provenance = run.provenance();
        let files = provenance.lua.iter().map(|file| &file.path).chain(provenance.inputs.iter().map(|file| &file.path));
        let flags = fields(&provenance.flags).map(|(_, value)| plain(value));
        let paths = files.map(ToString::to_string).chain(flags).chain(provenance.arguments.iter().cloned());
        let levels = paths.map(|path| climb(Path::new(&path)).0).max().unwrap_or(0).min(MOST_LEVELS);
        let root = workspace::scratch_folder()?;
        let folder = root.path().join("w/".repeat(levels + 1));
        std::fs::create_dir_all(&folder).cannot("create", &folder)?;
        let mut replica =
            Self { redirection: Redirection { root: root.path().into(), ..Default::default() }, root, folder };

        let sources: Vec<Source> = run.lua_files()?.into_values().map(with_keys).collect();
        let arguments = secrets::restored(&provenance.arguments.to_string());
        let texts = sources.iter().map(|source| &source.text).chain([&arguments]);
        for name in texts.flat_map(|text| secrets::variables_in(text)).collect::<BTreeSet<_>>() {
            terminal::note(&format!("the run had a key from {name}, which is not set here; cached calls need none"));
        }
        for source in sources {
            // As files, those that have changed since would pass for the user's edits.
            if matches!(source.origin, Origin::Shipped | Origin::Copied) {
                replica.redirection.shipped.insert(source.path.clone(), source.text.clone());
            }
            if source.origin != Origin::Shipped {
                workspace::write_whole(replica.add(&source.path)?, source.text.as_bytes())?;
            }
        }
        for (position, input) in provenance.inputs.iter().enumerate() {
            match *input.left_out {
                true => replica.add_left_out(&input.path, export.and_then(|export| export.outline(position))),
                false => replica.add_input(input, export.and_then(|export| export.input(position))),
            }?;
        }
        provenance.models.iter().try_for_each(|model| replica.add_model(model))?;
        Ok(replica)
    }

    fn place(&self, path: &Path) -> Result<PathBuf> {
        let (levels, rest) = climb(path);
        if path.is_absolute() {
            return Ok(redirect::mirrored(self.root.path(), path));
        }
        let above = self.folder.ancestors().nth(levels).filter(|above| above.starts_with(self.root.path().join("w")));
        above.map(|above| above.join(rest)).ok_or_else(|| Error::item(format!("{} climbs too far", path.display())))
    }

    fn add(&mut self, path: &str) -> Result<PathBuf> {
        let place = self.place(Path::new(path))?;
        self.redirection.copies.insert(path.into(), place.clone());
        Ok(place)
    }

    fn add_input(&mut self, input: &InputFile, packed: Option<PathBuf>) -> Result<()> {
        let path = input.path.to_string();
        let sample = workspace::shipped(&path).filter(|_| input.is_shipped());
        if sample.as_ref().is_some_and(|sample| input.has_content(sample)) {
            return Ok(());
        }
        let file = packed.unwrap_or_else(|| path.clone().into());
        if !input.matches(&file) {
            if !file.is_file() && sample.is_none() && !*input.resumed {
                return Err(Error::item(format!("the run read {path}, and there is no such file here")));
            }
            terminal::warn(&format!("{path} is no longer as the run read it"));
        }
        if file.is_file() { workspace::copy_file(&file, &self.add(&path)?) } else { Ok(()) }
    }

    /// An input that an export did not take, because of its keys.
    fn add_left_out(&mut self, path: &str, outline: Option<PathBuf>) -> Result<()> {
        let left_out = format!("the export left out {path}, which holds keys");
        let (file, sequel) = match outline {
            _ if Path::new(path).is_file() => (path.into(), "yours is used"),
            Some(outline) => (outline, "the replay reads [key] for each value, unless you put your own file there"),
            None => return Err(Error::item(format!("{left_out}; put your own copy there"))),
        };
        terminal::note(&format!("{left_out}; {sequel}"));
        workspace::copy_file(&file, &self.add(path)?)
    }

    /// Weights are linked for their size. An adapter is copied, since a command may write to it.
    fn add_model(&self, model: &ModelEntry) -> Result<()> {
        let is_folder = |path: &&Path| path.is_relative() && path.is_dir();
        if let Some(adapter) = model.adapter.as_deref().map(Path::new).filter(is_folder) {
            workspace::copy_folder(adapter, &self.place(adapter)?)?;
        }
        let Some(weights) = Some(Path::new(model.name.as_str())).filter(is_folder) else { return Ok(()) };
        let link = self.place(weights)?;
        if link.exists() {
            return workspace::copy_folder(weights, &link);
        }
        workspace::create_parent(&link)?;
        weights.canonicalize().and_then(|real| std::os::unix::fs::symlink(real, &link)).cannot("link", weights)
    }
}
