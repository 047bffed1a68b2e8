"""Shows that the stand-in is strict and that it learns, with requests made by hand and by Tinker's SDK."""

import uuid
from collections.abc import Iterator

import httpx
import numpy as np
import pytest
import tinker
from tinker.proto import tinker_public_pb2 as wire
from tinker_learner import BASE, END, VOCABULARY
from tinker_rules import JSON, PROTOBUF
from tinker_stand_in import DROP_REPLY, KEY, StandIn

SESSION, MODEL, SAMPLER = "session-0", "session-0:train:0", "session-0:sample:0"
LORA = {"rank": 4, "train_attn": True, "train_mlp": False, "train_unembed": False}
ADAM = tinker.AdamParams().model_dump()
SAMPLING = {"max_tokens": 4, "temperature": 0, "top_k": -1, "top_p": 1}
TYPED = {
    "create_session": {"tags": [], "user_metadata": {}, "sdk_version": "0.43.0"},
    "create_model": {"session_id": SESSION, "model_seq_id": 1, "base_model": BASE, "lora_config": LORA}
    | {"optimizer_config": {"type": "adamw"}},
    "load_weights": {"session_id": SESSION, "model_seq_id": 1, "path": "tinker://no/weights/a", "optimizer": True},
    "create_sampling_session": {"session_id": SESSION, "sampling_session_seq_id": 1, "base_model": BASE},
    "session_heartbeat": {"session_id": SESSION},
    "optim_step": {"model_id": MODEL, "seq_id": 1, "adam_params": ADAM},
    "save_weights": {"model_id": MODEL, "seq_id": 1, "path": "a", "overwrite": False},
    "save_weights_for_sampler": {"model_id": MODEL, "seq_id": 1, "path": "a", "kind": "snapshot"},
}
FINISH = f"sessions/{SESSION}/finish"
GOOD = {route: {**body, "type": route} for route, body in TYPED.items()} | {
    "asample": {"sampling_session_id": SAMPLER, "seq_id": 0, "num_samples": 1, "sampling_params": SAMPLING}
    | {"prompt": {"chunks": [{"type": "encoded_text", "tokens": [1]}]}, "prompt_logprobs": False, "type": "sample"},
    "retrieve_future": {"request_id": "request-0", "allow_metadata_only": False},
    FINISH: {"reason": {"type": "success"}, "detail": None},
    "auth/token": {},
}
CLIENT = httpx.Client(trust_env=False)


def post(server: StandIn, route: str, headers: dict | None = None, **content) -> httpx.Response:
    usual = {"x-api-key": KEY, "x-idempotency-key": str(uuid.uuid4()), "x-tinker-sampling-backpressure": "1"}
    return CLIENT.post(f"{server.url}/api/v1/{route}", headers=usual | (headers or {}), **content)


def send(server: StandIn, route: str, headers: dict | None = None, **changes) -> httpx.Response:
    """A good request, but for `headers` and `changes`, where ... removes a field."""
    body = {name: value for name, value in (GOOD[route] | changes).items() if value is not ...}
    return post(server, route, headers, json=body)


def poll(server: StandIn, promise: httpx.Response, accept: str = f"{PROTOBUF}, {JSON}") -> httpx.Response:
    return send(server, "retrieve_future", {"accept": accept}, request_id=promise.json()["request_id"])


def tensor(values: list, dtype: str, **changes) -> wire.Tensor:
    code = {"<f4": wire.DTYPE_FLOAT32, "<i8": wire.DTYPE_INT64, "<i4": wire.DTYPE_INT32}[dtype]
    return wire.Tensor(**{"dense": np.array(values, dtype).tobytes(), "dtype": code, "shape": [len(values)]} | changes)


def datum(tokens: bytes = b"\1\0\0\0\2\0\0\0", **changes: wire.Tensor) -> wire.Datum:
    inputs = {"target_tokens": tensor([2, 3], "<i8"), "weights": tensor([0, 1], "<f4")} | changes
    return wire.Datum(model_input=[{"encoded_text": {"tokens": tokens}}], loss_fn_inputs=inputs)


def batch(server: StandIn, headers: dict | None = None, tail: bytes = b"", **changes) -> httpx.Response:
    fields = {"model_id": MODEL, "seq_id": 1, "data": [datum()], "loss_fn": "cross_entropy"} | changes
    content = wire.ForwardBackwardRequest(**fields).SerializeToString() + tail
    return post(server, "forward_backward", {"content-type": PROTOBUF} | (headers or {}), content=content)


