//! Damaged files must get an error, and never a panic or an attempt to allocate what they claim.

use candle_core::quantized::gguf_file::{Value, write};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use proptest::prelude::*;

use super::Gguf;
use crate::error::Result;
use crate::models::decoder::Config;

fn whole_file() -> Vec<u8> {
    let text = |text: &str| Value::String(text.into());
    let mut settings = vec![
        ("general.architecture".to_owned(), text("llama")),
        ("general.alignment".into(), Value::U32(32)),
        ("tokenizer.ggml.model".into(), text("llama")),
        ("tokenizer.ggml.tokens".into(), Value::Array(["a", "é", "aé"].map(text).into())),
        ("llama.attention.layer_norm_rms_epsilon".into(), Value::F32(1e-5)),
    ];
    let sizes = ["embedding_length", "feed_forward_length", "block_count", "attention.head_count", "context_length"];
    settings.extend(
        sizes.into_iter().zip([32, 32, 1, 2, 99]).map(|(key, size)| (format!("llama.{key}"), Value::U32(size))),
    );
    let ones = |shape: &[usize], kind| {
        QTensor::quantize(&Tensor::ones(shape, DType::F32, &Device::Cpu).unwrap(), kind).unwrap()
    };
    let tensors = [
        ("rope_freqs.weight", &ones(&[8], GgmlDType::F32)),
        ("blk.0.attn_q.weight", &ones(&[32, 32], GgmlDType::Q4_0)),
    ];
    let mut file = std::io::Cursor::new(Vec::new());
    write(&mut file, &settings.iter().map(|(key, value)| (&**key, value)).collect::<Vec<_>>(), &tensors).unwrap();
    file.into_inner()
}

fn open(bytes: &[u8]) -> Result<Config> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    super::Header::read(file.path())?.tokenizer()?;
    Config::parse(&Gguf::open(&[file.path().into()])?.settings()?.config)
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn a_cut_file_is_called_damaged(length: prop::sample::Index) {
        let whole = whole_file();
        prop_assert_eq!(open(&whole).unwrap().max_tokens(), 99);
        let error = open(&whole[..length.index(whole.len())]).err().unwrap();
        prop_assert!(error.message.contains("is damaged or not a GGUF file"), "{}", error);
    }

    #[test]
    fn a_changed_header_is_read_or_refused_in_one_line(changes in prop::collection::vec((0..640usize, prop_oneof![Just(0u8), any::<u8>()]), 1..3)) {
        let mut bytes = whole_file();
        changes.into_iter().for_each(|(place, byte)| bytes[place] = byte);
        prop_assert!(open(&bytes).err().is_none_or(|error| error.message.lines().count() == 1));
    }
}
