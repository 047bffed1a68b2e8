//! The three messages that are protobuf. Their `bytes` hold little-endian arrays.

use std::collections::BTreeMap;

use prost::Message;

use crate::error::{Error, Result};

const FLOAT32: i32 = 1;
const INT64: i32 = 2;
const BFLOAT16: i32 = 4;

#[derive(Message)]
pub struct ForwardBackward {
    #[prost(string, tag = "1")]
    pub model_id: String,
    #[prost(int32, tag = "2")]
    pub seq_id: i32,
    #[prost(message, repeated, tag = "3")]
    pub data: Vec<Datum>,
    #[prost(string, tag = "4")]
    pub loss_fn: String,
    #[prost(bool, tag = "6")]
    pub forward_only: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Datum {
    #[prost(message, repeated, tag = "1")]
    model_input: Vec<Chunk>,
    #[prost(btree_map = "string, message", tag = "2")]
    loss_fn_inputs: BTreeMap<String, Tensor>,
}

#[derive(Clone, PartialEq, Message)]
struct Chunk {
    #[prost(message, optional, tag = "1")]
    encoded_text: Option<EncodedText>,
}

#[derive(Clone, PartialEq, Message)]
struct EncodedText {
    #[prost(bytes, tag = "1")]
    tokens: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct Tensor {
    #[prost(bytes, tag = "1")]
    dense: Vec<u8>,
    #[prost(int32, tag = "3")]
    dtype: i32,
    #[prost(int64, repeated, tag = "4")]
    shape: Vec<i64>,
}

impl Datum {
    /// The size of its arrays, which is what the service's limit counts.
    pub fn bytes(&self) -> usize {
        let read = self.model_input.iter().flat_map(|chunk| &chunk.encoded_text).map(|text| text.tokens.len());
        read.chain(self.loss_fn_inputs.values().map(|tensor| tensor.dense.len())).sum()
    }

