//! A model's tensors by name, with the device and precision that layers are to be built for.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Result, Tensor, bail};
use warrant_kernels::Kernels;

use super::changes::{Change, Changes};
use super::{Checkpoint, StoredTensor, WeightFormat};

/// How layers compute.
#[derive(Clone)]
pub struct ComputeConfig {
    pub device: Device,
    pub float_type: DType,
    /// `None` is plain candle.
    pub kernels: Option<Kernels>,
    /// What linear layers hold their weights in, if those are stored as floats.
    pub rounded_to: Option<WeightFormat>,
}

impl ComputeConfig {
    pub fn unquantized(&self) -> Self {
        Self { rounded_to: None, ..self.clone() }
    }

    pub(super) fn to_device(&self, tensor: &Tensor) -> Result<Tensor> {
        tensor.to_device(&self.device)?.to_dtype(self.float_type)
    }
}

#[derive(Clone)]
enum Source {
    Files(Arc<[Arc<Checkpoint>]>),
    Memory(Arc<HashMap<String, Tensor>>),
}

#[derive(Clone)]
pub struct Weights {
    source: Source,
    prefix: String,
    changes: Arc<Changes>,
    pub compute: ComputeConfig,
}

impl Weights {
    pub fn open(paths: &[PathBuf], compute: ComputeConfig) -> Result<Self> {
        if let [path] = paths
            && path.extension().is_some_and(|extension| extension == "bin")
        {
            return Ok(Self::of(candle_core::pickle::read_all(path)?, compute));
        }
        Ok(Self::in_files(paths.iter().map(|path| Checkpoint::open(path)).collect::<Result<_>>()?, compute))
    }

    pub fn in_files(files: Vec<Checkpoint>, compute: ComputeConfig) -> Self {
        Self::from_source(Source::Files(files.into_iter().map(Arc::new).collect()), compute)
    }

    pub fn of(tensors: impl IntoIterator<Item = (String, Tensor)>, compute: ComputeConfig) -> Self {
        Self::from_source(Source::Memory(HashMap::from_iter(tensors).into()), compute)
    }

    fn from_source(source: Source, compute: ComputeConfig) -> Self {
        Self { source, prefix: String::new(), changes: Arc::default(), compute }
    }

    /// `get` then gives tensors as this adapter changes them. It is for encoders, which read all their matrices so.
    pub fn with_adapter(self, tensors: &HashMap<String, Tensor>, scale: f64) -> Result<Self> {
        let changes = Changes::new(tensors, scale, |name| self.shape(name))?.into();
        Ok(Self { changes, ..self })
    }

    /// The tensors whose names start with `prefix` and a dot.
    pub fn under(&self, prefix: impl std::fmt::Display) -> Self {
        Self { prefix: format!("{}{prefix}.", self.prefix), ..self.clone() }
    }

    /// For layers that do too little work to gain from integers.
    pub fn unquantized(&self) -> Self {
        Self { compute: self.compute.unquantized(), ..self.clone() }
    }

    pub(super) fn name(&self) -> &str {
        self.prefix.trim_end_matches('.')
    }

    /// For code that takes its tensors by their full names.
    pub fn all(&self, is_wanted: impl Fn(&str) -> bool) -> Result<HashMap<String, Tensor>> {
        let names: Vec<&String> = match &self.source {
            Source::Files(files) => files.iter().flat_map(|file| file.names()).collect(),
            Source::Memory(tensors) => tensors.keys().collect(),
        };
        let get = |name: &String| Ok((name.clone(), self.get(self.shape(name).expect(CHECKED), name)?));
        names.into_iter().filter(|name| is_wanted(name)).map(get).collect()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.shape(&format!("{}{name}", self.prefix)).is_some()
    }

    pub fn get(&self, shape: &[usize], name: &str) -> Result<Tensor> {
        let name = self.full_name(shape, name)?;
        let stored = || match &self.source {
            Source::Memory(tensors) => Ok(tensors[&name].clone()),
            Source::Files(files) => {
                let mut values = vec![0.0; shape.iter().product()];
                let (file, tensor) = find(files, &name).expect(CHECKED);
                file.read(tensor, 0, &mut values)?;
                Tensor::from_vec(values, shape, &Device::Cpu)
            }
        };
        self.compute.to_device(&match self.changes.get(&name) {
            None => stored()?,
            Some(Change::Replaced(tensor)) => tensor.clone(),
            Some(Change::Added(a, b)) => {
                let on_cpu =
                    ComputeConfig { device: Device::Cpu, float_type: DType::F32, ..self.compute.unquantized() };
                super::Linear::of(a.t()?.contiguous()?, &on_cpu)?.forward_add(b, &stored()?.to_dtype(DType::F32)?)?
            }
        })
    }

