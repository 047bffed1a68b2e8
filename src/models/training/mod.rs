//! LoRA training on a local model. A language model's frozen weights are those that also generate and score.

mod classifier;
mod classifier_start;
mod lora;
mod pass;
pub mod saving;
pub mod types;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Mutex;

pub use self::classifier::{ClassifierSettings, ClassifierTrainer, Labelled};
use self::lora::Lora;
use self::pass::Pass;
use self::types::{Datum, Outcome, Settings, Step};
use super::backend::Precision;
use super::decoder::Adapter;
use super::generation::{CausalModel, Generator, Network};
use super::peft::{self, Peft};
use super::threads::setup_error;
use crate::error::{Error, Result};

pub struct LocalTrainer {
    pub base: Arc<Generator>,
    settings: Settings,
    /// Made at the first call. Calls take their turns in the order in which they came.
    state: Arc<Mutex<Option<State>>>,
}

struct State {
    lora: Lora,
    /// In the form that the decoder takes, until the next step.
    packed: Option<Arc<Adapter>>,
}

impl State {
    fn adapter(&mut self, network: &Network) -> Result<Arc<Adapter>> {
        if self.packed.is_none() {
            let CausalModel { decoder, .. } = network.trainable()?;
            let pack = |tensors| Adapter::new(&decoder.config, tensors, self.lora.scale, &decoder.compute);
            self.packed = Some(self.lora.tensors().and_then(pack).map_err(setup_error)?.into());
        }
        Ok(self.packed.clone().expect("it has been packed"))
    }
}

type CheckCancelled = dyn Fn() -> candle_core::Result<()> + Sync;

impl LocalTrainer {
    pub fn new(base: Arc<Generator>, settings: Settings) -> Self {
        Self { base, settings, state: Arc::default() }
    }

    /// On the models' threads. Once the caller has gone, the function that `work` is given fails.
    async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut State, &Network, &CheckCancelled) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut state, network) = (self.state.clone().lock_owned().await, self.base.network().await?);
        let (threads, is_wanted) = (self.base.threads.clone(), Arc::new(()));
        let watched = Arc::downgrade(&is_wanted);
        let check_cancelled =
            move || if watched.strong_count() > 0 { Ok(()) } else { candle_core::bail!("it was cancelled") };
        let config = &network.trainable()?.decoder.config;
        state.get_or_insert_with(|| State {
            lora: Lora::for_decoder(&self.base.spec.name, config, &self.settings),
            packed: None,
        });
        let run = move || {
            let state = state.as_mut().expect("it has been made");
            threads.run(|| Ok(work(state, &network, &check_cancelled)))?
        };
        tokio::task::spawn_blocking(run).await.map_err(Error::fatal)?
    }

    /// With `with_gradients`, adds to the gradients. After an error they are as they were.
    pub async fn forward(&self, data: Vec<Datum>, with_gradients: bool) -> Result<Outcome> {
        let checkpointing = self.settings.checkpointing;
        self.with_state(move |state, network, check_cancelled| {
            let (adapter, mut gradients) =
                (state.adapter(network)?, with_gradients.then(|| state.lora.gradients.clone()));
            let pass =
                Pass { model: network.trainable()?, adapter: &adapter, checkpointing, check_cancelled, data: &data };
            let logprobs = pass.run(gradients.as_mut()).map_err(setup_error)?;
            let source = &network.info.source;
            source.check_unchanged()?;
            let outcome = Outcome::of(&data, logprobs).map_err(|error| match source.backend.precision {
                Precision::F16 => Error::setup(format!("{error}; if the model overflows 16 bits, use --precision f32")),
                _ => error,
            })?;
            if let Some(gradients) = gradients {
                gradients.norm()?;
                state.lora.gradients = gradients;
            }
            Ok(outcome)
        })
        .await
    }

    pub async fn step(&self, step: Step) -> Result<f64> {
        self.with_state(move |state, _, _| state.lora.step(step).inspect(|_| state.packed = None)).await
    }

    pub async fn save(&self, folder: PathBuf, with_optimizer: bool) -> Result<()> {
        self.with_state(move |state, _, _| state.lora.save(&folder, with_optimizer)).await
    }

    pub async fn load(&self, name: String, location: String, with_optimizer: bool) -> Result<()> {
        let (peft, base) =
            (Peft::read(name, location.clone(), self.base.cache.clone()).await?, self.base.spec.name.clone());
        self.with_state(move |state, network, _| {
            let packed = Some(peft.load(&network.trainable()?.decoder)?);
            let mut lora = Lora::read(&peft)?;
            lora.config.insert(peft::BASE.into(), base.into());
            if with_optimizer {
                lora.read_optimizer(location.as_ref(), &peft)?;
            }
            *state = State { lora, packed };
            Ok(())
        })
        .await
    }

    /// The base with the adapter as it is now.
    pub async fn snapshot(&self) -> Result<Generator> {
        let peft = self.with_state(|state, network, _| {
            Ok(Peft::in_memory(state.adapter(network)?, state.lora.weights_digest()?, state.lora.scale))
        });
        Ok(self.base.with_loaded_adapter(peft.await?))
    }

    /// All that the next results depend on, but for the optimizer.
    pub async fn identity(&self) -> Result<Value> {
        self.with_state(|State { lora, .. }, network, _| {
            Ok(json!([network.info.source.digest, lora.weights_digest()?, lora.scale]))
        })
        .await
    }
}
