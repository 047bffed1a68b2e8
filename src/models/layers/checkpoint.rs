//! A safetensors file, read piece by piece. A memory map would keep it resident beside the packed weights.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytemuck::cast_slice_mut;
use candle_core::{Result, bail};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub struct Checkpoint {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read_header(File::open(path)?).map_err(|error| {
            candle_core::Error::Msg(format!("{} is damaged or not a safetensors file: {error}", path.display()))
        })
    }

    fn read_header(file: File) -> std::io::Result<Self> {
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let (length, file_length) = (u64::from_le_bytes(length), file.metadata()?.len());
        if length > MAX_HEADER_BYTES.min(file_length) {
            return Err(std::io::Error::other("it does not start with a header"));
        }
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        let (header, data_start) = (serde_json::from_slice::<Metadata>(&header)?, 8 + length);
        if header.data_len() as u64 != file_length - data_start {
            return Err(std::io::Error::other("its length is not the one in its header"));
        }
        Ok(Self { file, header, data_start })
    }

    pub fn info(&self, name: &str) -> Option<&TensorInfo> {
        self.header.info(name)
    }

    /// Fills `out` with a tensor's numbers from the `first` on.
    pub fn read(&self, tensor: &TensorInfo, first: usize, out: &mut [f32]) -> Result<()> {
        let offset = self.data_start + (tensor.data_offsets.0 + first * tensor.dtype.bitsize() / 8) as u64;
        let halves = |count| {
            let mut bits = vec![0u16; count];
            self.file.read_exact_at(cast_slice_mut(&mut bits), offset).map(|()| bits)
        };
        match tensor.dtype {
            Dtype::F32 => self.file.read_exact_at(cast_slice_mut(out), offset)?,
            Dtype::F16 => halves(out.len())?.reinterpret_cast::<half::f16>().convert_to_f32_slice(out),
            Dtype::BF16 => halves(out.len())?.reinterpret_cast::<half::bf16>().convert_to_f32_slice(out),
            other => bail!("they are stored as {other}; the supported types are F32, F16 and BF16"),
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