    /// From one weight for each token. Each token but the last is read, and each but the first is a target.
    pub fn shifted(tokens: &[u32], weights: &[f32]) -> Self {
        let count = tokens.len() - 1;
        let tensor = |dense, dtype| Tensor { dense, dtype, shape: vec![count as i64] };
        let read = EncodedText { tokens: tokens[..count].iter().flat_map(|id| id.to_le_bytes()).collect() };
        let targets = tensor(tokens[1..].iter().flat_map(|id| i64::from(*id).to_le_bytes()).collect(), INT64);
        let weights = tensor(weights[1..].iter().flat_map(|weight| weight.to_le_bytes()).collect(), FLOAT32);
        Self {
            model_input: vec![Chunk { encoded_text: Some(read) }],
            loss_fn_inputs: [("target_tokens".into(), targets), ("weights".into(), weights)].into(),
        }
    }
}

#[derive(Message)]
struct ForwardBackwardOutput {
    #[prost(message, repeated, tag = "2")]
    loss_fn_outputs: Vec<ArrayRecord>,
}

#[derive(Message)]
struct ArrayRecord {
    #[prost(btree_map = "string, message", tag = "2")]
    fields: BTreeMap<String, BatchedTensor>,
}

#[derive(PartialEq, Message)]
struct BatchedTensor {
    #[prost(bytes, tag = "1")]
    data: Vec<u8>,
    /// In bytes, and one more than there are data.
    #[prost(bytes, tag = "2")]
    offsets: Vec<u8>,
    #[prost(int32, tag = "3")]
    dtype: i32,
}

#[derive(Message)]
struct SampleResponse {
    #[prost(message, repeated, tag = "1")]
    sequences: Vec<SampledSequence>,
}

#[derive(Message)]
struct SampledSequence {
    /// 0 is a stop, and 1 the length.
    #[prost(int32, tag = "1")]
    stop_reason: i32,
    #[prost(bytes, tag = "2")]
    tokens: Vec<u8>,
    #[prost(bytes, tag = "3")]
    logprobs: Vec<u8>,
}

fn malformed(why: impl std::fmt::Display) -> Error {
    Error::item(format!("its result cannot be read: {why}"))
}

fn array<T, const BYTES: usize>(bytes: &[u8], read: fn([u8; BYTES]) -> T) -> Result<Vec<T>> {
    let (whole, rest) = bytes.as_chunks();
    if rest.is_empty() {
        Ok(whole.iter().copied().map(read).collect())
    } else {
        Err(malformed("an array is cut short"))
    }
}

/// The log-probabilities of each datum's targets.
pub fn read_logprobs(bytes: &[u8]) -> Result<Vec<Vec<f32>>> {
    let (output, mut all) = (ForwardBackwardOutput::decode(bytes).map_err(malformed)?, Vec::new());
    for tensor in output.loss_fn_outputs.iter().filter_map(|record| record.fields.get("logprobs")) {
        for ends in array(&tensor.offsets, i64::from_le_bytes)?.windows(2) {
            let own =
                tensor.data.get(ends[0] as usize..ends[1] as usize).ok_or_else(|| malformed("an offset is wrong"))?;
            all.push(match tensor.dtype {
                FLOAT32 => array(own, f32::from_le_bytes)?,
                BFLOAT16 => array(own, |bytes| half::bf16::from_le_bytes(bytes).to_f32())?,
                other => return Err(malformed(format!("log-probabilities have the type {other}"))),
            });
        }
    }
    Ok(all)
}

#[derive(Debug, PartialEq)]
pub struct Sample {
    pub tokens: Vec<u32>,
    pub logprobs: Vec<f32>,
    pub has_ended: bool,
}

pub fn read_sample(bytes: &[u8]) -> Result<Sample> {
    let response = SampleResponse::decode(bytes).map_err(malformed)?;
    let sequence = response.sequences.first().ok_or_else(|| malformed("it has no sequence"))?;
    let (tokens, logprobs) =
        (array(&sequence.tokens, u32::from_le_bytes)?, array(&sequence.logprobs, f32::from_le_bytes)?);
    if !logprobs.is_empty() && logprobs.len() != tokens.len() {
        return Err(malformed("it does not have one log-probability for each token"));
    }
    Ok(Sample { tokens, logprobs, has_ended: sequence.stop_reason == 0 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Both are as version 0.43.0 of the SDK has them.
    #[test]
    fn the_sdks_bytes_are_read_and_written() {
        let request = "0a016d10011a540a0c0a0a0a080100000002000000121a0a0777656967687473120f0a08000000000000803f18012201021228\
            0a0d7461726765745f746f6b656e7312170a10020000000000000003000000000000001802220102220d63726f73735f656e74726f7079";
        let read = ForwardBackward::decode(&hex::decode(request).unwrap()[..]).unwrap();
        assert_eq!((&*read.model_id, read.seq_id, &*read.loss_fn), ("m", 1, "cross_entropy"));
        assert_eq!(read.data, [Datum::shifted(&[1, 2, 3], &[0.0, 0.0, 1.0])]);
        let sample = read_sample(&hex::decode("0a0c080112080700000008000000").unwrap()).unwrap();
        assert_eq!(sample, Sample { tokens: vec![7, 8], logprobs: vec![], has_ended: false });
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn logprobs_are_read_back_and_damage_never_panics(
            rows in prop::collection::vec(prop::collection::vec(-9f32..0.0, 0..5), 1..5),
            (place, byte) in (any::<prop::sample::Index>(), any::<u8>()),
        ) {
            let ends = (0..=rows.len()).flat_map(|count| (4 * rows[..count].concat().len() as i64).to_le_bytes());
            let data = rows.concat().into_iter().flat_map(f32::to_le_bytes).collect();
            let fields = [("logprobs".into(), BatchedTensor { data, offsets: ends.collect(), dtype: FLOAT32 })].into();
            let mut bytes = ForwardBackwardOutput { loss_fn_outputs: vec![ArrayRecord { fields }] }.encode_to_vec();
            prop_assert_eq!(read_logprobs(&bytes).unwrap(), rows);
            *place.get_mut(&mut bytes) = byte;
            let _ = (read_logprobs(&bytes), read_sample(&bytes));
        }
    }
}