    /// Fills `out` with the rows of the matrix `weight` from the `first` on. A large one need never be held whole.
    pub(super) fn read_rows(&self, shape: [usize; 2], first: usize, out: &mut [f32]) -> Result<()> {
        let name = self.full_name(&shape, "weight")?;
        match &self.source {
            Source::Memory(tensors) => {
                let rows = tensors[&name].narrow(0, first, out.len() / shape[1])?.to_dtype(DType::F32)?;
                super::with_values(&rows, |rows| out.copy_from_slice(rows))
            }
            Source::Files(files) => {
                let (file, tensor) = find(files, &name).expect(CHECKED);
                file.read(tensor, first, out)
            }
        }
    }

    /// The same in a quantized format: as they are stored, or rounded now.
    pub(super) fn read_blocks(&self, shape: [usize; 2], rows: Range<usize>, kind: GgmlDType) -> Result<Vec<u8>> {
        let (format, count) = (WeightFormat::Blocks(kind), rows.len() * shape[1]);
        if let Source::Files(files) = &self.source
            && self.stored_format(shape)? == format
        {
            let (file, tensor) = find(files, &self.full_name(&shape, "weight")?).expect(CHECKED);
            let mut bytes = vec![0; format.bytes(count).expect(CHECKED)];
            return file.read_bytes(tensor, rows.start, &mut bytes).map(|()| bytes);
        }
        let mut values = vec![0.0; count];
        self.read_rows(shape, rows.start, &mut values)?;
        Ok(QTensor::quantize(&super::matrix(values, shape[1])?, kind)?.data()?.into())
    }

    fn stored_format(&self, shape: [usize; 2]) -> Result<WeightFormat> {
        let name = self.full_name(&shape, "weight")?;
        match &self.source {
            Source::Memory(tensors) if tensors[&name].dtype() == DType::BF16 => Ok(WeightFormat::Bf16),
            Source::Memory(_) => Ok(WeightFormat::F32),
            Source::Files(files) => find(files, &name).expect(CHECKED).1.format(),
        }
    }

    /// Of a decoder's matrix `weight`.
    pub(super) fn held_format(&self, shape: [usize; 2]) -> Result<WeightFormat> {
        let stored = self.stored_format(shape)?;
        let wanted = self.compute.rounded_to.filter(|_| stored.blocks().is_none());
        Ok(wanted.and_then(|format| format.for_rows_of(shape[1])).unwrap_or(stored))
    }

    fn shape(&self, full_name: &str) -> Option<&[usize]> {
        if let Some(Change::Replaced(tensor)) = self.changes.get(full_name) {
            return Some(tensor.dims());
        }
        match &self.source {
            Source::Files(files) => find(files, full_name).map(|(_, tensor)| &tensor.shape[..]),
            Source::Memory(tensors) => tensors.get(full_name).map(Tensor::dims),
        }
    }

    /// Fails unless the tensor exists and has this shape.
    fn full_name(&self, shape: &[usize], name: &str) -> Result<String> {
        let name = format!("{}{name}", self.prefix);
        match self.shape(&name) {
            None => bail!("there is no tensor {name}"),
            Some(found) if found != shape => bail!("{name} has the shape {found:?}, and its config implies {shape:?}"),
            Some(_) => Ok(name),
        }
    }
}

const CHECKED: &str = "the name was checked";

fn find<'a>(files: &'a [Arc<Checkpoint>], full_name: &str) -> Option<(&'a Arc<Checkpoint>, &'a StoredTensor)> {
    files.iter().find_map(|file| Some((file, file.info(full_name)?)))
}

/// Embeddings by id.
pub struct EmbeddingTable {
    rows: usize,
    storage: Storage,
}

enum Storage {
    Loaded(Tensor),
    /// A vocabulary can be most of a model, and a run reads little of it.
    LeftInFile(Arc<Checkpoint>, StoredTensor, ComputeConfig),
}

impl EmbeddingTable {
    pub fn load(rows: usize, columns: usize, weights: &Weights) -> Result<Self> {
        const MAX_ROWS_LOADED: usize = 4096;
        let storage = match &weights.source {
            Source::Files(files) if weights.compute.device.is_cpu() && rows > MAX_ROWS_LOADED => {
                let (file, table) = find(files, &weights.full_name(&[rows, columns], "weight")?).expect(CHECKED);
                Storage::LeftInFile(file.clone(), table.clone(), weights.compute.clone())
            }
            _ => Storage::Loaded(weights.get(&[rows, columns], "weight")?),
        };
        Ok(Self { rows, storage })
    }

    pub fn lookup(&self, ids: &[u32]) -> Result<Tensor> {
        if let Some(id) = ids.iter().find(|id| **id as usize >= self.rows) {
            bail!("its tokenizer gave the id {id}, and its embeddings have {} rows", self.rows);
        }
        match &self.storage {
            Storage::Loaded(table) => table.index_select(&Tensor::new(ids, table.device())?, 0),
            Storage::LeftInFile(file, table, compute) => {
                let columns = table.shape[1];
                let mut values = vec![0.0; ids.len() * columns];
                for (id, row) in ids.iter().zip(values.chunks_exact_mut(columns)) {
                    file.read(table, *id as usize, row)?;
                }
                compute.to_device(&super::matrix(values, columns)?)
            }
        }
    }
}