def refused(server: StandIn, response: httpx.Response, complaint: str) -> bool:
    return response.is_client_error and complaint in response.json()["detail"] == server.refusals[-1]


@pytest.fixture
def server() -> Iterator[StandIn]:
    with StandIn(flags={"fwdbwd_max_chunk_len": 3, "fwdbwd_max_chunk_bytes_count": 64}, patience=0.05) as server:
        send(server, "create_session").raise_for_status()
        send(server, "create_model", model_seq_id=0).raise_for_status()
        send(server, "create_sampling_session", sampling_session_seq_id=0).raise_for_status()
        yield server


@pytest.mark.parametrize("route", [route for route in GOOD if route != "auth/token"])
def test_good_requests(server, route):
    assert send(server, route).is_success


@pytest.mark.parametrize(
    ("complaint", "route", "changes"),
    [
        ("sdk_version: field required", "create_session", {"sdk_version": ...}),
        ("tags: wrong type", "create_session", {"tags": {}}),
        ("project_id: wrong type", "create_session", {"project_id": None}),
        ("no session", "session_heartbeat", {"session_id": "other"}),
        ("alpha: extra", "create_model", {"lora_config": LORA | {"alpha": 32}}),
        ("rank: wrong type", "create_model", {"lora_config": LORA | {"rank": 4.0}}),
        ("trains nothing", "create_model", {"lora_config": LORA | {"train_attn": False}}),
        ("base_model: must be", "create_model", {"base_model": "retired/model"}),
        ("model_seq_id: expected 1", "create_model", {"model_seq_id": 2}),
        ("model_seq_id: 0 was another", "load_weights", {"model_seq_id": 0}),
        ("type: must be", "optim_step", {"type": "step"}),
        ("seq_id: expected 1", "optim_step", {"seq_id": 0}),
        ("seq_id: expected 1", "optim_step", {"seq_id": 2}),
        ("out of range", "optim_step", {"adam_params": ADAM | {"beta2": 1}}),
        ("does not exist", "optim_step", {"model_id": "session-0:train:1"}),
        ("plain name", "save_weights", {"path": "a/b"}),
        ("at least 3600", "save_weights_for_sampler", {"ttl_seconds": 60}),
        ("one of base_model", "create_sampling_session", {"model_path": "tinker://no/sampler_weights/a"}),
        (
            "not in sampler_weights",
            "create_sampling_session",
            {"base_model": ..., "model_path": "tinker://a/weights/b"},
        ),
        ("sampling_session_seq_id: expected 1", "create_sampling_session", {"sampling_session_seq_id": 2}),
        ("does not exist", "asample", {"sampling_session_id": "session-0:sample:1"}),
        ("must not be empty", "asample", {"prompt": {"chunks": []}}),
        ("stop: must be", "asample", {"sampling_params": SAMPLING | {"stop": []}}),
        ("stop: must be", "asample", {"sampling_params": SAMPLING | {"stop": [2, "END"]}}),
        ("top_k", "asample", {"sampling_params": SAMPLING | {"top_k": 0}}),
        ("no request", "retrieve_future", {"request_id": "other"}),
        ("reason.type", FINISH, {"reason": {"type": "done"}}),
    ],
)
def test_bad_fields(server, complaint, route, changes):
    assert refused(server, send(server, route, **changes), complaint)


@pytest.mark.parametrize(
    ("complaint", "changes"),
    [
        ("invalid key", {"headers": {"x-api-key": "tml-other"}}),
        ("x-idempotency-key", {"headers": {"x-idempotency-key": ""}}),
        ("content-type", {"headers": {"content-type": JSON}}),
        ("content-encoding", {"headers": {"content-encoding": "zstd"}}),
        ("malformed", {"tail": b"\x1a\x7f"}),
        ("unknown protobuf", {"tail": b"\xf8\x07\x01"}),
        ("loss_fn", {"loss_fn": "nll"}),
        ("seq_id: expected 1", {"seq_id": 0}),
        ("too few or too many", {"data": []}),
        ("too few or too many", {"data": [datum()] * 4}),
        ("too many bytes", {"data": [datum()] * 3}),
        ("whole number", {"data": [datum(b"\1\2")]}),
        ("target_tokens: wrong dtype", {"data": [datum(target_tokens=tensor([2, 3], "<i4"))]}),
        ("vocabulary", {"data": [datum(target_tokens=tensor([2, VOCABULARY], "<i8"))]}),
        ("weights: wrong shape", {"data": [datum(weights=tensor([0, 0, 1], "<f4"))]}),
        ("weights: wrong shape", {"data": [datum(weights=tensor([0, 1], "<f4", shape=[]))]}),
        ("finite", {"data": [datum(weights=tensor([0, np.nan], "<f4"))]}),
        ("loss_fn_inputs", {"data": [datum(advantages=tensor([0, 1], "<f4"))]}),
    ],
)
def test_bad_batches(server, complaint, changes):
    assert refused(server, batch(server, **changes), complaint)


