//! The Lua, the samples and the dashboard. A release or a package holds them; any other build reads them from
//! the checkout, so that an edit needs no build.

use std::borrow::Cow;

use crate::workspace::stays_inside;

/// A workspace file of the same path wins over a file in one of these. The dashboard cannot be replaced.
const FOLDERS: [&str; 4] = ["lib", "scripts", "data", "configs"];
const PAGES: &str = "src/dashboard/pages";

pub fn get(path: &str) -> Option<Cow<'static, [u8]>> {
    let (folder, rest) = path.trim_start_matches("./").split_once('/')?;
    (FOLDERS.contains(&folder) && stays_inside(rest)).then(|| contents::get(folder, rest))?
}

pub fn paths() -> impl Iterator<Item = String> {
    FOLDERS
        .into_iter()
        .flat_map(|folder| contents::names(folder).into_iter().map(move |name| format!("{folder}/{name}")))
}

/// A file of the dashboard, and its media type.
pub fn asset(path: &str) -> Option<(Cow<'static, [u8]>, String)> {
    let content = stays_inside(path).then(|| contents::get(PAGES, path))??;
    Some((content, mime_guess::from_path(path).first_or_octet_stream().to_string()))
}

#[cfg(embedded)]
mod contents {
    use std::borrow::Cow;

    use include_dir::{Dir, include_dir};

    static FOLDERS: [(&str, Dir); 5] = [
        ("lib", include_dir!("$CARGO_MANIFEST_DIR/lib")),
        ("scripts", include_dir!("$CARGO_MANIFEST_DIR/scripts")),
        ("data", include_dir!("$CARGO_MANIFEST_DIR/data")),
        ("configs", include_dir!("$CARGO_MANIFEST_DIR/configs")),
        (super::PAGES, include_dir!("$CARGO_MANIFEST_DIR/src/dashboard/pages")),
    ];

    fn named(folder: &str) -> Option<&'static Dir<'static>> {
        FOLDERS.iter().find(|(name, _)| *name == folder).map(|(_, dir)| dir)
    }

    pub fn get(folder: &str, path: &str) -> Option<Cow<'static, [u8]>> {
        Some(named(folder)?.get_file(path)?.contents().into())
    }

    pub fn names(folder: &str) -> Vec<String> {
        let (mut pending, mut names) = (Vec::from_iter(named(folder)), Vec::new());
        while let Some(dir) = pending.pop() {
            pending.extend(dir.dirs());
            names.extend(dir.files().map(|file| file.path().to_string_lossy().into_owned()));
        }
        names
    }
}

#[cfg(not(embedded))]
mod contents {
    use std::borrow::Cow;
    use std::path::{Path, PathBuf};

    fn root(folder: &str) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)
    }

    pub fn get(folder: &str, path: &str) -> Option<Cow<'static, [u8]>> {
        std::fs::read(root(folder).join(path)).ok().map(Cow::Owned)
    }

    pub fn names(folder: &str) -> Vec<String> {
        let root = root(folder);
        let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.filter_map(|file| Some(file.path().strip_prefix(&root).ok()?.to_str()?.into())).collect()
    }
}
