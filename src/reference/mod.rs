//! Documentation read from the LuaLS annotations in `lib/`, the same that editors read.

pub mod markdown;
mod parse;
pub mod plain_text;

use crate::error::{Error, Result};
use crate::text::suggest;
use crate::workspace::{self, Files, shipped};

#[derive(serde::Serialize)]
pub struct Module {
    /// As it is required.
    pub name: String,
    pub text: String,
    pub entries: Vec<Entry>,
    /// It is not for users, so it is in no list. It can still be looked up by name.
    #[serde(skip)]
    pub is_internal: bool,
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
    /// The class whose fields this one has too.
    #[serde(skip)]
    pub parent: Option<String>,
}

impl Entry {
    fn signature(&self) -> String {
        self.signature_with(|parameter| parameter.name.clone())
    }

    fn signature_with(&self, show_parameter: fn(&Member) -> String) -> String {
        if self.kind != EntryKind::Function {
            return self.name.clone();
        }
        let parameters: Vec<String> = self.members.iter().map(show_parameter).collect();
        let returns: Vec<&str> = self.returns.iter().map(|member| member.type_name.as_str()).collect();
        let arrow = if returns.is_empty() { "" } else { " -> " };
        format!("{}({}){arrow}{}", self.name, parameters.join(", "), returns.join(", "))
    }

    /// Parameters or fields, then the return values that have a description.
    fn details(&self) -> impl Iterator<Item = (&str, &Member)> {
        let returns = self.returns.iter().filter(|member| !member.text.is_empty()).map(|member| ("returns", member));
        self.members.iter().map(|member| (member.name.as_str(), member)).chain(returns)
    }

    /// Whether the type of a parameter, field or result names this class.
    fn uses(&self, class: &Entry) -> bool {
        let types = self.members.iter().chain(&self.returns).map(|member| &member.type_name).chain(&self.parent);
        class.kind == EntryKind::Class
            && types
                .flat_map(|name| name.split(|c: char| !c.is_alphanumeric() && c != '.'))
                .any(|name| name == class.name)
    }
}

#[derive(serde::Serialize)]
pub struct Member {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub text: String,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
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
        let files = Files::default();
        let module = |path: &String| {
            let mut module = parse::module(workspace::module_name(path)?, &files.read_text(path).ok()?);
            // The shipped file decides, so the user's own modules are always listed.
            module.is_internal = shipped::get(path).is_some_and(|text| !text.starts_with(b"---"));
            Some(module)
        };
        Self { modules: files.lua_paths("lib").iter().filter_map(module).collect() }
    }

    /// The modules that are for users: all of them, or those in one folder of `lib/`, such as `claims`.
    pub fn listed(&self, folder: Option<&str>) -> Vec<&Module> {
        let is_inside = |module: &&Module| {
            folder.is_none_or(|folder| module.name == folder || module.name.starts_with(&format!("{folder}.")))
        };
        self.modules.iter().filter(|module| !module.is_internal).filter(is_inside).collect()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.modules.iter().flat_map(|module| &module.entries)
    }

    pub fn methods_of<'a>(&'a self, class: &str) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let prefix = format!("{}:", class.rsplit('.').next().unwrap_or_default());
        self.entries().filter(move |entry| entry.name.starts_with(&prefix))
    }

    /// By whole name, else by the end of one. What is internal needs its whole name, and comes last.
    /// Case, `warrant.`, and `:` for `.` make no difference.
    pub fn find(&self, query: &str) -> Result<Vec<Topic<'_>>> {
        let plain = |name: &str| name.to_lowercase().replace([':', '/'], ".").trim_start_matches("warrant.").to_owned();
        let wanted = plain(query.trim_end_matches("()"));
        let mut matches = Vec::new();
        let mut known = Vec::new();
        for module in &self.modules {
            let entries = module.entries.iter().map(|entry| {
                let own = entry.name.rsplit_once('.').map_or(&*entry.name, |(_, own)| own);
                let in_module = (entry.kind != EntryKind::Class).then(|| plain(&format!("{}.{own}", module.name)));
                (std::iter::once(plain(&entry.name)).chain(in_module).collect(), Topic::Entry(entry))
            });
            for (names, topic) in std::iter::once((vec![plain(&module.name)], Topic::Module(module))).chain(entries) {
                let is_whole = names.contains(&wanted);
                if is_whole || !module.is_internal && names.iter().any(|name| name.ends_with(&format!(".{wanted}"))) {
                    matches.push(((!is_whole, module.is_internal), topic));
                }
                known.extend(names.into_iter().take(1));
            }
        }
        let Some(best) = matches.iter().map(|(rank, _)| *rank).min() else {
            let hint = suggest::module_near_miss(&wanted, &known)
                .unwrap_or_else(|| "; 'warrant doc' lists the modules".into());
            return Err(Error::item(format!("nothing is documented as '{query}'{hint}")));
        };
        Ok(matches.into_iter().filter(|(rank, _)| *rank == best).map(|(_, topic)| topic).collect())
    }
}

fn first_sentence(text: &str) -> String {
    crate::text::sentences(text, &[]).first().map(|first| first.text.replace('\n', " ")).unwrap_or_default()
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
