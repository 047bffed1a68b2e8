//! LoRA training of an encoder that classifies a text or a pair, together with its head.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::classifier_start;
use super::lora::{Gradients, Lora};
use super::types::{Step, check_adapter, not_finite};
use crate::cache::Cache;
use crate::error::{Error, Result, first_fault};
use crate::models::backend::{Device, Precision};
use crate::models::encoder::model::{MAX_TEXT_BYTES, Model};
use crate::models::encoder::{ModelInfo, PackedAdapter, TARGETS, Tokenizer, Trainable};
use crate::models::generation::log_sum_exp;
use crate::models::peft::{self, Peft};
use crate::models::threads::{Threads, setup_error};
use crate::models::{ModelSpec, Models};

/// Sequences under way for each thread. Each holds its activations and a copy of the gradients.
const SEQUENCES_PER_THREAD: usize = 4;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClassifierSettings {
    pub rank: NonZeroUsize,
    pub alpha: f64,
    pub targets: Vec<String>,
    /// How many of the top layers get an adapter.
    pub layers: Option<NonZeroUsize>,
    pub labels: Option<Vec<String>>,
    pub seed: Option<u64>,
    pub precision: Option<Precision>,
    pub device: Option<Device>,
    pub prefer_int8: bool,
}

impl Default for ClassifierSettings {
    fn default() -> Self {
        let (layers, labels, seed, precision, device, prefer_int8) = Default::default();
        let (rank, targets) =
            (NonZeroUsize::new(8).expect("it is not 0"), TARGETS[2..].iter().map(|name| (*name).into()));
        Self { rank, alpha: 16.0, targets: targets.collect(), layers, labels, seed, precision, device, prefer_int8 }
    }
}

impl ClassifierSettings {
    pub fn normalize(mut self, seed: u64) -> Result<Self> {
        check_adapter(self.rank, self.alpha, &mut self.targets, &TARGETS)?;
        Ok(Self { seed: self.seed.or(Some(seed)), ..self })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Labelled {
    text: String,
    pair: Option<String>,
    label: Label,
    weight: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a label, or a list of labels")]
enum Label {
    One(String),
    /// Any of these is right.
    Several(Vec<String>),
}

#[derive(Serialize)]
pub struct Scored {
    loss: f64,
    scores: Vec<BTreeMap<String, f32>>,
}

pub struct ClassifierTrainer {
    pub base: Arc<Model>,
    settings: ClassifierSettings,
    cache: Arc<Cache>,
    threads: Arc<Threads>,
    /// Calls take their turns in the order in which they came.
    state: Arc<Mutex<State>>,
}

/// Each part is made when it is first needed.
#[derive(Default)]
struct State {
    lora: Option<Lora>,
    tokenizer: Option<Tokenizer>,
    network: Option<Trainable>,
}

/// What a call works with, on the models' threads.
struct Call {
    info: Arc<ModelInfo>,
    settings: ClassifierSettings,
    base: String,
    /// It has no owner once the caller has gone.
    caller: std::sync::Weak<()>,
}

impl Call {
    fn lora<'a>(&self, lora: &'a mut Option<Lora>) -> Result<&'a mut Lora> {
        match lora {
            Some(lora) => Ok(lora),
            None => Ok(lora.insert(classifier_start::new(&self.base, &self.info, &self.settings)?)),
        }
    }

    fn pack(&self, lora: &Lora, network: &mut Option<Trainable>) -> Result<PackedAdapter> {
        let ((config, _), source) = (self.info.classifier()?, &self.info.source);
        let first_layer = classifier_start::first_layer(config, lora);
        if network.as_ref().is_none_or(|network| network.first_layer != first_layer) {
            *network = None;
            let loaded = source.open_weights().and_then(|weights| Trainable::load(config, first_layer, &weights));
            *network = Some(loaded.map_err(|error| source.load_error(&error))?);
        }
        let network = network.as_ref().expect("it has been loaded");
        lora.tensors().and_then(|tensors| network.pack(tensors, lora.scale)).map_err(setup_error)
    }

    /// Adds to the gradients in an order that no count of threads can change. After an error they are as they were.
    fn forward(&self, state: &mut State, data: &[Labelled], with_gradients: bool) -> Result<Scored> {
        let ((_, labels), lora) = (self.info.classifier()?, self.lora(&mut state.lora)?);
        let tokenizer = match &mut state.tokenizer {
            Some(tokenizer) => tokenizer,
            none => none.insert(self.info.tokenizer()?),
        };
        let read = |Labelled { text, pair, label, weight }: &Labelled| {
            let names = match label {
                Label::One(name) => std::slice::from_ref(name),
                Label::Several(names) => names,
            };
            first_fault([
                (names.is_empty(), "label: the list is empty"),
                (text.len().max(pair.as_ref().map_or(0, String::len)) > MAX_TEXT_BYTES, "a text is limited to 1 MiB"),
            ])?;
            let right = names.iter().map(|name| labels.position(name)).collect::<Result<Vec<_>>>()?;
            Ok((tokenizer.encode(text, pair.as_deref(), None)?, right, weight.unwrap_or(1.0)))
        };
        let numbered = |(datum, number)| read(datum).map_err(|error: Error| error.within(format!("data[{number}]")));
        let examples = data.iter().zip(1..).map(numbered).collect::<Result<Vec<_>>>()?;
        let adapter = self.pack(lora, &mut state.network)?;
        let network = state.network.as_ref().expect("it has been loaded");
        let run = |(tokens, right, weight): &(_, Vec<usize>, f64)| {
            if self.caller.strong_count() == 0 {
                candle_core::bail!("it was cancelled");
            }
            let (record, mut own) = (network.forward(&adapter, tokens)?, Gradients::default());
            let (loss, of_logits) = loss_and_gradient(&record.logits, right);
            if with_gradients {
                network.backward(&adapter, &record, &of_logits, &mut |name, part, by| {
                    own.add_to(name, part, by * weight)
                })?;
            }
            Ok((loss * weight, labels.by_name(&record.logits), own))
        };
        let (mut scored, mut gradients) = (Scored { loss: 0.0, scores: Vec::new() }, lora.gradients.clone());
        let is_parallel = self.info.source.kernels.is_some();
        for together in
            examples.chunks(if is_parallel { SEQUENCES_PER_THREAD * rayon::current_num_threads() } else { 1 })
        {
            let done: candle_core::Result<Vec<_>> = together.par_iter().with_max_len(1).map(run).collect();
            for (loss, scores, own) in done.map_err(setup_error)? {
                scored.loss += loss;
                scored.scores.push(scores);
                gradients.add(&own);
            }
        }
        self.info.source.check_unchanged()?;
        if !scored.loss.is_finite() {
            return Err(not_finite("the loss"));
        }
        gradients.norm()?;
        lora.gradients = gradients;
        Ok(scored)
    }
}

/// −log of the probability of the `right` labels together. One logit alone stands against a second that is 0.
fn loss_and_gradient(logits: &[f32], right: &[usize]) -> (f64, Vec<f32>) {
    let all: Vec<f32> = logits.iter().copied().chain((logits.len() == 1).then_some(0.0)).collect();
    let chosen: Vec<f32> = (0..all.len()).filter(|index| right.contains(index)).map(|index| all[index]).collect();
    let (total, of_right) = (log_sum_exp(&all), log_sum_exp(&chosen));
    let slope = |(index, logit): (usize, &f32)| {
        let share = |of: f64| (f64::from(*logit) - of).exp();
        (share(total) - if right.contains(&index) { share(of_right) } else { 0.0 }) as f32
    };
    (total - of_right, logits.iter().enumerate().map(slope).collect())
}

impl ClassifierTrainer {
    /// Touches neither disk nor network. Its model is never an export's record, since training needs the weights.
    pub fn open(models: &Models, spec: ModelSpec, settings: ClassifierSettings) -> Self {
        let (cache, threads) = (models.cache.clone(), models.threads.clone());
        let base = Model::new(spec, cache.clone(), threads.clone(), None).into();
        Self { base, settings, cache, threads, state: Arc::default() }
    }

