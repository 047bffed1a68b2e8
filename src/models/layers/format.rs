//! How a matrix of weights is stored or held.

use candle_core::quantized::GgmlDType;
use warrant_kernels::BlockFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeightFormat {
    F32,
    F16,
    Bf16,
    /// An encoder has its own form of this. A decoder takes Q8_0 for it.
    Int8,
    /// One of GGML's quantized formats.
    Blocks(GgmlDType),
}

impl WeightFormat {
    pub const FOUR_BITS: Self = Self::Blocks(GgmlDType::Q4K);

    pub fn of_ggml(kind: GgmlDType) -> Self {
        match kind {
            GgmlDType::F32 => Self::F32,
            GgmlDType::F16 => Self::F16,
            GgmlDType::BF16 => Self::Bf16,
            blocks => Self::Blocks(blocks),
        }
    }

    /// `None` unless that many weights are whole blocks.
    pub fn bytes(self, weights: usize) -> Option<usize> {
        let (count, bytes) = match self {
            Self::F32 => (1, 4),
            Self::F16 | Self::Bf16 => (1, 2),
            Self::Int8 => (1, 1),
            Self::Blocks(kind) => (kind.block_size(), kind.type_size()),
        };
        (weights / count).checked_mul(bytes).filter(|_| weights.is_multiple_of(count))
    }

    pub fn blocks(self) -> Option<GgmlDType> {
        if let Self::Blocks(kind) = self { Some(kind) } else { None }
    }

    /// What a decoder's layer is rounded to for this format, if its rows can be cut into blocks.
    pub(super) fn for_rows_of(self, inputs: usize) -> Option<Self> {
        // Q4_0 takes as many bits as Q4_K, and is less exact.
        let kinds = if self == Self::Int8 { &[GgmlDType::Q8_0][..] } else { &[self.blocks()?, GgmlDType::Q4_0] };
        kinds.iter().map(|kind| Self::Blocks(*kind)).find(|format| format.bytes(inputs).is_some())
    }
}

/// `None` for one that has no integer kernels.
pub(super) fn for_kernels(kind: GgmlDType) -> Option<BlockFormat> {
    Some(match kind {
        GgmlDType::Q4_0 => BlockFormat::Q4_0,
        GgmlDType::Q4_1 => BlockFormat::Q4_1,
        GgmlDType::Q5_0 => BlockFormat::Q5_0,
        GgmlDType::Q5_1 => BlockFormat::Q5_1,
        GgmlDType::Q8_0 => BlockFormat::Q8_0,
        GgmlDType::Q3K => BlockFormat::Q3K,
        GgmlDType::Q4K => BlockFormat::Q4K,
        GgmlDType::Q5K => BlockFormat::Q5K,
        GgmlDType::Q6K => BlockFormat::Q6K,
        _ => return None,
    })
}
