//! Where a model runs, and in what arithmetic.

use std::fmt;
use std::str::FromStr;

use candle_core::DType;
use serde::{Deserialize, Serialize};
use warrant_kernels::Kernels;

use super::layers::WeightFormat;
use crate::error::{Error, Result};
use crate::text::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum Precision {
    F32,
    F16,
    Int8,
}

impl FromStr for Precision {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "f32" => Ok(Self::F32),
            "f16" => Ok(Self::F16),
            "int8" => Ok(Self::Int8),
            _ => Err(suggest::unknown("precision", name, ["f32", "f16", "int8"])),
        }
    }
}

impl TryFrom<String> for Precision {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Device {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Device {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match (name, name.strip_prefix("cuda:").map(str::parse)) {
            ("auto", _) => Ok(Self::Auto),
            ("cpu", _) => Ok(Self::Cpu),
            ("cuda", _) => Ok(Self::Cuda(0)),
            ("gpu", _) => Err("unknown device 'gpu'; did you mean 'cuda'?".into()),
            (_, Some(Ok(index))) => Ok(Self::Cuda(index)),
            _ => Err(suggest::unknown("device", name, ["auto", "cpu", "cuda"])),
        }
    }
}

impl TryFrom<String> for Device {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

/// What a model, the command line or the config asks for.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preference {
    pub precision: Option<Precision>,
    pub device: Option<Device>,
}

impl Preference {
    pub fn or(self, fallback: Self) -> Self {
        Self { precision: self.precision.or(fallback.precision), device: self.device.or(fallback.device) }
    }

    pub fn settle(self) -> Result<Backend> {
        self.settle_among(count_gpus)
    }

    fn settle_among(self, count_gpus: impl Fn() -> Result<usize, String>) -> Result<Backend> {
        let is_int8 = self.precision == Some(Precision::Int8);
        let gpu = match self.device.unwrap_or(Device::Auto) {
            Device::Cpu => None,
            Device::Auto => (!is_int8 && count_gpus().is_ok()).then_some(0),
            Device::Cuda(index) => match count_gpus().map_err(Error::item)? {
                _ if is_int8 => return Err(Error::item("int8 runs only on the CPU; on cuda use f16 or f32")),
                count if index < count => Some(index),
                count => {
                    return Err(Error::item(format!("there is no cuda:{index}; the last GPU is cuda:{}", count - 1)));
                }
            },
        };
        let usual = if gpu.is_some() { Precision::F16 } else { Precision::F32 };
        Ok(Backend { gpu, precision: self.precision.unwrap_or(usual) })
    }
}

/// The count of GPUs, or a message that says what to do if there is none.
#[cfg(feature = "cuda")]
fn count_gpus() -> Result<usize, String> {
    let cause = match candle_core::cuda::cudarc::driver::CudaContext::device_count() {
        Ok(count @ 1..) => return Ok(count as usize),
        Ok(_) => "the driver lists none".into(),
        Err(error) => format!("{:?}", error.0),
    };
    Err(format!("no GPU can be used ({cause}); see that nvidia-smi shows one, or use --device cpu"))
}

#[cfg(not(feature = "cuda"))]
fn count_gpus() -> Result<usize, String> {
    Err("this build of warrant has no CUDA support; use --device cpu, or build it with `--features cuda` \
         (tools/cuda in the source does that)"
        .into())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backend {
    pub gpu: Option<usize>,
    pub precision: Precision,
}

impl Backend {
    pub fn device_kind(self) -> &'static str {
        if self.gpu.is_some() { "cuda" } else { "cpu" }
    }

    /// A GPU gets one stream. candle's usual device has one for each thread, and work on those would race.
    pub fn open_device(self) -> candle_core::Result<candle_core::Device> {
        self.gpu.map_or(Ok(candle_core::Device::Cpu), candle_core::Device::new_cuda_with_stream)
    }

    /// The type of the tensors between layers.
    pub fn float_type(self) -> DType {
        if self.precision == Precision::F16 { DType::F16 } else { DType::F32 }
    }

    pub fn weight_format(self) -> Option<WeightFormat> {
        (self.precision == Precision::Int8).then_some(WeightFormat::Int8)
    }

    /// `None` is plain candle.
    pub fn kernels(self) -> Result<Option<Kernels>> {
        let kernels = chosen_kernels()?.filter(|_| self.gpu.is_none() && self.precision != Precision::F16);
        if kernels.is_none() && self.precision == Precision::Int8 {
            return Err(Error::usage(
                "int8 has no reference form; use WARRANT_KERNELS=portable for the simplest kernels",
            ));
        }
        Ok(kernels)
    }
}

/// The device, as `--device` names it.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.device_kind())?;
        self.gpu.map_or(Ok(()), |index| write!(f, ":{index}"))
    }
}

/// The value of `WARRANT_KERNELS` that turns the kernels off, leaving plain candle.
pub const REFERENCE_KERNELS: &str = "reference";

/// The fastest, unless `WARRANT_KERNELS` names others. `None` is the reference.
pub fn chosen_kernels() -> Result<Option<Kernels>> {
    let available = Kernels::available();
    match std::env::var("WARRANT_KERNELS").unwrap_or_default().as_str() {
        "" => Ok(Some(available[0])),
        REFERENCE_KERNELS => Ok(None),
        name => available.iter().find(|kernels| kernels.name() == name).copied().map(Some).ok_or_else(|| {
            let choices: Vec<&str> =
                available.iter().map(|kernels| kernels.name()).chain([REFERENCE_KERNELS]).collect();
            Error::usage(format!("WARRANT_KERNELS is {name}, and this CPU has: {}", choices.join(", ")))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::Precision::{F16, F32, Int8};
    use super::*;

    #[test]
    fn a_machine_with_two_gpus() {
        let settle = |device: &str, precision| {
            let backend = Preference { device: device.parse().ok(), precision }.settle_among(|| Ok(2));
            backend.map(|backend| (backend.to_string(), backend.precision)).map_err(|error| error.message)
        };
        assert_eq!(settle("auto", None), Ok(("cuda:0".into(), F16)));
        assert_eq!(settle("auto", Some(Int8)), Ok(("cpu".into(), Int8)));
        assert_eq!(settle("cpu", None), Ok(("cpu".into(), F32)));
        assert_eq!(settle("cuda:1", Some(F32)), Ok(("cuda:1".into(), F32)));
        assert_eq!(settle("cuda:2", None), Err("there is no cuda:2; the last GPU is cuda:1".into()));
        assert_eq!(settle("cuda", Some(Int8)), Err("int8 runs only on the CPU; on cuda use f16 or f32".into()));
    }
}
