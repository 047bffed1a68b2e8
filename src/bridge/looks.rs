//! Notes what a task finds out about the disk without opening a file, while it has a transcript open.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use mlua::Lua;
use regex::Regex;

use super::context::Context;
use crate::workspace;

#[derive(Default)]
pub struct Looks {
    /// Whether these exist, and as what.
    pub probed: BTreeSet<String>,
    /// The names in these folders.
    pub listed: BTreeSet<String>,
}

fn note(lua: &Lua, path: &Path, among: fn(&mut Looks) -> &mut BTreeSet<String>) {
    if let Some(looks) = &*Context::of(lua).task.borrow().looks.borrow() {
        among(&mut looks.borrow_mut()).insert(workspace::relative(&path.to_string_lossy()));
    }
}

pub fn probed(lua: &Lua, path: impl AsRef<Path>) {
    note(lua, path.as_ref(), |looks| &mut looks.probed);
}

pub fn listed(lua: &Lua, folder: &Path) {
    note(lua, folder, |looks| &mut looks.listed);
}

/// For a file whose content counts, though it is no input of the run.
pub fn depends_on(lua: &Lua, path: impl AsRef<Path>) {
    if let Some(files) = &*Context::of(lua).task.borrow().files_read.borrow() {
        files.borrow_mut().insert(workspace::relative(&path.as_ref().to_string_lossy()));
    }
}

/// Takes a shell's command line, or one word of a program's. Each file that it names counts as read.
pub fn runs(lua: &Lua, command: &str) {
    if Context::of(lua).task.borrow().looks.borrow().is_some() {
        words(command).iter().filter(|word| Path::new(word).is_file()).for_each(|path| depends_on(lua, path));
    }
}

/// All that may be a path, but for where the output goes.
fn words(command: &str) -> BTreeSet<String> {
    static OUTPUT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#">+\s*('[^']*'|"[^"]*"|[^\s;&|)'"]+)"#).expect("a valid pattern"));
    let rest = OUTPUT.replace_all(command, " ");
    let pieces = rest.split(|c: char| c.is_whitespace() || ";&|<>()`'\"=".contains(c));
    let between_quotes = rest.split(['\'', '"']);
    let plain = pieces.chain(between_quotes).chain([command]).map(String::from);
    plain.chain(shlex::split(&rest).unwrap_or_default()).collect()
}
