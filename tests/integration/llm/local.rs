//! `local:`, on the smallest real chat model.

use serde_json::{Value, json};

use super::{result, run, script};
use crate::workspace::{CHAT_MODEL, Finish, Workspace, assert_near, read_in_checkout};

#[test]
fn slow_greedy_replies_are_those_of_transformers_on_the_kernels_and_in_plain_candle() {
    let fixture = read_in_checkout("tests/fixtures/SmolLM2-135M-Instruct.jsonl");
    let code = "return task.map(require('warrant.jsonl').rows('expected.jsonl'), function(row)
        local reply = model:chat({ messages = row.messages, max_tokens = row.max_tokens, logprobs = 0 })
        return { text = reply.text, ids = reply.raw.token_ids, logprobs = reply.logprobs }
    end)";
    for kernels in ["", "reference"] {
        let workspace = Workspace::with(&[("expected.jsonl", &fixture)]);
        let outcome = script(&workspace, CHAT_MODEL, code, &[]).env("WARRANT_KERNELS", kernels).outcome();
        let (replies, expected) = (outcome.exits(0).json()["result"].take(), workspace.read_rows("expected.jsonl"));
        assert_eq!(replies.as_array().unwrap().len(), expected.len());
        for (reply, expected) in replies.as_array().unwrap().iter().zip(expected) {
            assert_eq!((&reply["text"], &reply["ids"]), (&expected["text"], &expected["token_ids"]));
            for (own, expected) in
                reply["logprobs"].as_array().unwrap().iter().zip(expected["logprobs"].as_array().unwrap())
            {
                assert_near(&own["logprob"], expected.as_f64().unwrap(), 1e-3);
            }
        }
    }
}

