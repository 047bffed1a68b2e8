//! The workspace's copies of shipped files: which version each was made from, and how it stands to today's file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Files, module_name, shipped, stays_inside, write_whole};
use crate::digest;
use crate::error::{Error, OnFile, Result};

/// Not under `.warrant/`, which git ignores, and not in the copy, which must stay identical to the shipped file.
pub const RECORDS_FILE: &str = "warrant-edits.json";

/// What `warrant edit` copied.
#[derive(Deserialize, Serialize)]
struct Record {
    version: String,
    sha256: String,
}

/// By the copy's path.
#[derive(Default, Deserialize, Serialize)]
pub struct Records(BTreeMap<String, Record>);

/// How a copy stands. `None` means that it has no record, and nothing else tells.
#[derive(Serialize)]
pub struct Status {
    /// What `warrant edit` calls it.
    pub name: String,
    pub path: String,
    /// The version of warrant that it was copied from.
    pub version: Option<String>,
    pub edited: Option<bool>,
    /// The shipped file has changed since the copy was made, or is gone.
    pub stale: Option<bool>,
    /// A shipped file has this path.
    pub shipped: bool,
    /// If none has, the shipped file that it most resembles.
    pub resembles: Option<String>,
}

impl Records {
    pub fn read() -> Result<Self> {
        if !Path::new(RECORDS_FILE).exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&Files::default().read_text(RECORDS_FILE)?)
            .map_err(|error| Error::item(format!("{RECORDS_FILE} is damaged: {error}; repair or delete it")))
    }

    pub fn status(&self, path: &str) -> Result<Status> {
        let (own, shipped, record) = (own_text(path)?, shipped_text(path), self.0.get(path));
        let differs = |text: &str| record.map(|record| record.sha256 != digest::of_bytes(text.as_bytes()));
        let resembles = shipped.is_none().then(|| shipped_lookalike(path, &own)).flatten();
        let (edited, stale) = match &shipped {
            Some(shipped) if *shipped == own => (Some(false), Some(false)),
            Some(shipped) => (differs(&own), differs(shipped)),
            None => (differs(&own), (record.is_some() || resembles.is_some()).then_some(true)),
        };
        let (version, shipped) = (record.map(|record| record.version.clone()), shipped.is_some());
        Ok(Status { name: name_of(path), path: path.into(), version, edited, stale, shipped, resembles })
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.0.keys().filter(|path| stays_inside(path)).cloned()
    }
}

/// Copies a shipped file into the workspace, and records its version.
pub fn create(path: &str) -> Result<()> {
    // Two commands at once would otherwise lose one of their records.
    let workspace = File::open(".").cannot("read", ".")?;
    let _ = workspace.lock();
    let mut records = Records::read()?;
    let sha256 = digest::of_bytes(shipped_text(path).unwrap_or_default().as_bytes());
    records.0.insert(path.into(), Record { version: crate::VERSION.into(), sha256 });
    write_whole(RECORDS_FILE, format!("{:#}\n", serde_json::json!(records)).as_bytes())?;
    write_whole(path, &*shipped::get(path).unwrap_or_default())
}

/// Git may have changed the line ends, which is no edit.
fn comparable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace("\r\n", "\n")
}

pub fn own_text(path: &str) -> Result<String> {
    Files::default().read_decoded(path).map(|bytes| comparable(&bytes))
}

pub fn shipped_text(path: &str) -> Option<String> {
    shipped::get(path).map(|bytes| comparable(&bytes))
}

/// `lib/claims/verdict.lua`, `claims/verdict` and `claims verdict` are all `claims.verdict`.
pub fn dotted(name: &str) -> String {
    let name = name.trim_start_matches("./").trim_end_matches(".lua");
    let name = ["lib/", "scripts/"].iter().find_map(|folder| name.strip_prefix(folder)).unwrap_or(name);
    name.replace(['/', ' '], ".")
}

/// The path itself if it is no Lua file, or if a module and a script would share the name.
pub fn name_of(path: &str) -> String {
    let namesake = match path.split_once('/') {
        Some(("lib", rest)) => format!("scripts/{rest}"),
        Some(("scripts", rest)) => format!("lib/{rest}"),
        _ => String::new(),
    };
    let is_shared = Path::new(&namesake).exists() || shipped::get(&namesake).is_some();
    if path.ends_with(".lua") && !is_shared { dotted(path) } else { path.into() }
}

/// `lib/a.lua` also shadows `lib/a/init.lua`, since `require` looks for it first.
pub fn shadows_shipped(path: &str) -> bool {
    let as_folder =
        || module_name(path).and_then(|_| shipped::get(&format!("{}/init.lua", path.strip_suffix(".lua")?)));
    shipped::get(path).or_else(as_folder).is_some()
}

/// The shipped Lua file that has most of this text's lines, if one has a good part of them. It finds a module that has
/// moved or been renamed, with no table of old names.
pub fn shipped_lookalike(path: &str, text: &str) -> Option<String> {
    const MIN_SHARE: f64 = 0.4;
    const MIN_LINES: usize = 3;
    /// Shorter lines, such as `end`, are in every file.
    const MIN_LINE_BYTES: usize = 12;
    let is_telling =
        |line: &&str| line.len() >= MIN_LINE_BYTES && !line.starts_with("--") && !line.contains("require(");
    let lines: BTreeSet<&str> = text.lines().map(str::trim).filter(is_telling).collect();
    let shared = |other: &str| {
        let text = shipped_text(other).unwrap_or_default();
        text.lines().map(str::trim).filter(|line| lines.contains(line)).collect::<BTreeSet<_>>().len()
    };
    let others =
        shipped::paths().filter(|other| other.ends_with(".lua") && other.split('/').next() == path.split('/').next());
    let (count, best) = others.map(|other| (shared(&other), other)).max()?;
    (count >= MIN_LINES && count as f64 >= MIN_SHARE * lines.len() as f64).then_some(best)
}
