//! `warrant.sealed`

use std::collections::VecDeque;
use std::path::PathBuf;

use mlua::{Function, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Module;
use crate::bridge::context::Context;
use crate::bridge::from_json::{self, returned};
use crate::bridge::options::Options;
use crate::bridge::to_json;
use crate::error::{Error, Result};
use crate::formats::selection::Selection;
use crate::secrets;
use crate::store::sealed::{Receipt, Store};
use crate::validate::schema;

/// So many files are read at a time, on all threads.
const READ_AHEAD: usize = 128;

pub fn install(module: &Module) -> Result<()> {
    module.function("without_keys", |_, text: String| Ok(secrets::hidden(&text).into_owned()))?;
    module.function("open", |lua, (folder, Options(options)): (PathBuf, Options<OpenOptions>)| {
        let store = Store { folder: Context::of(lua).files.for_writing(&folder)? };
        if folder.as_os_str().is_empty() || store.folder.exists() && !store.folder.is_dir() {
            return Err(Error::setup(format!("a store is a folder, and '{}' is not one", folder.display())));
        }
        Ok(SealedStore { folder, store, schema: options.schema, may_adopt: options.adopt != Some(false) })
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OpenOptions {
    schema: Option<Json>,
    adopt: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FilesOptions {
    fields: Option<Selection>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct VerifyOptions {
    head: Option<String>,
    only: Option<String>,
}

struct SealedStore {
    /// As the script named it.
    folder: PathBuf,
    store: Store,
    schema: Option<Json>,
    may_adopt: bool,
}

impl UserData for SealedStore {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("folder", |_, sealed| Ok(sealed.folder.clone()));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods
            .add_method("write", |lua, sealed, (name, record): (String, Value)| Ok(sealed.write(lua, &name, &record)?));
        methods.add_method("read", |lua, sealed, name: String| {
            let record = read(&sealed.store, &name, &Selection::Whole(true)).map_err(|error| error.within(&name))?;
            Ok(from_json::data(lua, &record)?)
        });
        methods.add_method("files", |lua, sealed, Options(options): Options<FilesOptions>| {
            files(lua, sealed.store.clone(), options.fields.unwrap_or(Selection::Whole(true)))
        });
        methods.add_method("verify", |lua, sealed, Options(options): Options<VerifyOptions>| {
            Ok(returned(lua, &sealed.store.verify_part(options.head.as_deref(), options.only.as_deref())?)?)
        });
        methods
            .add_meta_method(MetaMethod::ToString, |_, sealed, ()| Ok(format!("sealed({})", sealed.folder.display())));
    }
}

impl SealedStore {
    fn write(&self, lua: &Lua, name: &str, record: &Value) -> Result<Value> {
        let mut record = to_json::convert(lua, record)?;
        secrets::hide_in(&mut record);
        if let Some(schema) = &self.schema
            && let errors @ [_, ..] = &schema::check(schema, &record)?.messages().collect::<Vec<_>>()[..]
        {
            return Err(Error::item(format!("{name} does not fit the store's schema:\n  {}", errors.join("\n  "))));
        }
        if !self.may_adopt {
            self.store.start_ledger(false)?;
        }
        let receipt = self.store.write(name, format!("{record:#}\n").as_bytes())?;
        returned(lua, &Receipt { path: self.folder.join(name), ..receipt })
    }
}

fn read(store: &Store, name: &str, selection: &Selection) -> Result<Json> {
    selection.of(&store.read(name)?).map_err(|error| Error::item(format!("it is not JSON: {error}")))
}

fn files(lua: &Lua, store: Store, selection: Selection) -> mlua::Result<Function> {
    let (mut names, mut ready) = (store.names(), VecDeque::new());
    lua.create_function_mut(move |lua, ()| {
        if ready.is_empty() {
            let next = names.by_ref().take(READ_AHEAD).collect::<Result<Vec<_>>>()?;
            ready = next.into_par_iter().map(|name| (read(&store, &name, &selection), name)).collect();
        }
        Ok(match ready.pop_front() {
            None => (None, Value::Nil, None),
            Some((Ok(record), name)) => (Some(name), from_json::data(lua, &record)?, None),
            Some((Err(error), name)) => {
                (Some(name), Value::Nil, Some(Context::of(lua).files.with_script_paths(&error.message)))
            }
        })
    })
}
