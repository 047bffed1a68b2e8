//! Documentation read from the LuaLS annotations in `lib/`, the same that editors read.

mod parse;
pub mod render;

use crate::error::{Error, Result};
use crate::text::suggest;
use crate::workspace::{self, Files};

pub struct Module {
    /// As it is required.
    pub name: String,
    pub text: String,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Function,
    Value,
    Class,
}

#[derive(serde::Serialize)]
pub struct Entry {
    pub kind: EntryKind,
    /// `json.encode`, `Nli:score` or `warrant.Scores`.
    pub name: String,
    pub text: String,
    /// A function's parameters or a class's fields.
    pub members: Vec<Member>,
    pub returns: Vec<Member>,
}

#[derive(serde::Serialize)]
pub struct Member {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub text: String,
}

pub enum Topic<'a> {
    Module(&'a Module),
    Entry(&'a Entry),
}

pub struct Catalog {
    pub modules: Vec<Module>,
}

impl Catalog {
    /// The shipped libraries, and the workspace's over them.
    pub fn read() -> Self {
        let module =
            |path: &String| Some(parse::module(workspace::module_name(path)?, &Files::default().read_text(path).ok()?));
        Self { modules: Files::default().lua_paths("lib").iter().filter_map(module).collect() }
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.modules.iter().flat_map(|module| &module.entries)
    }

    pub fn methods_of<'a>(&'a self, class: &str) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let prefix = format!("{}:", class.rsplit('.').next().unwrap_or_default());
        self.entries().filter(move |entry| entry.name.starts_with(&prefix))
    }

    /// By whole name, else by the end of one. Case, `warrant.`, and `:` for `.` make no difference.
    pub fn find(&self, query: &str) -> Result<Vec<Topic<'_>>> {
        let plain = |name: &str| name.to_lowercase().replace([':', '/'], ".").trim_start_matches("warrant.").to_owned();
        let wanted = plain(query.trim_end_matches("()"));
        let mut named: Vec<(Vec<String>, Topic)> = Vec::new();
        for module in &self.modules {
            named.push((vec![plain(&module.name)], Topic::Module(module)));
            for entry in &module.entries {
                let own = entry.name.rsplit_once('.').map_or(&*entry.name, |(_, own)| own);
                let in_module = (entry.kind != EntryKind::Class).then(|| plain(&format!("{}.{own}", module.name)));
                named.push((std::iter::once(plain(&entry.name)).chain(in_module).collect(), Topic::Entry(entry)));
            }
        }
        let known: Vec<String> = named.iter().map(|(names, _)| names[0].clone()).collect();
        let (whole, others): (Vec<_>, Vec<_>) = named.into_iter().partition(|(names, _)| names.contains(&wanted));
        let ending = format!(".{wanted}");
        let by_end = others.into_iter().filter(|(names, _)| names.iter().any(|name| name.ends_with(&ending)));
        let found: Vec<_> = if whole.is_empty() { by_end.collect() } else { whole };
        if found.is_empty() {
            let hint = suggest::near_miss(&wanted, known).unwrap_or_else(|| "; 'warrant doc' lists the modules".into());
            return Err(Error::item(format!("nothing is documented as '{query}'{hint}")));
        }
        Ok(found.into_iter().map(|(_, topic)| topic).collect())
    }
}
