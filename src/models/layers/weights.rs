//! A model's tensors by name, with the form that layers are to be built in.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor, bail};
use safetensors::tensor::TensorInfo;

use super::checkpoint::Checkpoint;
use crate::models::kernels::Kernels;

/// How layers compute.
#[derive(Clone)]
pub struct Form {
    pub device: Device,
    pub float_type: DType,
    /// `None` is plain candle.
    pub kernels: Option<Kernels>,
    /// Linear layers multiply 8-bit integers.
    pub is_integer: bool,
}

impl Form {
    fn place(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.to_device(&self.device)?.to_dtype(self.float_type)
    }
}

#[derive(Clone)]
enum Source {
    File(Arc<Checkpoint>),
    Memory(Arc<HashMap<String, Tensor>>),
}

#[derive(Clone)]
pub struct Weights {
    source: Source,
    prefix: String,
    pub form: Form,
}

impl Weights {
    pub fn open(path: &Path, form: Form) -> Result<Self> {
        if path.extension().is_some_and(|extension| extension == "bin") {
            return Ok(Self::of(candle_core::pickle::read_all(path)?, form));
        }
        Ok(Self { source: Source::File(Checkpoint::open(path)?.into()), prefix: String::new(), form })
    }

    pub fn of(tensors: impl IntoIterator<Item = (String, Tensor)>, form: Form) -> Self {
        Self { source: Source::Memory(HashMap::from_iter(tensors).into()), prefix: String::new(), form }
    }

    /// The tensors whose names start with `prefix` and a dot.
    pub fn under(&self, prefix: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{prefix}.", self.prefix), ..self.clone() }
    }

    /// For layers that do too little work to gain from integers.
    pub fn in_floats(&self) -> Self {
        Self { form: Form { is_integer: false, ..self.form.clone() }, ..self.clone() }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.shape(&format!("{}{name}", self.prefix)).is_some()
    }

    pub fn get(&self, shape: &[usize], name: &str) -> Result<Tensor> {
        let name = self.full_name(shape, name)?;
        match &self.source {
            Source::Memory(tensors) => self.form.place(&tensors[&name]),
            Source::File(file) => {
                let mut values = vec![0.0; shape.iter().product()];
                file.read(info_of(file, &name), 0, &mut values)?;
                self.form.place(&Tensor::from_vec(values, shape, &Device::Cpu)?)
            }
        }
    }

    fn shape(&self, full_name: &str) -> Option<&[usize]> {
        match &self.source {
            Source::File(file) => file.info(full_name).map(|info| &info.shape[..]),
            Source::Memory(tensors) => tensors.get(full_name).map(Tensor::dims),
        }
    }

    /// Of a tensor that exists and has this shape.
    fn full_name(&self, shape: &[usize], name: &str) -> Result<String> {
        let name = format!("{}{name}", self.prefix);
        match self.shape(&name) {
            None => bail!("there is no tensor {name}"),
            Some(found) if found != shape => bail!("{name} has the shape {found:?}, and config.json implies {shape:?}"),
            Some(_) => Ok(name),
        }
    }
}

fn info_of<'a>(file: &'a Checkpoint, full_name: &str) -> &'a TensorInfo {
    file.info(full_name).expect("the name was checked")
}

/// Embeddings by id.
pub struct Table {
    rows: usize,
    place: Place,
}

enum Place {
    Loaded(Tensor),
    /// A vocabulary can be most of a model, and a run reads little of it.
    LeftInFile(Arc<Checkpoint>, TensorInfo, Form),
}

impl Table {
    pub fn load(rows: usize, columns: usize, weights: &Weights) -> Result<Self> {
        const MOST_ROWS_LOADED: usize = 4096;
        let place = match &weights.source {
            Source::File(file) if weights.form.device.is_cpu() && rows > MOST_ROWS_LOADED => {
                let table = info_of(file, &weights.full_name(&[rows, columns], "weight")?);
                Place::LeftInFile(file.clone(), table.clone(), weights.form.clone())
            }
            _ => Place::Loaded(weights.get(&[rows, columns], "weight")?),
        };
        Ok(Self { rows, place })
    }

    pub fn look_up(&self, ids: &[u32]) -> Result<Tensor> {
        if let Some(id) = ids.iter().find(|id| **id as usize >= self.rows) {
            bail!("its tokenizer gave the id {id}, and its embeddings have {} rows", self.rows);
        }
        match &self.place {
            Place::Loaded(table) => table.index_select(&Tensor::new(ids, table.device())?, 0),
            Place::LeftInFile(file, table, form) => {
                let columns = table.shape[1];
                let mut values = vec![0.0; ids.len() * columns];
                for (id, row) in ids.iter().zip(values.chunks_exact_mut(columns)) {
                    file.read(table, *id as usize * columns, row)?;
                }
                form.place(&super::matrix(values, columns)?)
            }
        }
    }
}
