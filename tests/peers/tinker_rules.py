"""Decodes the body of a request to Tinker, and refuses what its SDK would not send."""

import json
import re

import numpy as np
import zstandard
from google.protobuf.message import DecodeError
from refusals import Refusal, check_shape, require
from tinker.proto import tinker_public_pb2 as wire
from tinker_learner import BASE, VOCABULARY

JSON, PROTOBUF = "application/json", "application/x-protobuf"
NUMBER = (int, float)
ADAM = dict.fromkeys(["learning_rate", "beta1", "beta2", "eps", "weight_decay", "grad_clip_norm"], NUMBER)
LORA = {"rank": int, "seed?": int, **dict.fromkeys(["train_attn", "train_mlp", "train_unembed"], bool)}
SAMPLING = {"max_tokens": int, "temperature": NUMBER, "top_k": int, "top_p": NUMBER, "seed?": int, "stop?": list}
NEW_MODEL = {"session_id": str, "model_seq_id": int, "user_metadata?": dict}
SAVE = {"model_id": str, "seq_id": int, "path": str, "ttl_seconds?": int, "user_metadata?": dict}
TYPED = {
    "create_session": {"tags": [str], "user_metadata": dict, "sdk_version": str, "project_id?": str},
    "session_heartbeat": {"session_id": str},
    "create_model": {**NEW_MODEL, "base_model": {BASE}, "lora_config": LORA, "optimizer_config": {"type": {"adamw"}}},
    "load_weights": {**NEW_MODEL, "path": str, "optimizer": bool},
    "get_info": {"model_id": str},
    "optim_step": {"model_id": str, "seq_id": int, "adam_params": ADAM},
    "save_weights": {**SAVE, "overwrite": bool},
    "save_weights_for_sampler": {**SAVE, "kind": {"snapshot"}},
    "create_sampling_session": {
        "session_id": str,
        "sampling_session_seq_id": int,
        "base_model?": {BASE},
        "model_path?": str,
    },
}
BODIES = {route: {**fields, "type": {route}} for route, fields in TYPED.items()} | {
    "client/config": {"sdk_version": str},
    "client/dynamic_config": {"sdk_version": str},
    "auth/token": {},
    "retrieve_future": {"request_id": str, "allow_metadata_only": bool},
    "finish": {"reason": {"type": {"success", "errored", "interrupted"}}, "detail": (str, type(None))},
    "asample": {
        "sampling_session_id": str,
        "seq_id": int,
        "num_samples": int,
        "prompt": {"chunks": [{"type": {"encoded_text"}, "tokens": [int]}]},
        "sampling_params": SAMPLING,
        "prompt_logprobs": bool,
        **dict.fromkeys(["topk_prompt_logprobs?", "topk_sample_logprobs?", "prompt_alt_tokens_k?"], {0}),
        "record_stability_info?": bool,
        "type": {"sample"},
    },
}
TENSORS = {"target_tokens": (wire.DTYPE_INT64, "<i8"), "weights": (wire.DTYPE_FLOAT32, "<f4")}


def check_tokens(tokens: list[int], where: str) -> None:
    require(tokens, f"{where}: must not be empty")
    require(all(0 <= token < VOCABULARY for token in tokens), f"{where}: a token is outside the vocabulary")


def prompt_tokens(body: dict) -> list[int]:
    return [token for chunk in body["prompt"]["chunks"] for token in chunk["tokens"]]


