//! Tab completion of module names, globals, fields and methods. It never calls the user's functions.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

use mlua::{Lua, Table, Value};
use regex::Regex;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use crate::bridge::options::named_fields;
use crate::reference::Catalog;
use crate::workspace::Files;

/// Guards against a table that is its own `__index`.
const MAX_INHERITANCE: usize = 32;

static REQUIRE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"require\s*\(?\s*["']([\w.]*)$"#).expect("a valid pattern"));
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:(?<owner>[A-Za-z_]\w*(?:\.\w+|\[\d+\])*)(?<separator>[.:]))?(?<start>\w*)$")
        .expect("a valid pattern")
});

pub struct Completion {
    pub lua: Lua,
    pub catalog: Rc<Catalog>,
}

impl Completion {
    /// The part that has been typed, and the names that it could become.
    fn choices<'a>(&self, line: &'a str) -> (&'a str, BTreeSet<String>) {
        if let Some(found) = REQUIRE.captures(line) {
            return (found.extract::<1>().1[0], Files::default().module_names().into_iter().collect());
        }
        if line.starts_with(':') && !line.contains(' ') {
            return (line, [":help", ":quit", ":reload"].map(String::from).into());
        }
        let found = NAME.captures(line).expect("the pattern matches the empty string");
        let owner =
            found.name("owner").map_or(Value::Table(self.lua.globals()), |path| resolve(&self.lua, path.as_str()));
        let only_methods = found.name("separator").is_some_and(|separator| separator.as_str() == ":");
        (found.name("start").map_or("", |start| start.as_str()), self.members(&owner, only_methods))
    }

    fn members(&self, owner: &Value, only_methods: bool) -> BTreeSet<String> {
        let table = match owner {
            Value::UserData(_) => return self.documented_members(owner, only_methods),
            Value::Table(table) => Some(table.clone()),
            Value::String(_) => self.lua.globals().get("string").ok(),
            _ => None,
        };
        let fields = table.into_iter().flat_map(with_ancestors).flat_map(|table| named_fields(&table));
        let names = fields.filter(|(_, value)| !only_methods || value.is_function()).map(|(name, _)| name);
        names.filter(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_')).collect()
    }

    /// A native object cannot list its members, but its annotations do.
    fn documented_members(&self, object: &Value, only_methods: bool) -> BTreeSet<String> {
        let class = class_of(object).unwrap_or_default();
        let methods = self.catalog.methods_of(&class).filter_map(|method| method.name.rsplit(':').next());
        let fields = self
            .catalog
            .entries()
            .filter(|entry| !only_methods && entry.name == class)
            .flat_map(|class| &class.members);
        methods.chain(fields.map(|field| field.name.trim_end_matches('?'))).map(String::from).collect()
    }
}

/// The annotated class of a native object, which has the name of its Rust type.
pub fn class_of(object: &Value) -> Option<String> {
    Some(format!("warrant.{}", object.as_userdata()?.type_name().ok()?.to_string_lossy()))
}

/// The value at a path such as `rows[1].scores`, or nil.
pub fn resolve(lua: &Lua, path: &str) -> Value {
    let child = |parent: Value, key: &str| {
        let get =
            |table: Table| key.parse::<i64>().map_or_else(|_| table.raw_get(key), |index| table.raw_get(index)).ok();
        with_ancestors(parent.as_table()?.clone()).filter_map(get).find(|value: &Value| !value.is_nil())
    };
    let mut keys = path.split(['.', '[', ']']).filter(|key| !key.is_empty());
    keys.try_fold(Value::Table(lua.globals()), child).unwrap_or(Value::Nil)
}

fn with_ancestors(table: Table) -> impl Iterator<Item = Table> {
    std::iter::successors(Some(table), |table| table.metatable()?.raw_get("__index").ok()).take(MAX_INHERITANCE)
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let (typed, names) = self.choices(&line[..cursor]);
        Ok((cursor - typed.len(), names.into_iter().filter(|name| name.starts_with(typed)).collect()))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
