//! A file of tensors, read piece by piece. A memory map would keep it resident beside the packed weights.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::cast_slice_mut;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::{Device, Result, bail};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{WeightFormat, with_values};

/// safetensors' own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(Clone)]
pub struct StoredTensor {
    pub shape: Vec<usize>,
    /// Or a type that holds no weights.
    pub format: std::result::Result<WeightFormat, Dtype>,
    /// In the file.
    pub start: u64,
    /// The size of a head, if the rows of its two halves are stored in turns.
    pub paired_head: Option<usize>,
}

impl StoredTensor {
    pub fn format(&self) -> Result<WeightFormat> {
        match self.format {
            Ok(format) => Ok(format),
            Err(other) => bail!("they are stored as {other}; the supported types are F32, F16 and BF16"),
        }
    }

    fn columns(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// `None` if its shape does not fit its format.
    fn end(&self) -> Option<u64> {
        let (format, rows) = (self.format.ok()?, *self.shape.first()?);
        let columns = self.shape[1..].iter().try_fold(1usize, |all, size| all.checked_mul(*size))?;
        let has_whole_heads = self.paired_head.is_none_or(|size| size > 0 && size % 2 == 0 && rows % size == 0);
        let bytes = format.bytes(columns)?.checked_mul(rows).filter(|bytes| *bytes > 0 && has_whole_heads)?;
        self.start.checked_add(bytes as u64)
    }
}

pub struct Checkpoint {
    file: File,
    tensors: HashMap<String, StoredTensor>,
}

impl Checkpoint {
    /// Fails unless the file holds all these tensors.
    pub fn of(file: File, tensors: HashMap<String, StoredTensor>) -> io::Result<Self> {
        let (length, mut needed) = (file.metadata()?.len(), 0);
        for (name, tensor) in &tensors {
            let unfit = || io::Error::other(format!("the shape {:?} of {name} is impossible", tensor.shape));
            needed = needed.max(tensor.end().ok_or_else(unfit)?);
        }
        if needed > length {
            return Err(io::Error::other(format!("it ends after {length} of {needed} bytes")));
        }
        Ok(Self { file, tensors })
    }

    /// A safetensors file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read_header(File::open(path)?).map_err(|error| {
            candle_core::Error::Msg(format!("{} is damaged or not a safetensors file: {error}", path.display()))
        })
    }

    fn read_header(file: File) -> io::Result<Self> {
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let (length, file_length) = (u64::from_le_bytes(length), file.metadata()?.len());
        if length > MAX_HEADER_BYTES.min(file_length) {
            return Err(io::Error::other("it does not start with a header"));
        }
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        let (header, data_start) = (serde_json::from_slice::<Metadata>(&header)?, 8 + length);
        if header.data_len() as u64 != file_length - data_start {
            return Err(io::Error::other("its length is not the one in its header"));
        }
        let stored = |(name, info): (String, &TensorInfo)| {
            let format = match info.dtype {
                Dtype::F32 => Ok(WeightFormat::F32),
                Dtype::F16 => Ok(WeightFormat::F16),
                Dtype::BF16 => Ok(WeightFormat::Bf16),
                other => Err(other),
            };
            let start = data_start + info.data_offsets.0 as u64;
            (name, StoredTensor { shape: info.shape.clone(), format, start, paired_head: None })
        };
        Ok(Self { file, tensors: header.tensors().into_iter().map(stored).collect() })
    }

    pub fn info(&self, name: &str) -> Option<&StoredTensor> {
        self.tensors.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tensors.keys()
    }

    /// Fills `out` with the bytes of a tensor's rows from the `first` on.
    pub fn read_bytes(&self, tensor: &StoredTensor, first: usize, out: &mut [u8]) -> Result<()> {
        let row_bytes = tensor.format()?.bytes(tensor.columns()).expect("its shape was checked");
        let start_of = |row: usize| tensor.start + (row * row_bytes) as u64;
        let Some(size) = tensor.paired_head else { return Ok(self.file.read_exact_at(out, start_of(first))?) };
        for (row, out) in (first..).zip(out.chunks_exact_mut(row_bytes)) {
            let place = row % size;
            self.file.read_exact_at(out, start_of(row - place + place % (size / 2) * 2 + place / (size / 2)))?;
        }
        Ok(())
    }

    /// The same with their numbers.
    pub fn read(&self, tensor: &StoredTensor, first: usize, out: &mut [f32]) -> Result<()> {
        let (format, count) = (tensor.format()?, out.len());
        if format == WeightFormat::F32 {
            return self.read_bytes(tensor, first, cast_slice_mut(out));
        }
        let mut halves = vec![0u16; format.bytes(count).expect("they are whole rows") / 2];
        self.read_bytes(tensor, first, cast_slice_mut(&mut halves))?;
        match format {
            WeightFormat::Blocks(kind) => {
                let blocks = qtensor_from_ggml(kind, cast_slice_mut(&mut halves), vec![count], &Device::Cpu)?;
                with_values(&blocks.dequantize(&Device::Cpu)?, |values| out.copy_from_slice(values))?;
            }
            WeightFormat::F16 => halves.reinterpret_cast::<half::f16>().convert_to_f32_slice(out),
            _ => halves.reinterpret_cast::<half::bf16>().convert_to_f32_slice(out),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use candle_core::{DType, Device, Tensor};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn any_part_is_read_back_and_a_cut_file_is_refused(
            values in prop::collection::vec(any::<i8>().prop_map(f32::from), 1..40),
            dtype in prop::sample::select(&[DType::F32, DType::F16, DType::BF16][..]),
            place: prop::sample::Index,
        ) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let tensor = Tensor::new(&values[..], &Device::Cpu).unwrap().to_dtype(dtype).unwrap();
            candle_core::safetensors::save(&[("a", tensor.neg().unwrap()), ("b", tensor)].into(), file.path()).unwrap();
            let (checkpoint, first) = (Checkpoint::open(file.path()).unwrap(), place.index(values.len()));
            let mut read = vec![0.0; values.len() - first];
            checkpoint.read(checkpoint.info("b").unwrap(), first, &mut read).unwrap();
            prop_assert_eq!(read, &values[first..]);

            let bytes = std::fs::read(file.path()).unwrap();
            std::fs::write(file.path(), &bytes[..place.index(bytes.len())]).unwrap();
            prop_assert!(Checkpoint::open(file.path()).is_err_and(|error| error.to_string().contains("is damaged")));
        }
    }
}
