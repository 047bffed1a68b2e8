//! An adapter on disk: PEFT's two files, and for a checkpoint a third with the optimizer's state.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use safetensors::SafeTensors;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::lora::{Lora, Parameter};
use crate::error::{Error, OnFile, Result};
use crate::models::peft::{CONFIG, LABELS, Peft, WEIGHTS};
use crate::models::threads::setup_error;
use crate::{digest, workspace};

const OPTIMIZER: &str = "optimizer.safetensors";
const FORMAT: u32 = 1;
const HEADER: &str = "warrant";
const MOMENTS: [&str; 2] = ["first_moment", "second_moment"];
const GRADIENT: &str = "gradient";

#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    steps: u32,
    /// The digest of the weights that it belongs to.
    weights: String,
}

fn serialize(tensors: HashMap<String, Tensor>, [key, value]: [&str; 2]) -> Result<Vec<u8>> {
    safetensors::serialize(tensors, Some([(key.into(), value.into())].into())).map_err(Error::item)
}

fn numbers(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.to_dtype(DType::F32).and_then(|tensor| tensor.flatten_all()?.to_vec1()).map_err(setup_error)
}

impl Lora {
    pub fn weights_digest(&self) -> Result<String> {
        Ok(digest::of_bytes(&self.weights_file()?))
    }

    fn weights_file(&self) -> Result<Vec<u8>> {
        serialize(self.tensors().map_err(setup_error)?, ["format", "pt"])
    }

    pub fn save(&self, folder: &Path, with_optimizer: bool) -> Result<()> {
        if folder.as_os_str().is_empty() || folder.join("config.json").exists() {
            return Err(Error::setup(format!(
                "an adapter needs a folder of its own, which '{}' is not",
                folder.display()
            )));
        }
        let weights = self.weights_file()?;
        if with_optimizer {
            workspace::write_whole(folder.join(OPTIMIZER), &self.optimizer_file(&weights)?[..])?;
        }
        match &self.labels {
            Some(labels) => workspace::write_whole(folder.join(LABELS), format!("{}\n", json!(labels)).as_bytes())?,
            // They would be those of another adapter that was saved here.
            None => drop(std::fs::remove_file(folder.join(LABELS))),
        }
        workspace::write_whole(folder.join(WEIGHTS), &weights[..])?;
        workspace::write_whole(folder.join(CONFIG), format!("{:#}\n", json!(self.config)).as_bytes())
    }

    fn optimizer_file(&self, weights: &[u8]) -> Result<Vec<u8>> {
        let mut tensors = HashMap::new();
        for (name, Parameter { shape, moments, .. }) in &self.parameters {
            let gradient = self.gradients.0.get(name).map(|own| (GRADIENT, own));
            for (kind, values) in MOMENTS.into_iter().zip(moments).chain(gradient) {
                let tensor = Tensor::from_slice(values, &shape[..], &Device::Cpu).map_err(setup_error)?;
                tensors.insert(format!("{kind}.{name}"), tensor);
            }
        }
        let header = Header { format: FORMAT, steps: self.steps, weights: digest::of_bytes(weights) };
        serialize(tensors, [HEADER, &json!(header).to_string()])
    }

    /// The rank, scale and targets come from the files too.
    pub fn read(peft: &Peft) -> Result<Self> {
        let mut parameters = BTreeMap::new();
        for (name, tensor) in peft.tensors()? {
            parameters.insert(name, Parameter::new(tensor.dims().into(), numbers(&tensor)?));
        }
        Ok(Self {
            config: peft.config.clone(),
            labels: peft.labels.clone(),
            scale: peft.scale,
            parameters,
            ..Self::default()
        })
    }

    pub fn read_optimizer(&mut self, folder: &Path, peft: &Peft) -> Result<()> {
        let path = folder.join(OPTIMIZER);
        let (bytes, unfit) =
            (std::fs::read(&path).cannot("read", &path)?, |why: &str| Error::setup(why).within(path.display()));
        let stated =
            SafeTensors::read_metadata(&bytes).ok().and_then(|(_, all)| all.metadata().as_ref()?.get(HEADER).cloned());
        let header: Header = stated
            .and_then(|text| serde_json::from_str(&text).ok())
            .ok_or_else(|| unfit("it is damaged, or not warrant's"))?;
        if header.format > FORMAT {
            return Err(unfit("a newer warrant wrote it"));
        } else if header.weights != peft.weights_digest {
            return Err(unfit("it belongs to other weights than those beside it"));
        }
        let tensors = candle_core::safetensors::load_buffer(&bytes, &Device::Cpu).map_err(setup_error)?;
        for (name, Parameter { shape, moments, .. }) in &mut self.parameters {
            let stored =
                |kind| tensors.get(&format!("{kind}.{name}")).filter(|tensor| tensor.dims() == shape).map(numbers);
            for (kind, moment) in MOMENTS.into_iter().zip(moments) {
                *moment = stored(kind).ok_or_else(|| unfit("a tensor is missing"))??;
            }
            self.gradients.0.extend(stored(GRADIENT).transpose()?.map(|own| (name.clone(), own)));
        }
        self.steps = header.steps;
        Ok(())
    }
}
