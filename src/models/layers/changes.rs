//! What an adapter changes in an encoder's checkpoint. It is merged in as the weights load, so it costs no time later.

use std::collections::HashMap;

use candle_core::{DType, Result, Tensor, bail};

/// What PEFT puts before the name of a tensor.
pub const PEFT_PREFIX: &str = "base_model.model.";
/// A checkpoint with a head keeps the encoder under one of these names.
pub const FAMILY_PREFIXES: [&str; 6] = ["bert", "roberta", "deberta", "distilbert", "mpnet", "model"];

pub(super) enum Change {
    /// LoRA's A, and its B times the scale.
    Added(Tensor, Tensor),
    Replaced(Tensor),
}

#[derive(Default)]
pub(super) struct Changes(HashMap<String, Change>);

/// An adapter's names have the family's, whether the checkpoint's do or not.
fn key_of(name: &str) -> &str {
    name.split_once('.').filter(|(first, _)| FAMILY_PREFIXES.contains(first)).map_or(name, |(_, rest)| rest)
}

impl Changes {
    /// From tensors named as PEFT names them. One that would go unused is refused.
    pub fn new<'a>(
        tensors: &HashMap<String, Tensor>,
        scale: f64,
        shape_of: impl Fn(&str) -> Option<&'a [usize]>,
    ) -> Result<Self> {
        let (mut changes, mut names) = (HashMap::new(), Vec::from_iter(tensors.keys()));
        names.sort();
        for full_name in names {
            let name = full_name.strip_prefix(PEFT_PREFIX).unwrap_or(full_name);
            if let Some(module) = ["A", "B"].iter().find_map(|own| name.strip_suffix(&format!(".lora_{own}.weight"))) {
                let target = format!("{module}.weight");
                let part = |own: &str| tensors.get(&format!("{PEFT_PREFIX}{module}.lora_{own}.weight"));
                let (a, b) = match (part("A"), part("B"), shape_of(&target).or_else(|| shape_of(key_of(&target)))) {
                    (Some(a), Some(b), Some(&[outputs, inputs]))
                        if b.dims() == [outputs, a.dim(0)?] && a.dims()[1..] == [inputs] =>
                    {
                        (a.to_dtype(DType::F32)?, (b.to_dtype(DType::F32)? * scale)?)
                    }
                    _ => bail!("its matrix {full_name} and its partner do not fit; was it trained on another model?"),
                };
                changes.insert(key_of(&target).into(), Change::Added(a, b));
            } else if ["classifier.", "pre_classifier.", "pooler.", "head."].iter().any(|h| key_of(name).starts_with(h))
            {
                changes.insert(key_of(name).into(), Change::Replaced(tensors[full_name].clone()));
            } else {
                bail!("it has the tensor {full_name}; only LoRA matrices of linear layers, and a head, are supported");
            }
        }
        Ok(Self(changes))
    }

    pub fn get(&self, full_name: &str) -> Option<&Change> {
        self.0.get(key_of(full_name))
    }
}
