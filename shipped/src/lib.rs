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

pub fn get(path: &str) -> Option<Cow<'static, [u8]>> {
    Some(Libraries::get(path).or_else(|| Scripts::get(path)).or_else(|| Samples::get(path))?.data)
}

pub fn paths() -> impl Iterator<Item = String> {
    Libraries::iter().chain(Scripts::iter()).chain(Samples::iter()).map(String::from)
}