    async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Call, &mut State) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut state, caller) = (self.state.clone().lock_owned().await, Arc::new(()));
        let (info, settings, threads) = (self.base.info().await?.clone(), self.settings.clone(), self.threads.clone());
        info.classifier().map_err(|error| self.base.spec.add_context(error))?;
        let call = Call { info, settings, base: self.base.spec.name.clone(), caller: Arc::downgrade(&caller) };
        let run = move || threads.run(|| Ok(work(&call, &mut state)))?;
        tokio::task::spawn_blocking(run).await.map_err(Error::fatal)?
    }

    pub async fn forward(&self, data: Vec<Labelled>, with_gradients: bool) -> Result<Scored> {
        self.with_state(move |call, state| call.forward(state, &data, with_gradients)).await
    }

    pub async fn step(&self, step: Step) -> Result<f64> {
        step.check()?;
        self.with_state(move |call, state| call.lora(&mut state.lora)?.step(step)).await
    }

    pub async fn save(&self, folder: PathBuf, with_optimizer: bool) -> Result<()> {
        self.with_state(move |call, state| call.lora(&mut state.lora)?.save(&folder, with_optimizer)).await
    }

    pub async fn load(&self, name: String, location: String, with_optimizer: bool) -> Result<()> {
        let peft = Peft::read(name, location.clone(), self.cache.clone()).await?;
        self.with_state(move |call, state| {
            let mut lora = Lora::read(&peft)?;
            classifier_start::fit_head(&mut lora, &call.info, &call.settings)
                .map_err(|error| peft.add_context(error))?;
            call.pack(&lora, &mut state.network).map_err(|error| peft.add_context(error))?;
            lora.config.insert(peft::BASE.into(), call.base.clone().into());
            if with_optimizer {
                lora.read_optimizer(location.as_ref(), &peft)?;
            }
            state.lora = Some(lora);
            Ok(())
        })
        .await
    }

    /// All that the next results depend on, but for the optimizer.
    pub async fn identity(&self) -> Result<Value> {
        self.with_state(|call, state| {
            let lora = call.lora(&mut state.lora)?;
            Ok(json!([call.info.source.digest, lora.weights_digest()?, lora.scale]))
        })
        .await
    }
}
