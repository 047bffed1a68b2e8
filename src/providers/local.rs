//! A language model that runs in this process.

use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt};

use super::backend::{Answer, Backend};
use super::capabilities::{Capabilities, Feature::*};
use super::spec::Options;
use crate::chat::{Call, Request};
use crate::error::{Error, Result};
use crate::models::generation::Generator;
use crate::models::peft;
use crate::models::{Models, Precision, Preference};

pub struct Local {
    pub generator: Arc<Generator>,
    capabilities: Capabilities,
}

impl Local {
    /// Whether a model has the switch for thinking shows only in its chat template, which refuses what it lacks.
    pub fn new(generator: Arc<Generator>) -> Self {
        let sampling = [Temperature, TopP, TopK, Stop, Logprobs];
        let others = [Tools, ToolChoice, ParallelCalls, Schemas, Thinking, ThinkingOff, Prefill, Scores];
        Self { generator, capabilities: Capabilities::of(sampling.into_iter().chain(others)) }
    }

    /// An adapter's folder stands for its base with it, so any command that takes a model takes an adapter.
    pub fn open(models: &Models, name: &str, options: Options) -> Result<Self> {
        let (name, precision) = match name.rsplit_once(':') {
            Some((name, ending)) if ending.eq_ignore_ascii_case("int8") => (name, Some(Precision::Int8)),
            _ => (name, options.precision),
        };
        let (base, adapter) = match (peft::base_of_adapter(&models.locate(name))?, options.adapter) {
            (Some(_), Some(_)) => return Err(Error::setup("it is an adapter itself, and cannot take another")),
            (Some(base), None) => (base, Some(name.into())),
            (None, adapter) => (name.into(), adapter),
        };
        let preference = Preference { precision, device: options.device };
        let parse = |date: String| {
            date.parse().map_err(|_| Error::setup(format!("date must be like 2026-12-31, not '{date}'")))
        };
        let base = models.generator(
            &base,
            preference,
            options.template,
            options.date.map(parse).transpose()?,
            options.quantize,
        )?;
        Ok(Self::new(adapter.map_or(base.clone(), |name| base.with_adapter(name.clone(), models.locate(&name)).into())))
    }
}

impl Backend for Local {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn base_url(&self) -> Option<String> {
        None
    }

    fn chat<'a>(&'a self, request: &'a Arc<Request>, call: &'a Arc<Call>) -> Answer<'a> {
        self.generator.chat(request.clone(), call.clone()).err_into().boxed()
    }

    fn score<'a>(&'a self, request: &'a Arc<Request>, call: &'a Arc<Call>) -> Answer<'a> {
        self.generator.score(request.clone(), None, call.clone()).err_into().boxed()
    }
}