def check_values(route: str, body: dict) -> None:
    match route:
        case "create_model":
            lora = body["lora_config"]
            require(lora["rank"] > 0, "rank: must be positive")
            require(lora["train_attn"] or lora["train_mlp"] or lora["train_unembed"], "lora_config: trains nothing")
        case "optim_step":
            adam = body["adam_params"]
            require(min(adam.values()) >= 0 and max(adam["beta1"], adam["beta2"]) < 1, "adam_params: out of range")
        case "save_weights" | "save_weights_for_sampler":
            require(re.fullmatch(r"[\w.-]+", body["path"], re.ASCII), "path: must be a plain name")
            require(body.get("ttl_seconds", 3600) >= 3600, "ttl_seconds: at least 3600")
        case "create_sampling_session":
            require(("base_model" in body) != ("model_path" in body), "send one of base_model and model_path")
        case "asample":
            options = body["sampling_params"]
            check_tokens(prompt_tokens(body), "prompt")
            require(body["num_samples"] > 0 and options["max_tokens"] > 0, "num_samples, max_tokens: must be positive")
            require(options["temperature"] >= 0 and 0 < options["top_p"] <= 1, "temperature, top_p: out of range")
            require(options["top_k"] == -1 or options["top_k"] > 0, "top_k: must be -1 or positive")
            require(options.get("seed", 0) in range(2**63), "seed: out of range")
            kinds = {type(stop) for stop in options.get("stop", [0])}
            require(kinds in [{int}, {str}], "stop: must be some token ids or some strings")


def numbers(raw: bytes, dtype: str, where: str) -> list:
    require(len(raw) % np.dtype(dtype).itemsize == 0, f"{where}: not a whole number of {dtype}")
    values = np.frombuffer(raw, dtype)
    require(np.isfinite(values).all(), f"{where}: must be finite")
    return values.tolist()


def decode_datum(datum: wire.Datum) -> dict:
    require(all(chunk.HasField("encoded_text") for chunk in datum.model_input), "model_input: must be text")
    tokens = numbers(b"".join(chunk.encoded_text.tokens for chunk in datum.model_input), "<i4", "model_input")
    check_tokens(tokens, "model_input")
    require(set(datum.loss_fn_inputs) == set(TENSORS), f"loss_fn_inputs: must be {list(TENSORS)}")
    decoded = {"tokens": tokens}
    for name, (code, dtype) in TENSORS.items():
        tensor = datum.loss_fn_inputs[name]
        require(tensor.dtype == code, f"{name}: wrong dtype")
        decoded[name] = numbers(tensor.dense, dtype, name)
        require(list(tensor.shape) == [len(decoded[name])] == [len(tokens)], f"{name}: wrong shape")
    check_tokens(decoded["target_tokens"], "target_tokens")
    return decoded


def decode_batch(raw: bytes, flags: dict) -> dict:
    request = wire.ForwardBackwardRequest.FromString(raw)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    require(request.ByteSize() == size, "unknown protobuf fields")
    require(request.loss_fn == "cross_entropy", "loss_fn: must be cross_entropy")
    require(not request.loss_fn_config and not request.loss_fn_config_v2, "loss_fn_config: cross_entropy takes none")
    data = [decode_datum(datum) for datum in request.data]
    require(0 < len(data) <= flags.get("fwdbwd_max_chunk_len", 1024), "data: too few or too many datums")
    # As the SDK counts: the three arrays without their framing, and a lone datum may be of any size.
    payload = sum((4 + 8 + 4) * len(datum["tokens"]) for datum in data)
    require(len(data) == 1 or payload <= flags.get("fwdbwd_max_chunk_bytes_count", 5_000_000), "data: too many bytes")
    return {"model_id": request.model_id, "seq_id": request.seq_id, "forward_only": request.forward_only, "data": data}


def decode(route: str, headers: dict, raw: bytes, flags: dict) -> dict:
    binary = route == "forward_backward"
    require(binary or route in BODIES, f"no route {route}", 404)
    content_type = PROTOBUF if binary else JSON
    require(headers.get("content-type") == content_type, f"content-type: must be {content_type}", 415)
    try:
        if "content-encoding" in headers:
            offered = binary and flags.get("proto_compress_fwdbwd") and headers["content-encoding"] == "zstd"
            require(offered, "content-encoding: not offered", 415)
            raw = zstandard.ZstdDecompressor().decompressobj().decompress(raw)
        if binary:
            return decode_batch(raw, flags)
        body = json.loads(raw)
    except (DecodeError, ValueError, zstandard.ZstdError) as error:
        raise Refusal(f"malformed body: {error}") from error
    check_shape(body, BODIES[route], route)
    check_values(route, body)
    return body
