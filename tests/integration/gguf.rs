//! GGUF files and quantized language models. `tests/peers/test_gguf.py` compares them with transformers and llama.cpp.

use std::io::Cursor;

use candle_core::quantized::gguf_file::{Value, write};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Device, Tensor};
use serde_json::json;

use crate::server::{Server, reply};
use crate::workspace::{CHAT_MODEL, Outcome, Workspace, sha256};

const CHAT: &str = "local reply = require('warrant.llm').open('local:NAME'):chat({ user = 'ab a', max_tokens = 4 })
    return { ids = reply.raw.token_ids, read = reply.usage.input_tokens, computed = require('warrant.run').calls().computed }";

/// A Llama with one small layer in Q8_0. `changes` replace its settings.
fn tiny(changes: &[(&str, Value)]) -> Vec<u8> {
    let text = |text: &str| Value::String(text.into());
    let usual = [
        ("general.architecture", text("llama")),
        ("llama.embedding_length", Value::U32(32)),
        ("llama.feed_forward_length", Value::U32(32)),
        ("llama.block_count", Value::U32(1)),
        ("llama.attention.head_count", Value::U32(2)),
        ("llama.context_length", Value::U32(64)),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-5)),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.pre", text("gpt-2")),
        ("tokenizer.ggml.tokens", Value::Array(["a", "b", "Ġ", "ab", "<end>"].map(text).into())),
        ("tokenizer.ggml.merges", Value::Array(vec![text("a b")])),
        ("tokenizer.ggml.eos_token_id", Value::U32(4)),
        ("tokenizer.chat_template", text("{{ messages[0].content }}{{ eos_token }}")),
    ];
    let is_kept = |(key, _): &&(&str, Value)| changes.iter().all(|(changed, _)| changed != key);
    let settings: Vec<_> = usual.iter().filter(is_kept).chain(changes).map(|(key, value)| (*key, value)).collect();
    let layer =
        ["attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm", "ffn_gate", "ffn_up", "ffn_down"];
    let names =
        ["token_embd", "output_norm"].map(String::from).into_iter().chain(layer.map(|name| format!("blk.0.{name}")));
    let tensor = |name: String| {
        let (shape, kind) = match &*name {
            "token_embd" => (vec![5, 32], GgmlDType::Q8_0),
            _ if name.ends_with("norm") => (vec![32], GgmlDType::F32),
            _ => (vec![32, 32], GgmlDType::Q8_0),
        };
        let values = (0..shape.iter().product()).map(|index: usize| ((index * index + name.len()) as f32).sin());
        let values = Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap();
        (name + ".weight", QTensor::quantize(&values, kind).unwrap())
    };
    let (tensors, mut file) = (names.map(tensor).collect::<Vec<_>>(), Cursor::new(Vec::new()));
    write(&mut file, &settings, &tensors.iter().map(|(name, tensor)| (&**name, tensor)).collect::<Vec<_>>()).unwrap();
    file.into_inner()
}

fn chat(workspace: &Workspace, hub: &str, name: &str) -> Outcome {
    let variables =
        [("HF_HUB_CACHE", "hub"), ("HF_ENDPOINT", hub), ("HF_HUB_OFFLINE", if hub.is_empty() { "1" } else { "" })];
    workspace.run_with(&variables, &["run", "-e", &CHAT.replace("NAME", name), "--json"])
}

/// It has `lab/tiny`, with this file in Q8_0.
fn hub(file: Vec<u8>) -> Server {
    Server::start(move |request| match &*request.path {
        path if path.starts_with("/api/models/lab/tiny/revision/") => {
            let files = ["README.md", "tiny-Q4_K_M.gguf", "tiny-Q8_0.gguf"].map(|name| json!({ "rfilename": name }));
            reply(200, &[], json!({ "siblings": files }).to_string())
        }
        path if path.ends_with("/tiny-Q8_0.gguf") => {
            reply(200, &[("X-Repo-Commit", "c0ffee"), ("ETag", &sha256(&file))], &file[..])
        }
        _ => reply(404, &[("X-Repo-Commit", "c0ffee"), ("X-Error-Code", "EntryNotFound")], ""),
    })
}

#[test]
fn a_file_is_the_same_model_by_any_name_and_from_the_hub() {
    let (workspace, hub) = (Workspace::new(), hub(tiny(&[])));
    let mut first = chat(&workspace, &hub.url, "lab/tiny:q8_0").exits(0).json();
    assert_eq!((&first["read"], &first["computed"]), (&json!(4), &json!(1)));
    first["computed"] = 0.into();
    for name in ["tiny.gguf", "blobs/sha256-1", "models/a.Q8_0.gguf"] {
        workspace.write(name, tiny(&[]));
    }
    for name in ["lab/tiny:Q8_0", "lab/tiny:tiny-Q8_0.gguf", "tiny.gguf", "blobs/sha256-1", "models:Q8_0"] {
        assert_eq!(chat(&workspace, "", name).exits(0).json(), first, "{name}");
    }
    chat(&workspace, &hub.url, "lab/tiny:Q5_0")
        .exits(1)
        .says("no GGUF file in Q5_0; it has tiny-Q4_K_M.gguf, tiny-Q8_0.gguf");
    chat(&workspace, &hub.url, "lab/tiny").exits(1).says("as in :Q4_K_M");
    chat(&workspace, "", "tinny.gguf").exits(1).says("there is no such file");
}

