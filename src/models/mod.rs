//! Local models: finding their files, running them in batches, and caching what they say.

mod backend;
mod decoder;
mod encoder;
pub mod generation;
mod gguf;
pub mod hub;
mod layers;
pub mod peft;
mod recorded;
mod source;
mod spec;
mod threads;
pub mod training;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

pub use self::backend::{Device, Precision, Preference, REFERENCE_KERNELS};
pub use self::encoder::model::{Answer, Model, Request};
pub use self::encoder::spans::{Span, Unit};
pub use self::encoder::windows::tag_in_windows;
use self::generation::Generator;
use self::layers::WeightFormat;
pub use self::recorded::{ModelIdentity, Recorded};
pub use self::spec::{ModelSpec, Role};
use self::threads::Threads;
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::workspace::Files;

/// The process's models. They outlive any one run or Lua state.
pub struct Models {
    /// For models that state none of their own.
    pub preference: Preference,
    pub cache: Arc<Cache>,
    pub recorded: Recorded,
    /// An encoder that is not among the recorded ones is not fetched either.
    pub has_only_recorded: bool,
    pub files: Files,
    threads: Arc<Threads>,
    open: Mutex<HashMap<ModelSpec, Arc<Model>>>,
    generators: Mutex<HashMap<ModelSpec, Arc<Generator>>>,
}

impl Models {
    pub fn new(cache: Cache, threads: NonZeroUsize, preference: Preference) -> Self {
        Self {
            preference,
            cache: cache.into(),
            recorded: Recorded::default(),
            has_only_recorded: false,
            files: Files::default(),
            threads: Threads::new(threads).into(),
            open: Mutex::default(),
            generators: Mutex::default(),
        }
    }

    /// The name of a model or an adapter, or its path in a replay's sandbox if it has one there.
    pub fn locate(&self, name: &str) -> String {
        let path = self.files.for_reading(name);
        if path.exists() { path.to_string_lossy().into_owned() } else { name.into() }
    }

    /// Touches neither disk nor network: that waits for the first call.
    pub fn get(&self, spec: &ModelSpec) -> Arc<Model> {
        let mut open = self.open.lock().expect("no holder of the models panics");
        let create = || {
            let adapter = spec.adapter.as_ref().map(|[name, _]| name.as_str());
            let recorded =
                self.recorded.local(spec, adapter).or_else(|| self.has_only_recorded.then(ModelIdentity::default));
            Arc::new(Model::new(spec.clone(), self.cache.clone(), self.threads.clone(), recorded))
        };
        open.entry(spec.clone()).or_insert_with(create).clone()
    }

    /// The same for a language model.
    pub fn generator(
        &self,
        name: &str,
        preference: Preference,
        template: Option<String>,
        date: Option<jiff::civil::Date>,
        has_four_bits: bool,
    ) -> Result<Arc<Generator>> {
        if has_four_bits && preference.precision == Some(Precision::Int8) {
            return Err(Error::setup("quantize means 4 bits and int8 means 8; choose one"));
        }
        // A run's int8 is meant for its encoders.
        let mut usual = self.preference;
        usual.precision.take_if(|usual| *usual == Precision::Int8);
        let backend = preference.or(usual).settle()?;
        let spec = ModelSpec {
            role: Role::Generator,
            name: name.into(),
            location: self.locate(name),
            backend,
            adapter: None,
            labels: None,
            template,
            date,
            rounded_to: has_four_bits.then_some(WeightFormat::FOUR_BITS).or(backend.weight_format()),
        };
        let mut open = self.generators.lock().expect("no holder of the models panics");
        let create = || Arc::new(Generator::new(spec.clone(), self.cache.clone(), self.threads.clone()));
        Ok(open.entry(spec.clone()).or_insert_with(create).clone())
    }
}

impl Drop for Models {
    fn drop(&mut self) {
        // A worker may be in the middle of a step, so the cache itself is never closed.
        self.cache.settle();
    }
}