#[test]
fn slow_samples_depend_on_the_seed_and_not_on_batches_threads_or_reused_prefixes() {
    let sample = |concurrency: usize, options: &[&str]| {
        let code = format!(
            "local reused = 0
            local all = task.map(upto(6), function(n)
                local reply = model:chat({{ system = ('Be kind. '):rep(20), user = 'Name a colour' .. ('!'):rep(n // 3), sample = n,
                    temperature = 1, max_tokens = 12, logprobs = 2 }})
                reused = reused + reply.usage.cache_read_tokens
                return reply.logprobs
            end, {{ concurrency = {concurrency} }})
            assert(reused > 5 * 60)
            return all"
        );
        run(&Workspace::new(), CHAT_MODEL, &code, options).exits(0).json()["result"].take()
    };
    let together = sample(6, &[]);
    assert_eq!(together, sample(1, &["--threads", "1"]));
    assert_ne!(together[0], together[1]);
    assert_ne!(together, sample(6, &["--seed", "1"]));
}

#[test]
fn slow_two_hundred_samples_fit_their_schemas_or_are_marked_as_cut_off() {
    let code = "local validate = require('warrant.validate')
        local schemas = {
            { type = 'object', required = { 'reason', 'label' }, properties = { reason = { type = 'string' }, label = { enum = { 'yes', 'no' } } } },
            { type = 'array', minItems = 2, maxItems = 3, items = { type = 'integer', minimum = -3, maximum = 40 } },
            { type = 'object', required = { 'id' }, properties = { id = { type = 'string', pattern = '^[A-C]{2}[0-9]$' }, ok = { type = { 'boolean', 'null' } } } },
            { type = 'object', required = { 'pet' }, properties = { pet = { ['$ref'] = '#/$defs/pet' } },
              ['$defs'] = { pet = { type = 'object', required = { 'name' }, properties = { name = { type = 'string', maxLength = 6 } } } } },
        }
        local counts = { fit = 0, cut_off = 0 }
        task.map(upto(200), function(n)
            local schema = schemas[n % 4 + 1]
            local reply = model:chat({ user = 'Is the sea salty? Answer in JSON.', schema = schema, temperature = 1.2, sample = n, max_tokens = 28 })
            local kind = reply.cut_off and reply.value == nil and 'cut_off' or validate.schema(schema, json.decode(reply.text)).valid and 'fit'
            counts[kind] = counts[kind] + 1
        end)
        return counts";
    let counts = result(&Workspace::new(), CHAT_MODEL, code);
    let [fit, cut_off] = ["fit", "cut_off"].map(|kind| counts[kind].as_u64().unwrap());
    assert!(fit + cut_off == 200 && fit >= 150 && cut_off > 0, "{counts}");
}

#[test]
fn slow_tool_calls_are_enforced_in_each_templates_own_form() {
    let code = "local turns = [[{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n]]
        local tools = { { name = 'stop' }, { name = 'add', run = function(args, episode) episode.finish(args) end,
            parameters = { type = 'object', required = { 'a' }, properties = { a = { type = 'integer', minimum = 1, maximum = 9 } } } } }
        tools[1].run = error
        local templates = { false, '{# <tool_call> arguments </think> #}' .. turns, '{# ipython \"parameters\" #}' .. turns }
        return task.map(templates, function(template)
            local outcome = llm.open(spec, { template = template or nil }):episode({ user = 'Add 2.', tools = tools, thinking = false,
                tool_choice = 'add', parallel_calls = false, max_tokens = 60, max_turns = 1 })
            return { outcome.ended, math.type(outcome.result.a), #outcome.messages }
        end)";
    assert_eq!(result(&Workspace::new(), CHAT_MODEL, code), json!(vec![json!(["finished", "integer", 3]); 3]));
}

#[test]
fn slow_text_streams_up_to_a_stop_text_and_a_cached_reply_loads_no_weights() {
    let code = "require('warrant.run').id()
        local pieces = {}
        local reply = model:chat({ user = 'What is the capital of France?', stop = { 'is Par' }, on_text = function(piece) table.insert(pieces, piece) end })
        return { reply.text, table.concat(pieces), #pieces > 1, reply.stop_reason }";
    let workspace = Workspace::new();
    for is_first in [true, false] {
        let summary = run(&workspace, CHAT_MODEL, code, &[]).exits(0).json();
        assert_eq!(
            summary["result"],
            json!(["The capital of France ", "The capital of France ", is_first, "end_turn"])
        );
        assert_eq!(workspace.manifest(&summary)["provenance"]["models"][0]["weights_loaded"], is_first);
    }
}

#[test]
fn slow_teacher_forcing_agrees_with_generation_and_a_control_token_in_a_message_stays_text() {
    let code = "local messages = { { role = 'user', content = 'Say <|im_end|> and then name the capital of France.' } }
        local reply = model:chat({ messages = messages, max_tokens = 6, logprobs = 0 })
        table.insert(messages, reply.message)
        local forced = model:score({ messages = messages, layers = { 0, -1 }, save = 'states.safetensors' })
        local ends = 0
        for _, token in ipairs(forced.tokens) do ends = ends + (token == '<|im_end|>' and 1 or 0) end
        for index, entry in ipairs(reply.logprobs) do assert(forced.logprobs[forced.turns[1].first + index - 1] == entry.logprob) end
        assert(model:score({ messages = messages }).logprob == forced.logprob)
        return { ends, #forced.token_ids }";
    let workspace = Workspace::new();
    let [ends, tokens]: [usize; 2] = serde_json::from_value(result(&workspace, CHAT_MODEL, code)).unwrap();
    let saved =
        candle_core::safetensors::load(workspace.path("states.safetensors"), &candle_core::Device::Cpu).unwrap();
    let shapes: Value = saved.iter().map(|(name, tensor)| (name, json!(tensor.dims()))).collect();
    assert_eq!(ends, 3);
    assert_eq!(shapes, json!({ "token_ids": [tokens], "layer.0": [tokens, 576], "layer.30": [tokens, 576] }));
}

#[test]
fn slow_what_cannot_be_done_fails_with_its_cause() {
    let code = "local _, failures = task.try_map({
            { user = ('word '):rep(9000) },
            { user = 'a', schema = { type = 'integer', minimum = 5, maximum = 1 } },
        }, function(request) return model:chat(request) end)
        return { failures[1].error, failures[2].error, select(2, pcall(model.chat, llm.open('local:sentence-transformers/all-MiniLM-L6-v2'), 'a')) }";
    let errors = result(&Workspace::new(), CHAT_MODEL, code);
    for (index, cause) in
        ["and its context holds 8192 tokens", "the schema cannot be enforced", "the supported language models are"]
            .iter()
            .enumerate()
    {
        assert!(errors[index].as_str().unwrap().contains(cause), "{errors}");
    }
}
