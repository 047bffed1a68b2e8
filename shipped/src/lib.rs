//! The files that are compiled into the binary.
//!
//! With debug assertions they are read from the checkout instead. This is a crate of its own so that
//! it can have those while the kernels, which they slow, do not.

use std::borrow::Cow;

use rust_embed::Embed;

#[derive(Embed)]
#[folder = "../lib"]
#[prefix = "lib/"]
struct Libraries;

#[derive(Embed)]
#[folder = "../scripts"]
#[prefix = "scripts/"]
struct Scripts;

#[derive(Embed)]
#[folder = "../data"]
#[prefix = "data/"]
struct Samples;

#[derive(Embed)]
#[folder = "../configs"]
#[prefix = "configs/"]
struct Configs;

#[derive(Embed)]
#[folder = "../dashboard"]
struct Dashboard;

/// A file of the dashboard, and its media type. The workspace cannot replace these.
pub fn asset(path: &str) -> Option<(Cow<'static, [u8]>, String)> {
    let file = Dashboard::get(path)?;
    Some((file.data, file.metadata.mimetype().into()))
}

pub fn get(path: &str) -> Option<Cow<'static, [u8]>> {
    let folders = [Libraries::get, Scripts::get, Samples::get, Configs::get];
    Some(folders.iter().find_map(|get| get(path))?.data)
}

pub fn paths() -> impl Iterator<Item = String> {
    Libraries::iter().chain(Scripts::iter()).chain(Samples::iter()).chain(Configs::iter()).map(String::from)
}
