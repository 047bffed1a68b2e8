//! The adapter that a classifier's training starts with.

use serde_json::json;

use super::classifier::ClassifierSettings;
use super::lora::{Lora, Parameter};
use crate::error::{Error, Result};
use crate::models::encoder::{Config, HeadNames, ModelInfo, matrices, saved_names};
use crate::models::layers::{Matrix, PEFT_PREFIX, on_cpu};
use crate::models::spec::Role;

pub fn new(base: &str, info: &ModelInfo, settings: &ClassifierSettings) -> Result<Lora> {
    let (config, _) = info.classifier()?;
    let first = settings.layers.map_or(0, |count| config.num_hidden_layers.saturating_sub(count.get()));
    let all = (first..config.num_hidden_layers).flat_map(|layer| matrices(config, layer));
    let chosen: Vec<Matrix> = all.filter(|matrix| settings.targets.iter().any(|own| own == matrix.module)).collect();
    let module = |matrix: &Matrix| matrix.names[0][PEFT_PREFIX.len()..].replace(".lora_A.weight", "");
    let modules = json!(Vec::from_iter(chosen.iter().map(module)));
    let mut lora = Lora::new(base, "SEQ_CLS", modules, chosen, (settings.rank, settings.alpha, settings.seed));
    lora.labels = settings.labels.clone().filter(|_| info.role == Role::Classifier);
    let has_new_labels = lora.labels.is_some();
    add_head(&mut lora, info, settings.seed, has_new_labels)?;
    Ok(lora)
}

/// Checks the head of an adapter that was loaded. One with no head gets the base model's.
pub fn fit_head(lora: &mut Lora, info: &ModelInfo, settings: &ClassifierSettings) -> Result<()> {
    let (_, labels) = info.classifier()?;
    if let Some(own) = lora.labels.as_ref().filter(|own| **own != labels.names) {
        return Err(Error::setup(format!("its labels are {}; open the trainer with those", own.join(", "))));
    }
    add_head(lora, info, settings.seed, false)
}

/// The layers that PEFT would train: those that have "classifier" in their name, and one that the base lacks.
fn add_head(lora: &mut Lora, info: &ModelInfo, seed: Option<u64>, has_new_labels: bool) -> Result<()> {
    let ((config, labels), source) = (info.classifier()?, &info.source);
    let (head, hidden) = (HeadNames::of(config), config.hidden_size);
    let weights = source.open_weights().map_err(|error| source.load_error(&error))?;
    for (layer, outputs) in [(head.dense, hidden), (head.logits, labels.names.len())] {
        let (own, is_peft_default) = (weights.under(layer), layer.contains("classifier"));
        let is_new = !own.contains("weight") || layer == head.logits && has_new_labels;
        if is_new && !is_peft_default {
            lora.config.insert("modules_to_save".into(), json!([layer]));
        }
        let parts = [("weight", vec![outputs, hidden]), ("bias", vec![outputs])];
        for (name, (part, shape)) in saved_names(layer).into_iter().zip(parts) {
            let parameter = match lora.parameters.get(&name) {
                Some(known) if known.shape == shape => continue,
                Some(_) => return Err(Error::setup(format!("its {name} does not fit this model and its labels"))),
                None if is_new => Parameter::drawn(shape, hidden, json!([seed, name])),
                None if is_peft_default => {
                    let values = own.get(&shape, part).and_then(|tensor| on_cpu(&tensor)?.flatten_all()?.to_vec1());
                    Parameter::new(shape, values.map_err(|error| source.load_error(&error))?)
                }
                None => continue,
            };
            lora.parameters.insert(name, parameter);
        }
    }
    Ok(())
}

/// The lowest layer that the adapter changes. The last one counts in any case.
pub fn first_layer(config: &Config, lora: &Lora) -> usize {
    let is_changed =
        |layer: &usize| matrices(config, *layer).iter().any(|own| lora.parameters.contains_key(&own.names[0]));
    (0..config.num_hidden_layers).find(is_changed).unwrap_or(config.num_hidden_layers - 1)
}
