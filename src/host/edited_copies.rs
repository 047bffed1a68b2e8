//! What a failed run says about the edited copies that it loaded, since the fault is often in one of them.

use std::collections::BTreeMap;

use mlua::{Table, Value};

use super::Host;
use crate::bridge::options::named_fields;
use crate::error::{Error, Kind};
use crate::text::suggest;
use crate::workspace::copies::{self, Records};
use crate::workspace::{self, Origin, Source};

const MAX_FIELDS_SHOWN: usize = 5;
const MAX_DEPTH: usize = 3;

/// Adds the list of edited copies to an error, unless the user or the script asked for the stop.
pub fn explain(host: &Host, error: Error) -> Error {
    match error.kind {
        Kind::Interrupted | Kind::Exit(_) => error,
        _ => Error { hint: describe(host), ..error },
    }
}

/// `None` if the run has loaded no edited copy.
pub fn describe(host: &Host) -> Option<String> {
    let is_edited = |source: &&Source| match source.origin {
        Origin::Workspace => copies::shadows_shipped(&source.path),
        origin => origin == Origin::Edited,
    };
    let paths: Vec<String> =
        host.context.recorder().lua.values().filter(is_edited).map(|source| source.path.clone()).collect();
    if paths.is_empty() {
        return None;
    }
    if host.context.files.replay_folder().is_some() {
        return Some(format!("the stored run loaded these edited copies of shipped files: {}", paths.join(", ")));
    }
    let (records, unedited) = (Records::read().unwrap_or_default(), Host::with_only_shipped_lua().ok());
    let mut lines = vec!["these edited copies of shipped files were loaded:".to_owned()];
    for path in &paths {
        lines.push(format!("  {path} (to see its changes: warrant edit --diff {})", copies::name_of(path)));
        if records.status(path).is_ok_and(|status| status.stale == Some(true)) {
            lines.push("    it is stale: the shipped file has changed since it was copied".into());
        }
        let missing = unedited.as_ref().and_then(|unedited| compare_module(host, unedited, path)).unwrap_or_default();
        lines.extend(missing.iter().take(MAX_FIELDS_SHOWN).map(|line| format!("    {line}")));
    }
    Some(lines.join("\n"))
}

/// `None` for a script, and for a copy that has failed to load.
fn compare_module(host: &Host, unedited: &Host, path: &str) -> Option<Vec<String>> {
    let name = workspace::module_name(path)?;
    let own: Value = host.loaded_modules().ok()?.raw_get(name.as_str()).ok().filter(|own: &Value| !own.is_nil())?;
    match (unedited.require(&name).ok()?, own) {
        (Value::Table(shipped), Value::Table(own)) => Some(missing_fields(&shipped, &own, "", 1)),
        (shipped, own) if shipped.type_name() == own.type_name() => None,
        (shipped, _) => Some(vec![format!("it does not return a {}, as the shipped module does", shipped.type_name())]),
    }
}

/// In an inner table, such as a list of labels, a field that is simply gone was probably removed on purpose.
fn missing_fields(shipped: &Table, own: &Table, prefix: &str, depth: usize) -> Vec<String> {
    let [shipped, own] = [shipped, own].map(|table| named_fields(table).collect::<BTreeMap<_, _>>());
    let added = || own.keys().filter(|name| !shipped.contains_key(*name));
    let (mut misspelt, mut absent) = (Vec::new(), Vec::new());
    for (name, value) in &shipped {
        match (value, own.get(name), suggest::nearest(name, added())) {
            (_, None, Some(typed)) => misspelt.push(format!(
                "it has no field '{prefix}{name}', which the shipped module has; is '{prefix}{typed}' a typo for it?"
            )),
            (_, None, None) if depth == 1 => {
                absent.push(format!("it has no field '{name}', which the shipped module has"))
            }
            (Value::Table(shipped), Some(Value::Table(own)), _) if depth < MAX_DEPTH => {
                misspelt.extend(missing_fields(shipped, own, &format!("{prefix}{name}."), depth + 1));
            }
            _ => {}
        }
    }
    [misspelt, absent].concat()
}