def test_a_result_comes_only_in_its_own_format(server):
    assert refused(server, poll(server, batch(server), JSON), "accept")
    assert refused(server, poll(server, send(server, "optim_step", seq_id=2), PROTOBUF), "accept")


def test_an_idempotency_key_belongs_to_one_request(server):
    key = {"x-idempotency-key": "same"}
    assert send(server, "create_session", key).json() == send(server, "create_session", key).json()
    assert refused(server, send(server, "optim_step", key), "x-idempotency-key")


def test_a_seq_id_belongs_to_one_request_which_is_done_once(server):
    server.submit["forward_backward"], server.poll["forward_backward"] = iter([DROP_REPLY]), iter([410])
    with pytest.raises(httpx.TransportError):
        batch(server)
    promise = batch(server)
    assert poll(server, promise).status_code == poll(server, promise).status_code == 410
    assert poll(server, batch(server)).headers["content-type"] == PROTOBUF
    assert server.service.models[MODEL].counts.sum() == 1
    assert refused(server, batch(server, forward_only=True), "another request")
    assert refused(server, send(server, "optim_step"), "another request")


def test_a_skipped_seq_id_stalls_the_model(server):
    second = batch(server, seq_id=2)
    assert refused(server, poll(server, second), "skipped")
    assert refused(server, send(server, FINISH), "1 was skipped")
    assert batch(server).is_success and poll(server, second).is_success and send(server, FINISH).is_success
    assert send(server, "session_heartbeat").status_code == 410


def test_failed_work_has_no_effect_but_uses_its_seq_id(server):
    server.service.failures["forward_backward"] = iter(["server"])
    assert poll(server, batch(server)).json()["category"] == "server"
    assert not server.service.models[MODEL].counts.any()
    assert "path" in poll(server, send(server, "save_weights", seq_id=2)).json()
    assert "already exists" in poll(server, send(server, "save_weights", seq_id=3)).json()["error"]
    assert "does not exist" in poll(server, send(server, "load_weights")).json()["error"]


def test_only_a_fresh_token_is_good(server):
    server.flags["pjwt_auth_enabled"] = True
    assert refused(server, send(server, "session_heartbeat"), "invalid token")
    token = {"x-api-key": send(server, "auth/token").json()["jwt"]}
    assert send(server, "session_heartbeat", token).is_success
    assert refused(server, send(server, "auth/token", token), "invalid key")
    server.revoke_tokens()
    assert send(server, "session_heartbeat", token).status_code == 401


def test_it_learns_and_resumes_through_the_sdk():
    tokens, adam = [1, 10, 11, END], tinker.AdamParams(learning_rate=4)
    inputs = {"target_tokens": tokens[1:], "weights": [1.0] * 3}
    data = [tinker.Datum(model_input=tinker.ModelInput.from_ints(tokens[:-1]), loss_fn_inputs=inputs)] * 3

    def train(trainer: tinker.TrainingClient) -> float:
        output, step = trainer.forward_backward(data, "cross_entropy"), trainer.optim_step(adam)
        step.result()
        return output.result().metrics["loss:sum"]

    flags = {"fwdbwd_max_chunk_len": 1, "proto_compress_fwdbwd": True}
    with StandIn(flags=flags) as server, tinker.ServiceClient(base_url=server.url, api_key=KEY) as service:
        first = service.create_lora_training_client(BASE).result()
        loss = train(first)
        path = first.save_state("one").result().path
        resumed = service.create_training_client_from_state_with_optimizer(path).result()
        restarted = service.create_training_client_from_state(path).result()
        assert train(first) == train(resumed) == train(restarted) < loss
        sampler = service.create_sampling_client(first.save_weights_for_sampler("two").result().path).result()
        sample = sampler.sample(
            tinker.ModelInput.from_ints([1]), 1, tinker.SamplingParams(max_tokens=9, temperature=0)
        ).result()
    weights = [model.fingerprint() for model in server.service.models.values()]
    assert weights[0] == weights[1] != weights[2]
    assert (sample.sequences[0].tokens, sample.sequences[0].stop_reason) == (tokens[1:], "stop")
    assert server.sent("forward_backward")[2]["seq_id"] == 1, "The SDK sends its first chunk last."
    assert not server.refusals
