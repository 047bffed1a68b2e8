//! How a sentence-transformers model turns token states into one vector, as its files say.

use candle_core::Tensor;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::models::hub::files::ModelFiles;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    First,
    Max,
    Mean,
    MeanSqrtLength,
    Last,
}

/// Each mode's name, and the switch that older files have for it. Several are joined in this order.
const MODES: [(&str, &str, Mode); 5] = [
    ("cls", "pooling_mode_cls_token", Mode::First),
    ("max", "pooling_mode_max_tokens", Mode::Max),
    ("mean", "pooling_mode_mean_tokens", Mode::Mean),
    ("mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", Mode::MeanSqrtLength),
    ("lasttoken", "pooling_mode_lasttoken", Mode::Last),
];

#[derive(Clone)]
pub struct SentenceModel {
    modes: Vec<Mode>,
    normalize: bool,
    lowercase: bool,
    pub max_tokens: Option<usize>,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

impl SentenceModel {
    pub async fn read(files: &mut ModelFiles) -> Result<Self> {
        let Some(modules) = files.optional_json::<Vec<Module>>("modules.json").await? else {
            return Err(Error::item("it has no modules.json, so it is not a sentence-transformers model"));
        };
        let settings: Settings = files.optional_json("sentence_bert_config.json").await?.unwrap_or_default();
        let (mut modes, mut normalize) = (Vec::new(), false);
        for Module { path, class } in modules {
            match class.rsplit('.').next().unwrap_or_default() {
                "Transformer" if path.is_empty() => {}
                "Pooling" => modes = modes_of(&files.json(&format!("{path}/config.json")).await?)?,
                "Normalize" => normalize = true,
                other => return Err(Error::item(format!("its {other} module ({path}) is not supported"))),
            }
        }
        if modes.is_empty() {
            return Err(Error::item("its files name no pooling"));
        }
        Ok(Self { modes, normalize, lowercase: settings.do_lower_case, max_tokens: settings.max_seq_length })
    }

    pub fn prepare(&self, text: &str) -> String {
        if self.lowercase { text.to_lowercase() } else { text.to_owned() }
    }

    /// From one text's `[tokens, hidden]`.
    pub fn pool(&self, states: &Tensor) -> candle_core::Result<Tensor> {
        let tokens = states.dim(0)?;
        let parts = self.modes.iter().map(|mode| match mode {
            Mode::First => states.get(0),
            Mode::Max => states.max(0),
            Mode::Mean => states.mean(0),
            Mode::MeanSqrtLength => states.sum(0)? / (tokens as f64).sqrt(),
            Mode::Last => states.get(tokens - 1),
        });
        let vector = Tensor::cat(&parts.collect::<candle_core::Result<Vec<_>>>()?, 0)?;
        if !self.normalize {
            return Ok(vector);
        }
        vector.broadcast_div(&vector.sqr()?.sum_all()?.sqrt()?.maximum(1e-12)?)
    }
}

fn modes_of(config: &Map<String, Value>) -> Result<Vec<Mode>> {
    let names: Vec<&str> = match config.get("pooling_mode") {
        Some(Value::String(name)) => vec![name],
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        _ => (config.iter())
            .filter(|(key, on)| key.starts_with("pooling_mode_") && **on == true)
            .map(|(key, _)| key.as_str())
            .collect(),
    };
    let place = |name: &&str| {
        let found = MODES.iter().position(|(new, old, _)| new == name || old == name);
        found.ok_or_else(|| Error::item(format!("its pooling ({name}) is not supported")))
    };
    let mut places = names.iter().map(place).collect::<Result<Vec<_>>>()?;
    if !config.contains_key("pooling_mode") {
        places.sort_unstable();
    }
    Ok(places.into_iter().map(|place| MODES[place].2).collect())
}
