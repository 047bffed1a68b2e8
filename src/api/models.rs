//! `warrant.models`

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use mlua::{
    AnyUserData, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, UserDataRef, UserDataRegistry, Variadic,
};
use serde::Deserialize;

use super::vector::Vector;
use super::{Module, llm};
use crate::bridge::context::Context;
use crate::bridge::options::{self, Options};
use crate::error::{Error, Kind, Result};
use crate::models::{Device, Model, ModelSpec, Precision, Preference, Request, Role, Span, Unit, peft, tag_in_windows};
use crate::providers::Spec;

pub fn install(module: &Module) -> Result<()> {
    module.lua.set_app_data(Handles::default());
    for (function, role) in [("reranker", Role::Reranker), ("tagger", Role::Tagger)] {
        module.function(function, move |lua, (name, Options(Preference { precision, device }))| {
            handle(lua, spec(lua, role, name, ModelOptions { precision, device, ..ModelOptions::default() })?, None)
        })?;
    }
    module.function("classifier", |lua, (name, Options(options)): (String, Options<ModelOptions>)| {
        if options.labels.is_some() {
            return Err(Error::setup("a classifier has the labels of its files; `train.classifier` makes a new head"));
        }
        handle(lua, spec(lua, Role::Classifier, name, options)?, None)
    })?;
    module.function("nli", |lua, (name, Options(options))| handle(lua, spec(lua, Role::Nli, name, options)?, None))?;
    module.function("embedder", |lua, (name, Options(options)): (String, Options<EmbedderOptions>)| {
        match name.split_once(':') {
            Some((vendor, _)) if llm::vendors(lua)?.has(vendor) => match options.prompt {
                Some(_) => Err(Error::setup("only a local embedder has prompts")),
                None => llm::open(lua, Spec::parse(&name), Default::default()),
            },
            _ => {
                let EmbedderOptions { precision, device, prompt } = options;
                handle(
                    lua,
                    spec(lua, Role::Embedder, name, ModelOptions { precision, device, ..ModelOptions::default() })?,
                    prompt,
                )
            }
        }
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelOptions {
    pub precision: Option<Precision>,
    pub device: Option<Device>,
    pub prefer_int8: bool,
    pub labels: Option<Vec<String>>,
    pub adapter: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EmbedderOptions {
    precision: Option<Precision>,
    device: Option<Device>,
    prompt: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EmbedOptions {
    prompt: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct TagOptions {
    by: Unit,
}

#[derive(Default)]
struct Handles(HashMap<(ModelSpec, Option<String>), AnyUserData>);

pub fn spec(lua: &Lua, role: Role, name: String, options: ModelOptions) -> Result<ModelSpec> {
    let (models, ModelOptions { precision, device, prefer_int8, labels, adapter }) =
        (&Context::of(lua).models, options);
    let mut preference = Preference { precision, device }.or(models.preference);
    if prefer_int8
        && preference.precision.is_none()
        && preference.settle().and_then(|own| own.kernels()).is_ok_and(|own| own.is_some())
    {
        preference.precision = Some(Precision::Int8);
    }
    let backend = preference.settle().map_err(|error| error.with_kind(Kind::Setup))?;
    let has_labels = |_: &(&str, &str)| role == Role::Nli && !Path::new(&models.locate(&name)).exists();
    let (name, labels) = match name.rsplit_once(':').filter(has_labels).filter(|(_, end)| !end.contains('/')) {
        Some((name, labels)) => (name.into(), Some(labels.split(',').map(|label| label.trim().into()).collect())),
        None => (name, labels),
    };
    let takes_adapter = matches!(role, Role::Nli | Role::Classifier) && adapter.is_none();
    let (name, adapter) =
        match takes_adapter.then(|| peft::base_of_adapter(&models.locate(&name))).transpose()?.flatten() {
            Some(base) => (base, Some(name)),
            None => (name, adapter),
        };
    Ok(ModelSpec {
        role,
        location: models.locate(&name),
        name,
        backend,
        adapter: adapter.map(|name| [name.clone(), models.locate(&name)]),
        labels,
        template: None,
        date: None,
        rounded_to: backend.weight_format(),
    })
}

fn handle(lua: &Lua, spec: ModelSpec, prompt: Option<String>) -> Result<AnyUserData> {
    let (context, role) = (Context::of(lua), spec.role);
    let handles = || lua.app_data_mut::<Handles>().expect("the module was installed");
    let key = (spec, prompt.clone());
    if let Some(known) = handles().0.get(&key) {
        return Ok(known.clone());
    }
    let model = Opened { model: context.models.get(&key.0), prompt };
    let handle = match role {
        Role::Nli => lua.create_userdata(Nli(model))?,
        Role::Classifier => lua.create_userdata(Classifier(model))?,
        Role::Reranker => lua.create_userdata(Reranker(model))?,
        Role::Tagger => lua.create_userdata(Tagger(model))?,
        _ => lua.create_userdata(Embedder(model))?,
    };
    handles().0.insert(key, handle.clone());
    Ok(handle)
}

struct Opened {
    model: Arc<Model>,
    /// An embedder's, for the calls that name none.
    prompt: Option<String>,
}

struct Nli(Opened);
struct Classifier(Opened);
struct Reranker(Opened);
struct Tagger(Opened);
struct Embedder(Opened);

impl UserData for Nli {
    fn register(class: &mut UserDataRegistry<Self>) {
        add_shared_members(class, "nli", |nli| &nli.0);
        class.add_async_method("score", async |lua, nli, (premise, hypothesis): (String, String)| {
            let answer = Context::of(&lua).call(&nli.0.model, Request::Score { premise, hypothesis }).await?;
            let scores =
                lua.create_table_from(["entailment", "neutral", "contradiction"].into_iter().zip(answer.values()?))?;
            scores.set("truncated", answer.truncated)?;
            Ok(scores)
        });
    }
}

impl UserData for Classifier {
    fn register(class: &mut UserDataRegistry<Self>) {
        add_shared_members(class, "classifier", |classifier| &classifier.0);
        class.add_async_method("classify", async |lua, classifier, (text, pair): (String, Option<String>)| {
            let answer = Context::of(&lua).call(&classifier.0.model, Request::Classify { text, pair }).await?;
            let (mut scores, result) = (answer.json::<Vec<(String, f32)>>()?, lua.create_table()?);
            // Of two labels with one name, the likelier is set last and so stays.
            scores.reverse();
            scores.sort_by(|a, b| a.1.total_cmp(&b.1));
            result.set("label", scores.last().map(|(label, _)| label.as_str()))?;
            result.set("scores", lua.create_table_from(scores)?)?;
            result.set("truncated", answer.truncated)?;
            Ok(result)
        });
    }
}

impl UserData for Reranker {
    fn register(class: &mut UserDataRegistry<Self>) {
        add_shared_members(class, "reranker", |reranker| &reranker.0);
        class.add_async_method("score", async |lua, reranker, (query, text): (String, String)| {
            let [score] = Context::of(&lua).call(&reranker.0.model, Request::Rank { query, text }).await?.array()?;
            Ok(score)
        });
    }
}

impl UserData for Tagger {
    fn register(class: &mut UserDataRegistry<Self>) {
        add_shared_members(class, "tagger", |tagger| &tagger.0);
        class.add_async_method("tag", async |lua, tagger, arguments: (String, Option<String>, Options<TagOptions>)| {
            let (text, pair, Options(TagOptions { by })) = arguments;
            let (context, model) = (Context::of(&lua), &tagger.0.model);
            let (before, tagged) = pair.map_or((None, text.clone()), |pair| (Some(text), pair));
            context.note_model(model);
            let (spans, truncated) = tag_in_windows(before, &tagged, by, model.max_tokens().await?, async |request| {
                context.call(model, request).await
            })
            .await?;
            let to_table = |Span { bytes, label, score }| -> mlua::Result<_> {
                let span = lua.create_table_from([("start", bytes.start + 1), ("stop", bytes.end)])?;
                span.set("text", tagged.get(bytes))?;
                span.set("label", label)?;
                span.set("score", score).map(|()| span)
            };
            let spans = spans.into_iter().map(to_table).collect::<mlua::Result<Vec<_>>>()?;
            Ok((spans, Variadic::from_iter(truncated.then_some(true))))
        });
    }
}

impl UserData for Embedder {
    fn register(class: &mut UserDataRegistry<Self>) {
        add_shared_members(class, "embedder", |embedder| &embedder.0);
        class.add_async_method("embed", async |lua, embedder, (text, options): (String, mlua::Value)| {
            // `task.map(texts, embed)` passes an index too.
            let options = if options.is_integer() { mlua::Value::Nil } else { options };
            let prompt = options::parse::<EmbedOptions>(&lua, &options)?.prompt.or_else(|| embedder.0.prompt.clone());
            let answer = Context::of(&lua).call(&embedder.0.model, Request::Embed { text, prompt }).await?;
            Ok(Vector::new(answer.values()?.into_iter().map(f64::from), answer.truncated))
        });
    }
}

fn add_shared_members<T: 'static>(class: &mut UserDataRegistry<T>, role: &'static str, opened: fn(&T) -> &Opened) {
    class.add_field_method_get("name", move |_, handle| {
        let spec = &opened(handle).model.spec;
        Ok(spec.adapter.as_ref().map_or(&spec.name, |[adapter, _]| adapter).clone())
    });
    class.add_async_method("max_tokens", move |lua, handle: UserDataRef<T>, ()| async move {
        Context::of(&lua).note_model(&opened(&handle).model);
        Ok(opened(&handle).model.max_tokens().await?)
    });
    class.add_async_method("count_tokens", move |lua, handle: UserDataRef<T>, (first, second)| async move {
        let Opened { model, prompt } = opened(&handle);
        let request = Request::CountTokens { first, second, prompt: prompt.clone() };
        Ok(Context::of(&lua).call(model, request).await?.values()?[0] as usize)
    });
    class.add_meta_method(MetaMethod::ToString, move |_, own, ()| {
        Ok(format!("{role}({})", opened(own).model.spec.name))
    });
}
