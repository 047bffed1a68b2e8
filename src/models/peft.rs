//! A LoRA adapter's files, as PEFT writes them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use candle_core::{Device, Tensor};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cache::Cache;
use crate::digest;
use crate::error::{Error, OnFile, Result};
use crate::models::decoder::{Adapter, Decoder};
use crate::models::hub::files::ModelFiles;
use crate::models::threads::setup_error;
use crate::workspace::shipped;

pub const CONFIG: &str = "adapter_config.json";
pub const BASE: &str = "base_model_name_or_path";
pub const WEIGHTS: &str = "adapter_model.safetensors";
/// PEFT keeps a new head, and not the names of its labels.
pub const LABELS: &str = "labels.json";

/// Each changes the arithmetic without adding a tensor that would give it away.
const UNSUPPORTED: [&str; 5] =
    ["rank_pattern", "alpha_pattern", "layer_replication", "alora_invocation_tokens", "use_dora"];
/// These start an adapter by changing the base's weights.
const CHANGE_THE_BASE: [&str; 4] = ["pissa", "olora", "corda", "loftq"];

#[derive(Deserialize)]
struct Config {
    r: f64,
    lora_alpha: f64,
    use_rslora: Option<bool>,
}

enum Stored {
    File(PathBuf),
    Shipped(Cow<'static, [u8]>),
    /// It is being trained.
    Nowhere,
}

pub struct Peft {
    pub name: String,
    pub config: Map<String, Value>,
    /// Those of a classifier's new head.
    pub labels: Option<Vec<String>>,
    weights: Stored,
    pub weights_digest: String,
    pub scale: f64,
    loaded: OnceLock<Result<Arc<Adapter>>>,
}

impl Peft {
    pub async fn read(name: String, location: String, cache: Arc<Cache>) -> Result<Self> {
        let read = async {
            let shipped = |file: &str| shipped::get(&format!("{location}/{file}"));
            if let (false, Some(config), Some(weights)) =
                (Path::new(&location).join(CONFIG).exists(), shipped(CONFIG), shipped(WEIGHTS))
            {
                let config = serde_json::from_slice(&config).map_err(Error::item)?;
                return Ok((config, None, digest::of_bytes(&weights), Stored::Shipped(weights)));
            }
            let mut files = ModelFiles::locate(&location)?;
            let config: Map<String, Value> = files.json(CONFIG).await?;
            scale_of(config.clone())?;
            let labels = if Path::new(&location).is_dir() { files.optional_json(LABELS).await? } else { None };
            let weights = files.require(&[WEIGHTS]).await?;
            Ok((config, labels, cache.file_digest(&weights)?, Stored::File(weights)))
        };
        let (config, labels, weights_digest, weights) = read.await.map_err(|error| add_context(&name, error))?;
        let scale = scale_of(config.clone())?;
        Ok(Self { name, config, labels, weights, weights_digest, scale, loaded: OnceLock::new() })
    }

    /// The digest is the one that its file would have.
    pub fn in_memory(adapter: Arc<Adapter>, weights_digest: String, scale: f64) -> Self {
        let (name, loaded) = ("(in training)".into(), Ok(adapter).into());
        Self { name, config: Map::new(), labels: None, weights: Stored::Nowhere, weights_digest, scale, loaded }
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.weights, Stored::Nowhere)
    }

    pub fn tensors(&self) -> Result<HashMap<String, Tensor>> {
        let bytes = match &self.weights {
            Stored::File(path) => std::fs::read(path).cannot("read", path)?.into(),
            Stored::Shipped(bytes) => bytes.clone(),
            Stored::Nowhere => unreachable!("one in memory is loaded already"),
        };
        if digest::of_bytes(&bytes) != self.weights_digest {
            return Err(Error::setup("it changed while in use; start warrant again"));
        }
        candle_core::safetensors::load_buffer(&bytes, &Device::Cpu).map_err(setup_error)
    }

    /// All that it adds to the model's identity.
    pub fn identity(&self) -> Value {
        let mut identity = json!({ "weights": self.weights_digest, "scale": self.scale });
        if let Some(labels) = &self.labels {
            identity["labels"] = json!(labels);
        }
        identity
    }

    pub fn add_context(&self, error: Error) -> Error {
        add_context(&self.name, error)
    }

    pub fn load(&self, decoder: &Decoder) -> Result<Arc<Adapter>> {
        let load = || Adapter::new(&decoder.config, self.tensors()?, self.scale, &decoder.compute).map_err(setup_error);
        self.loaded.get_or_init(|| load().map(Arc::new).map_err(|error| add_context(&self.name, error))).clone()
    }
}

/// `None` unless the folder holds an adapter and no model.
pub fn base_of_adapter(folder: &str) -> Result<Option<String>> {
    let path = Path::new(folder).join(CONFIG);
    if !path.exists() || path.with_file_name("config.json").exists() {
        return Ok(None);
    }
    let config: Value = serde_json::from_slice(&std::fs::read(&path).cannot("read", &path)?).unwrap_or_default();
    let base = config[BASE].as_str().ok_or_else(|| Error::setup(format!("its {CONFIG} names no base model")))?;
    Ok(Some(base.into()))
}

fn add_context(name: &str, error: Error) -> Error {
    error.within(format!("the adapter {name}"))
}

fn scale_of(fields: Map<String, Value>) -> Result<f64> {
    let text = |key: &str| fields.get(key).and_then(Value::as_str).unwrap_or_default();
    let is_set =
        |key: &&&str| fields.get(**key).is_some_and(|value| ![json!(null), json!(false), json!({})].contains(value));
    if text("peft_type") != "LORA" {
        return Err(Error::item(format!("its peft_type is '{}', and only LORA is supported", text("peft_type"))));
    } else if let Some(key) = UNSUPPORTED.iter().find(is_set) {
        return Err(Error::item(format!("it uses {key}, which is not supported")));
    } else if CHANGE_THE_BASE.iter().any(|start| text("init_lora_weights").starts_with(start)) {
        return Err(Error::item("its init_lora_weights changes the base model; have PEFT convert it to plain LoRA"));
    }
    let config = Config::deserialize(Value::Object(fields)).map_err(|error| Error::item(error).within(CONFIG))?;
    Ok(config.lora_alpha / if config.use_rslora == Some(true) { config.r.sqrt() } else { config.r })
}