#[test]
fn an_unfit_file_is_refused_before_it_is_downloaded() {
    let text = |text: &str| Value::String(text.into());
    let mut in_another_format = tiny(&[]);
    let name = in_another_format.windows(17).position(|bytes| bytes == b"token_embd.weight").unwrap();
    // After the name come the count of dimensions, two of them, and the type.
    in_another_format[name + 17 + 4 + 16] = 23;
    for (file, reason) in [
        (tiny(&[("general.architecture", text("mamba"))]), "its architecture is \"mamba\""),
        (tiny(&[("llama.expert_count", Value::U32(8))]), "mixture of experts"),
        (tiny(&[("llama.rope.scaling.type", text("yarn"))]), "the rope scaling 'yarn' is not supported"),
        (tiny(&[("llama.attention.causal", Value::Bool(false))]), "would be misread"),
        (tiny(&[("tokenizer.ggml.pre", text("novel"))]), "splits words in the way \"novel\""),
        (in_another_format, "it has weights in GGML's type 23"),
    ] {
        let (workspace, hub) = (Workspace::new(), hub(file));
        chat(&workspace, &hub.url, "lab/tiny:Q8_0").exits(1).says(reason);
        let downloads =
            hub.take().into_iter().filter(|request| request.method == "GET" && request.header("range").is_empty());
        assert_eq!((downloads.count(), workspace.path("hub/models--lab--tiny/blobs").exists()), (0, false), "{reason}");
    }
}

#[test]
fn a_damaged_file_gets_a_clear_error() {
    let (workspace, whole) = (Workspace::new(), tiny(&[]));
    let mut with_no_number = whole.clone();
    with_no_number[whole.len() - 34..][..2].copy_from_slice(&[0xFF, 0x7F]);
    for (file, reason) in [
        (&whole[..whole.len() - 1], "m.gguf is damaged or not a GGUF file: it ends after"),
        (&whole[..200], "m.gguf is damaged or not a GGUF file: its header cannot be read"),
        (b"<html>Not found</html>", "m.gguf is damaged or not a GGUF file: it does not start with GGUF"),
        (b"", "m.gguf is damaged"),
        (&with_no_number, "damaged: a scale in model.layers.0.mlp.down_proj is not a number"),
        (&tiny(&[("general.alignment", Value::U32(0))]), "m.gguf is damaged"),
        (&tiny(&[("llama.block_count", Value::U32(u32::MAX))]), "there is no tensor model.layers."),
        (
            &tiny(&[("llama.feed_forward_length", Value::U32(64))]),
            "has the shape [32, 32], and its config implies [64, 32]",
        ),
    ] {
        workspace.write("m.gguf", file);
        chat(&workspace, "", "m.gguf").exits(1).says(reason);
    }
}

#[test]
fn slow_a_decoder_takes_int8_only_when_it_is_asked_itself() {
    let code = format!(
        "local llm, asked = require('warrant.llm'), {{ user = 'What is the capital of France?', max_tokens = 7, logprobs = 0 }}
        local function chat(...) local reply = llm.open(...):chat(asked) return {{ reply.text, reply.logprobs[1].logprob }} end
        return {{ chat('{CHAT_MODEL}'), chat('{CHAT_MODEL}', {{ precision = 'f32' }}),
          chat('{CHAT_MODEL}:int8'), chat('{CHAT_MODEL}', {{ precision = 'int8' }}) }}"
    );
    let replies = Workspace::new().json(&[
        "run",
        "-e",
        &format!("return {{ all = (function() {code} end)() }}"),
        "--precision",
        "int8",
    ]);
    let [usual, float, by_spec, by_option] = [0, 1, 2, 3].map(|index| &replies["all"][index]);
    assert_eq!((usual, by_spec, &by_spec[0]), (float, by_option, &json!("The capital of France is Paris.")));
    assert_ne!(usual[1], by_spec[1]);
}

#[test]
fn slow_a_quantized_model_keeps_to_schemas_calls_tools_and_reuses_a_prefix() {
    let code = format!(
        "local model, notes = require('warrant.llm').open('{CHAT_MODEL}:int8'), ('Plot 7 gave maize. '):rep(12)
        local schema = {{ type = 'object', properties = {{ crop = {{ enum = {{ 'maize' }} }} }}, required = {{ 'crop' }} }}
        local first = model:chat({{ user = notes .. 'Which crop?', schema = schema }})
        local second = model:chat({{ user = notes .. 'Which plot?', max_tokens = 1 }})
        local tool = {{ name = 'sow', description = 'Sows.', parameters = schema }}
        local third = model:chat({{ user = 'Sow maize.', tools = {{ tool }}, tool_choice = 'required', parallel_calls = false }})
        return {{ value = first.value, reused = second.usage.cache_read_tokens > 64, called = third.tool_calls[1].name }}"
    );
    assert_eq!(
        Workspace::new().json(&["run", "-e", &code]),
        json!({ "value": { "crop": "maize" }, "reused": true, "called": "sow" })
    );
}
