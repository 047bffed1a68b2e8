//! `train.classifier` and `train.nli`

use mlua::{Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};
use serde::Deserialize;
use serde_json::json;

use super::models;
use super::train::CheckpointArguments;
use crate::bridge::context::Context;
use crate::bridge::options::{self, Options};
use crate::bridge::{from_json, to_json};
use crate::digest;
use crate::error::{Error, Result};
use crate::models::training::types::Step;
use crate::models::training::{ClassifierSettings, ClassifierTrainer, Labelled};
use crate::models::{Precision, Role};

pub struct Trainer(ClassifierTrainer);

pub fn open(lua: &Lua, role: Role, name: String, settings: ClassifierSettings) -> Result<Trainer> {
    let context = Context::of(lua);
    let settings = settings.normalize(context.seed)?;
    let ClassifierSettings { precision, device, prefer_int8, ref labels, .. } = settings;
    let options = models::ModelOptions { precision, device, prefer_int8, labels: labels.clone(), adapter: None };
    let mut spec = models::spec(lua, role, name, options)?;
    if spec.adapter.is_some() {
        return Err(Error::setup("this is an adapter; open a trainer on its base model, and then call `load` with it"));
    }
    // Gradients are too small for 16 bits.
    if spec.backend.precision == Precision::F16 {
        spec.backend.precision = Precision::F32;
    }
    Ok(Trainer(ClassifierTrainer::open(&context.models, spec, settings)))
}

impl UserData for Trainer {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("name", |_, trainer| Ok(trainer.0.base.spec.name.clone()));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        for (name, with_gradients) in [("forward", false), ("forward_backward", true)] {
            methods.add_async_method(name, move |lua, trainer, data: Value| async move {
                #[derive(Deserialize)]
                struct Batch {
                    data: Vec<Labelled>,
                }
                let Batch { data } = options::from_json(json!({ "data": to_json::convert(&lua, &data)? }))?;
                Ok(from_json::data(&lua, &json!(trainer.engine(&lua)?.forward(data, with_gradients).await?))?)
            });
        }
        methods.add_async_method("step", async |lua, trainer, Options(step): Options<Step>| {
            Ok(from_json::data(&lua, &json!({ "gradient_norm": trainer.engine(&lua)?.step(step).await? }))?)
        });
        methods.add_async_method("save", async |lua, trainer, (place, Options(options)): CheckpointArguments| {
            let folder = Context::of(&lua).files.for_writing(&place)?;
            trainer.engine(&lua)?.save(folder, options.optimizer).await?;
            Ok(place)
        });
        methods.add_async_method("load", async |lua, trainer, (path, Options(options)): CheckpointArguments| {
            let location = Context::of(&lua).models.locate(&path);
            Ok(trainer.engine(&lua)?.load(path, location, options.optimizer).await?)
        });
        methods.add_async_method("fingerprint", async |lua, trainer, ()| {
            Ok(hex::encode(digest::of_json(trainer.engine(&lua)?.identity().await?)))
        });
        methods.add_meta_method(MetaMethod::ToString, |_, trainer, ()| {
            Ok(format!("trainer({})", trainer.0.base.spec.name))
        });
    }
}

impl Trainer {
    /// Puts its base into the run's manifest.
    fn engine(&self, lua: &Lua) -> Result<&ClassifierTrainer> {
        let context = Context::of(lua);
        context.check_not_stopped()?;
        context.note_model(&self.0.base);
        Ok(&self.0)
    }
}
