//! `warrant.cluster`

use std::num::NonZeroUsize;

use mlua::{FromLua, Lua, MetaMethod, UserData, UserDataMethods, Value};
use serde::Deserialize;
use serde_json::json;

use super::Module;
use super::vector::Vector;
use crate::bridge::context::Context;
use crate::bridge::from_json::returned;
use crate::bridge::options::{List, Options};
use crate::cluster::tfidf::TfIdf;
use crate::cluster::{Sparse, kmeans};
use crate::error::{Error, Result};
use crate::metrics::geometry;

const DEFAULT_STARTS: usize = 10;
const DEFAULT_TERMS: usize = 10;

pub fn install(module: &Module) -> Result<()> {
    module.function("tfidf", |_, (List(texts), Options(options))| Ok(TermMatrix(TfIdf::new(&texts, &options))))?;
    module.function("kmeans", group)
}

struct TermMatrix(TfIdf);

impl UserData for TermMatrix {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("terms", |lua, Self(matrix), (List(places), count): (List<usize>, Option<usize>)| {
            let row = |place: &usize| place.checked_sub(1).filter(|row| *row < matrix.rows.len());
            let rows: Option<Vec<usize>> = places.iter().map(row).collect();
            let rows = rows.ok_or_else(|| Error::item(format!("the texts are 1 to {}", matrix.rows.len())))?;
            let terms = matrix.heaviest(&rows, count.unwrap_or(DEFAULT_TERMS));
            let terms: Vec<_> = terms.iter().map(|(term, weight)| json!({ "term": term, "weight": weight })).collect();
            Ok(returned(lua, &terms)?)
        });
        methods.add_meta_method(MetaMethod::Len, |_, Self(matrix), ()| Ok(matrix.rows.len()));
        methods.add_meta_method(MetaMethod::ToString, |_, Self(matrix), ()| {
            Ok(format!("tfidf({} texts, {} terms)", matrix.rows.len(), matrix.terms.len()))
        });
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KmeansOptions {
    starts: Option<NonZeroUsize>,
    seed: Option<u64>,
}

fn group(lua: &Lua, (points, k, Options(options)): (Value, usize, Options<KmeansOptions>)) -> Result<Value> {
    if k == 0 {
        return Err(Error::item("k must be 1 or more"));
    }
    let points: Vec<Sparse> = match points.as_userdata().and_then(|object| object.borrow::<TermMatrix>().ok()) {
        Some(matrix) => matrix.0.rows.clone(),
        None => {
            let List(vectors) = List::<Vector>::from_lua(points, lua)?;
            vectors.iter().try_for_each(|vector| geometry::same_length(&vectors[0], vector))?;
            vectors.iter().map(|vector| vector.iter().copied().enumerate().collect()).collect()
        }
    };
    let starts = options.starts.map_or(DEFAULT_STARTS, NonZeroUsize::get);
    let found = kmeans::cluster(&points, k, starts, options.seed.unwrap_or(Context::of(lua).seed));
    let places = |cluster: &Vec<usize>| cluster.iter().map(|index| index + 1).collect::<Vec<_>>();
    returned(
        lua,
        &json!({ "clusters": found.clusters.iter().map(places).collect::<Vec<_>>(), "inertia": found.inertia }),
    )
}
