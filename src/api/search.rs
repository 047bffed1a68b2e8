//! `warrant.search`

use std::path::PathBuf;

use mlua::{BorrowedStr, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};
use serde_json::json;

use super::Module;
use super::vector::Vector;
use crate::bridge::context::Context;
use crate::bridge::from_json::returned;
use crate::bridge::options::{List, Options};
use crate::error::{Error, Result};
use crate::search::{self, Hit, bm25, nearest, trigrams};

const DEFAULT_HITS: usize = 10;
const DEFAULT_OFFSET: u32 = 5;

pub fn install(module: &Module) -> Result<()> {
    module.function("bm25", |_, (List(texts), Options(options)): (List<String>, _)| {
        Ok(TextIndex(bm25::Bm25::new(&texts, options)?))
    })?;
    module.function("load", |lua, path: PathBuf| {
        bm25::Bm25::load(&Context::of(lua).files.for_reading(path)).map(TextIndex)
    })?;
    module.function("merge", |lua, (List(rankings), offset): (List<List<Table>>, Option<u32>)| {
        let indices = |List(ranking): List<Table>| {
            ranking
                .iter()
                .map(|hit| {
                    hit.get::<usize>("index")?.checked_sub(1).ok_or_else(|| Error::item("an index counts from 1"))
                })
                .collect()
        };
        let rankings = rankings.into_iter().map(indices).collect::<Result<Vec<_>>>()?;
        Ok(hits(lua, &search::merge(&rankings, offset.unwrap_or(DEFAULT_OFFSET).into()))?)
    })?;
    module.function("trigrams", |_, text: BorrowedStr| Ok(Vector::new(trigrams::hashed(&text), false)))?;
    module.function("vectors", |_, List(vectors): List<Vector>| Ok(VectorIndex(nearest::Nearest::new(&vectors)?)))
}

struct TextIndex(bm25::Bm25);
struct VectorIndex(nearest::Nearest);

impl UserData for TextIndex {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("search", |lua, index, (query, k): (BorrowedStr, Option<usize>)| {
            hits(lua, &index.0.search(&query, k.unwrap_or(DEFAULT_HITS)))
        });
        methods.add_method("save", |lua, index, path: PathBuf| {
            Ok(index.0.save(&Context::of(lua).files.for_writing(path)?)?)
        });
        methods.add_meta_method(MetaMethod::Len, |_, index, ()| Ok(index.0.len()));
        methods.add_meta_method(MetaMethod::ToString, |_, index, ()| Ok(format!("bm25({} texts)", index.0.len())));
    }
}

impl UserData for VectorIndex {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("search", |lua, index, (query, k): (Vector, Option<usize>)| {
            hits(lua, &index.0.search(&query, k.unwrap_or(DEFAULT_HITS))?)
        });
        methods.add_meta_method(MetaMethod::Len, |_, index, ()| Ok(index.0.len()));
        methods.add_meta_method(MetaMethod::ToString, |_, index, ()| Ok(format!("vectors({})", index.0.len())));
    }
}

fn hits(lua: &Lua, hits: &[Hit]) -> mlua::Result<Value> {
    let hits: Vec<_> = hits.iter().map(|hit| json!({ "index": hit.index + 1, "score": hit.score })).collect();
    Ok(returned(lua, &hits)?)
}
