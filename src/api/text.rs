//! `warrant.text`

use mlua::{BorrowedStr as Str, Lua, LuaString, Value};
use serde::Deserialize;

use super::Module;
use crate::bridge::from_json::returned;
use crate::bridge::options::{List, Options};
use crate::error::Result;
use crate::text::{self, Span, suggest};

pub fn install(module: &Module) -> Result<()> {
    module.function("sentences", |lua, (text, Options(options)): (Str, Options<SentenceOptions>)| {
        texts(lua, &text::sentences(&text, &options.abbreviations))
    })?;
    module.function("sentence_spans", |lua, (text, Options(options)): (Str, Options<SentenceOptions>)| {
        returned(lua, &text::sentences(&text, &options.abbreviations))
    })?;
    module.function("words", |lua, text: Str| texts(lua, &text::words(&text)))?;
    module.function("word_spans", |lua, text: Str| returned(lua, &text::words(&text)))?;
    module.function("length", |_, text: Str| Ok(text.chars().count()))?;
    module.function("span", |_, (text, start, length): (Str, usize, Option<usize>)| {
        Ok(text::slice(&text, start, length).to_owned())
    })?;
    module.function("find", |lua, (text, query, Options(options)): (Str, Str, Options<text::FindOptions>)| {
        returned(lua, &text::find(&text, &query, &options)?)
    })?;
    module.function("trim", |lua, whole: LuaString| {
        // Most texts have nothing to trim, and a corpus is then not copied.
        let text = whole.to_str()?;
        Ok(if text.trim().len() == text.len() { whole.clone() } else { lua.create_string(text.trim())? })
    })?;
    module.function("lower", |_, text: Str| Ok(text.to_lowercase()))?;
    module.function("normalize", |_, text: Str| Ok(text::normalize(&text)))?;
    module.function("fold", |_, text: Str| Ok(text::fold(&text)))?;
    module.function("overlaps", |lua, (List(texts), List(others)): (List<Str>, List<Str>)| {
        let [texts, others] = [&texts, &others].map(|all| all.iter().map(|text| &**text).collect::<Vec<_>>());
        returned(lua, &text::overlaps(&texts, &others))
    })?;
    module.function("near_miss", |_, (typed, List(names)): (Str, List<String>)| Ok(suggest::nearest(&typed, names)))?;
    module.function("printable", |_, text: Str| Ok(crate::terminal::printable(&text).into_owned()))?;
    module.function("compose", |_, text: Str| Ok(text::compose(&text)))?;
    module.function("digest", |_, text: LuaString| Ok(crate::digest::of_bytes(&text.as_bytes())))?;
    module.function("columns", |_, rows: Vec<Vec<String>>| Ok(text::columns(rows)))?;
    module.function("wrap", wrap)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SentenceOptions {
    abbreviations: Vec<String>,
}

fn texts(lua: &Lua, spans: &[Span]) -> Result<Value> {
    Ok(Value::Table(lua.create_sequence_from(spans.iter().map(|span| span.text))?))
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrapOptions {
    width: Option<usize>,
    prefix: String,
}

fn wrap(_: &Lua, (text, Options(options)): (Str, Options<WrapOptions>)) -> Result<String> {
    let terminal_width = || console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns).min(110));
    let hanging = " ".repeat(console::measure_text_width(&options.prefix));
    let layout = textwrap::Options::new(options.width.or_else(terminal_width).unwrap_or(usize::MAX))
        .initial_indent(&options.prefix)
        .subsequent_indent(&hanging);
    Ok(textwrap::fill(&text, layout))
}
