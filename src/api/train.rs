//! `warrant.train`

use mlua::{Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};
use serde::Deserialize;
use serde_json::json;

use super::llm::{self, Llm};
use super::{Module, train_classifier};
use crate::bridge::context::Context;
use crate::bridge::options::{self, Options};
use crate::bridge::{from_json, to_json};
use crate::error::Result;
use crate::models::Role;
use crate::models::training::types::{Datum, Settings, Step};
use crate::providers::{self, Price, Spec};

pub fn install(module: &Module) -> Result<()> {
    module.async_function("tinker_models", async |lua, ()| Context::of(&lua).providers.tinker_models().await)?;
    for (function, role) in [("classifier", Role::Classifier), ("nli", Role::Nli)] {
        module.function(function, move |lua, (name, Options(settings))| {
            train_classifier::open(lua, role, name, settings)
        })?;
    }
    module.function("open", |lua, (spec, Options(settings)): (String, Options<Settings>)| {
        let context = Context::of(lua);
        let (spec, settings) = (Spec::parse(&spec), settings.normalize(context.seed)?);
        let vendors = llm::vendors_for(lua, &spec)?;
        let engine = providers::Trainer::open(context.providers.clone(), spec, settings, &vendors)?;
        Ok(Trainer { price: llm::price_of(lua, &engine.base)?, engine })
    })
}

struct Trainer {
    engine: providers::Trainer,
    price: Option<Price>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointOptions {
    pub optimizer: bool,
}

pub type CheckpointArguments = (String, Options<CheckpointOptions>);

impl UserData for Trainer {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("provider", |_, trainer| Ok(trainer.engine.base.spec.vendor.clone()));
        fields.add_field_method_get("name", |_, trainer| Ok(trainer.engine.base.spec.model.clone()));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_async_method("encode", async |lua, trainer, (request, reply): (Value, Option<String>)| {
            let request = llm::parse_request(&lua, &trainer.engine.base, &llm::request_table(&lua, request)?, &[])?;
            Ok(from_json::returned(&lua, &trainer.engine(&lua)?.encode(&request, reply.as_deref()).await?)?)
        });
        methods.add_async_method("forward", async |lua, trainer, data: Value| {
            Ok(trainer.forward(&lua, &data, false).await?)
        });
        methods.add_async_method("forward_backward", async |lua, trainer, data: Value| {
            Ok(trainer.forward(&lua, &data, true).await?)
        });
        methods.add_async_method("step", async |lua, trainer, Options(step): Options<Step>| {
            Ok(from_json::data(&lua, &json!({ "gradient_norm": trainer.engine(&lua)?.step(step).await? }))?)
        });
        methods.add_async_method("save", async |lua, trainer, (place, Options(options)): CheckpointArguments| {
            Ok(trainer.engine(&lua)?.save(place, options.optimizer).await?)
        });
        methods.add_async_method("load", async |lua, trainer, (path, Options(options)): CheckpointArguments| {
            Ok(trainer.engine(&lua)?.load(path, options.optimizer).await?)
        });
        methods.add_async_method("sample", async |lua, trainer, request: Value| {
            Ok(Llm { provider: trainer.engine(&lua)?.sampler().await?, price: trainer.price }
                .chat(&lua, request)
                .await?)
        });
        methods
            .add_async_method("fingerprint", async |lua, trainer, ()| Ok(trainer.engine(&lua)?.fingerprint().await?));
        methods.add_meta_method(MetaMethod::ToString, |_, trainer, ()| {
            Ok(format!("trainer({})", trainer.engine.base.address()))
        });
    }
}

impl Trainer {
    /// Puts its base into the run's manifest.
    fn engine(&self, lua: &Lua) -> Result<&providers::Trainer> {
        let context = Context::of(lua);
        context.check_not_stopped()?;
        context.note_provider(&self.engine.base);
        Ok(&self.engine)
    }

    async fn forward(&self, lua: &Lua, data: &Value, with_gradients: bool) -> Result<Value> {
        #[derive(Deserialize)]
        struct Batch {
            data: Vec<Datum>,
        }
        let Batch { data } = options::from_json(json!({ "data": to_json::convert(lua, data)? }))?;
        from_json::data(lua, &json!(self.engine(lua)?.forward(data, with_gradients).await?))
    }
}
