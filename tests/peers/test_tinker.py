"""Has Tinker's SDK and warrant do the same things against the stand-in, and compares their requests and results."""

import itertools
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pytest
import tinker
import torch
from lua import run_lua
from tinker.lib.retryable_exception import RetryableException
from tinker_learner import BASE, END
from tinker_service import GRADIENT_NORM
from tinker_stand_in import DROP, DROP_REPLY, KEY, METADATA, TRY_AGAIN, StandIn
from transformers import AutoTokenizer, PreTrainedTokenizerBase

MODEL = "session-0:train:0"
STATE, ADAPTER = f"tinker://{MODEL}/weights/a", f"tinker://{MODEL}/sampler_weights/a"
DATA = [
    {"tokens": [1, 2, 3], "weights": [0, 0, 1]},
    {"tokens": [1, 300, 49151, 7, 2], "weights": [0, 0.5, 0, 0.25, 2]},
    {"tokens": [9, 8], "weights": [0, 1]},
]
ADAM = {"learning_rate": 0.5, "beta1": 0.8, "beta2": 0.9, "eps": 1e-8, "weight_decay": 0.01, "clip": 0}
GREEDY = {"user": "Hi", "max_tokens": 8, "temperature": 0}
LEARN, STEP, CHAT = ("forward_backward", DATA), ("step", ADAM), ("chat", BASE, GREEDY)
SAVE_STATE, SAVE_ADAPTER = ("save", "a", {"optimizer": True}), ("save", "a")
TRAINING = [LEARN, STEP, SAVE_STATE, SAVE_ADAPTER]
EVERYTHING = [*TRAINING, ("chat", ADAPTER, GREEDY), ("load", STATE, {"optimizer": True}), LEARN]
FUTURES = ["create_model", "forward_backward", "optim_step", "save_weights", "save_weights_for_sampler", "asample"]
FUTURES += ["load_weights"]
FREE_ROUTES = ["client/dynamic_config", "session_heartbeat", "retrieve_future", "get_info"]
JWT = {"pjwt_auth_enabled": True}

STEPS = """
local trainer = require("warrant.train").open("tinker:" .. input.base, {
  rank = 16, seed = 0, targets = { "q", "k", "v", "o" },
})
local function brief(reply)
  return { text = reply.text, tokens = reply.raw.token_ids, stop_reason = reply.stop_reason }
end
local function scores(result) return { loss = result.loss, logprobs = result.logprobs } end
local actions = {
  forward_backward = function(data) return scores(trainer:forward_backward(data)) end,
  forward = function(data) return scores(trainer:forward(data)) end,
  step = function(adam) return { gradient_norm = trainer:step(adam).gradient_norm } end,
  save = function(...) return trainer:save(...) end,
  load = function(...) trainer:load(...) return json.null end,
  sample = function(chat) return brief(trainer:sample(chat)) end,
  chat = function(model, chat) return brief(require("warrant.llm").open("tinker:" .. model):chat(chat)) end,
}
local results = {}
for i, step in ipairs(input.steps) do
  local ok, result = pcall(actions[step[1]], table.unpack(step, 2))
  results[i] = ok and result or { error = tostring(result) }
end
return results
"""


def ours(steps: list[tuple]) -> list:
    return run_lua(STEPS, {"base": BASE, "steps": steps}, "--no-cache")


@cache
def tokenizer() -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(BASE)


def prompt(user: str) -> list[int]:
    messages = [{"role": "user", "content": user}]
    return tokenizer().apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


def shifted(datum: dict) -> tinker.Datum:
    inputs = {"target_tokens": datum["tokens"][1:], "weights": [float(weight) for weight in datum["weights"][1:]]}
    return tinker.Datum(model_input=tinker.ModelInput.from_ints(datum["tokens"][:-1]), loss_fn_inputs=inputs)


def unlikelihood(data: list[tinker.Datum], rows: list[torch.Tensor]) -> tuple[torch.Tensor, dict]:
    weights = torch.cat([datum.loss_fn_inputs["weights"].to_torch() for datum in data])
    return -(weights * torch.log1p(-torch.cat(rows).exp())).sum(), {}


def scores(data: list[dict], output: tinker.ForwardBackwardOutput) -> dict:
    rows = [[None, *row["logprobs"].data] for row in output.loss_fn_outputs]
    pairs = [list(zip(datum["weights"], row, strict=True)) for datum, row in zip(data, rows, strict=True)]
    loss = -sum(weight * logprob for row in pairs for weight, logprob in row if weight)
    return {"loss": loss, "logprobs": [[logprob if weight else None for weight, logprob in row] for row in pairs]}


class Sdk:
    """The actions of STEPS, by Tinker's SDK."""

    def __init__(self, service: tinker.ServiceClient) -> None:
        self.service, self._trainer = service, None

    @property
    def trainer(self) -> tinker.TrainingClient:
        lora = {"rank": 16, "seed": 0, "train_mlp": False, "train_unembed": False}
        self._trainer = self._trainer or self.service.create_lora_training_client(BASE, **lora).result()
        return self._trainer

    def forward_backward(self, data: list[dict]) -> dict:
        if data[0].get("unlikely"):
            output = self.trainer.forward_backward_custom(list(map(shifted, data)), unlikelihood).result()
            return scores(data, output) | {"loss": output.metrics["loss:sum"]}
        return scores(data, self.trainer.forward_backward(list(map(shifted, data)), "cross_entropy").result())

    def forward(self, data: list[dict]) -> dict:
        return scores(data, self.trainer.forward(list(map(shifted, data)), "cross_entropy").result())

    def step(self, adam: dict) -> dict:
        fields = {"grad_clip_norm" if name == "clip" else name: value for name, value in adam.items()}
        metrics = self.trainer.optim_step(tinker.AdamParams(**fields)).result().metrics
        return {"gradient_norm": (metrics or {}).get(GRADIENT_NORM)}

    def save(self, name: str, options: dict | None = None) -> str:
        if options:
            return self.trainer.save_state(name, overwrite=True).result().path
        return self.trainer.save_weights_for_sampler(name).result().path

    def load(self, path: str, options: dict) -> None:
        if options["optimizer"]:
            self._trainer = self.service.create_training_client_from_state_with_optimizer(path).result()
        else:
            self._trainer = self.service.create_training_client_from_state(path).result()

    def sample(self, chat: dict, name: str) -> dict:
        return self.chat(self.trainer.save_weights_for_sampler(name, ttl_seconds=3600).result().path, chat)

    def chat(self, model: str, chat: dict) -> dict:
        sampler = self.service.create_sampling_client(**{"base_model" if model == BASE else "model_path": model})
        options = tinker.SamplingParams(stop=[END], **{name: chat[name] for name in chat if name != "user"})
        sample = sampler.result().sample(tinker.ModelInput.from_ints(prompt(chat["user"])), 1, options).result()
        tokens, reason = sample.sequences[0].tokens, sample.sequences[0].stop_reason
        text = tokenizer().decode([token for token in tokens if token != END])
        return {"text": text, "tokens": tokens, "stop_reason": {"stop": "end_turn", "length": "max_tokens"}[reason]}


def theirs(steps: list[tuple]) -> list:
    def attempt(sdk: Sdk, action: str, *arguments: Any) -> Any:
        try:
            return getattr(sdk, action)(*arguments)
        except (tinker.TinkerError, RetryableException) as error:
            return {"error": str(error)}

    with tinker.ServiceClient() as service:
        sdk = Sdk(service)
        return [attempt(sdk, *step) for step in steps]


def close_to(value: Any) -> Any:
    match value:
        case dict():
            return {name: close_to(field) for name, field in value.items()}
        case list() | tuple():
            return type(value)(map(close_to, value))
        case float():
            return pytest.approx(value, rel=1e-5, abs=0)
    return value


def meaning(server: StandIn) -> list[tuple[str, dict]]:
    assert not server.refusals
    kept = [(route, body) for route, body in server.requests if route not in FREE_ROUTES]
    return [(route, {name: body[name] for name in body if name != "user_metadata"}) for route, body in kept]


def weights(server: StandIn) -> list[str]:
    return [model.fingerprint() for model in server.service.models.values()]


def errors(results: list) -> list[str | None]:
    return [result.get("error") if isinstance(result, dict) else None for result in results]


@pytest.fixture
def serve(monkeypatch) -> Iterator[Callable[..., StandIn]]:
    """Starts a stand-in, and points both clients at it."""
    monkeypatch.setenv("TINKER_API_KEY", KEY)
    with ExitStack() as servers:

        def serve(flags: dict | None = None, **options: Any) -> StandIn:
            # Otherwise the SDK sends a batch's chunks in no fixed order.
            flags = {"parallel_fwdbwd_chunks": False} | (flags or {})
            server = servers.enter_context(StandIn(flags=flags, **options))
            monkeypatch.setenv("TINKER_BASE_URL", server.url)
            return server

        yield serve


@pytest.fixture
def compare(serve) -> Callable:
    def compare(steps: list[tuple], **options: Any) -> tuple[list, StandIn]:
        """Warrant's results, and its server."""
        reference, expected = serve(**options), theirs(steps)
        server, results = serve(**options), ours(steps)
        assert not any(errors(expected))
        assert results == close_to(expected)
        assert meaning(server) == close_to(meaning(reference))
        return results, server

    return compare


def test_training_saving_and_loading(compare):
    again = [LEARN, ("step", ADAM | {"clip": 1}), ("forward", DATA)]
    resume, restart = (("load", STATE, {"optimizer": optimizer}) for optimizer in [True, False])
    results, server = compare([*TRAINING, SAVE_STATE, *again, resume, *again, restart, *again])
    assert results[1:4] == [{"gradient_norm": None}, STATE, ADAPTER]
    assert results[0]["loss"] > results[5]["loss"] > results[7]["loss"]
    assert results[6]["gradient_norm"] > 1
    unbroken, resumed, restarted = weights(server)
    assert unbroken == resumed != restarted


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        pytest.param({"flags": {"fwdbwd_max_chunk_len": 2}}, [2, 1], id="datums"),
        pytest.param({"flags": {"fwdbwd_max_chunk_bytes_count": 40}}, [1, 1, 1], id="bytes"),
        pytest.param({"flags": {"proto_compress_fwdbwd": True}, "bfloat16": True, "record_size": 2}, [3], id="formats"),
    ],
)
def test_chunks(compare, options, sizes):
    _, server = compare([LEARN, STEP], **options)
    assert [len(body["data"]) for body in server.sent("forward_backward")] == sizes


def test_unlikelihood_is_the_sdks_custom_loss(compare):
    unlikely = ("forward_backward", [datum | {"unlikely": True} for datum in DATA])
    # A large step first, so that p is far from 0 and 1.
    results, _ = compare([LEARN, ("step", ADAM | {"learning_rate": 5}), unlikely, STEP, ("forward", DATA)])
    assert results[2]["loss"] > 0.1
    assert results[4]["logprobs"][0][2] != results[2]["logprobs"][0][2]


def test_chat_with_the_base_and_with_what_it_was_taught(compare):
    tokens = [*prompt("Hi"), *tokenizer().encode("Hello there"), END]
    lesson = ("forward_backward", [{"tokens": tokens, "weights": [0] * (len(tokens) - 3) + [1] * 3}])
    steps = [CHAT, lesson, ("step", ADAM | {"learning_rate": 9}), SAVE_ADAPTER, ("chat", ADAPTER, GREEDY)]
    results, _ = compare(steps)
    assert (len(results[0]["tokens"]), results[0]["stop_reason"]) == (8, "max_tokens")
    assert (results[-1]["text"], results[-1]["stop_reason"]) == ("Hello there", "end_turn")


def test_a_trainer_samples(serve):
    chat = GREEDY | {"temperature": 0.7, "top_k": 50, "top_p": 0.9}
    server, results = serve(), ours([LEARN, STEP, ("sample", chat)])
    # Warrant chooses these two, so it goes first.
    name, seed = (
        server.sent("save_weights_for_sampler")[0]["path"],
        server.sent("asample")[0]["sampling_params"]["seed"],
    )
    reference, expected = serve(), theirs([LEARN, STEP, ("sample", chat | {"seed": seed}, name)])
    assert not any(errors(expected))
    assert (results, meaning(server)) == close_to((expected, meaning(reference)))


def test_pending_results(compare):
    _, server = compare(EVERYTHING, poll=dict.fromkeys(FUTURES, [408, TRY_AGAIN, METADATA]))
    assert not any(next(faults, None) for faults in server.poll.values())


def test_faults_in_polling(compare):
    compare([LEARN, STEP, CHAT], poll={"forward_backward": [500, DROP], "optim_step": [429], "asample": [503]})


def test_faults_in_submitting_apply_nothing_twice(compare):
    faults = {"create_model": [429], "forward_backward": [DROP_REPLY], "optim_step": [503], "asample": [DROP]}
    _, server = compare([LEARN, ("step", ADAM | {"clip": 1}), CHAT], submit=faults)
    assert [body["seq_id"] for body in server.sent("forward_backward")] == [1, 1]


def test_an_expired_sample_is_asked_for_again_under_a_new_seq_id(compare):
    _, server = compare([CHAT], poll={"asample": [410]})
    assert [body["seq_id"] for body in server.sent("asample")] == [0, 1]


def test_expired_training_is_sent_again_where_the_sdk_gives_up(serve):
    expiry = dict.fromkeys(["forward_backward", "optim_step", "save_weights", "save_weights_for_sampler"], [410])
    smooth, expected = serve(), theirs(TRAINING)
    reference, failures = serve(poll=expiry), errors(theirs(TRAINING))
    assert all("expired" in failure for failure in failures)
    server, results = serve(poll=expiry), ours(TRAINING)
    assert results == close_to(expected)
    assert [len(server.sent(route)) for route in expiry] == [2] * 4
    assert [request for request, _ in itertools.groupby(meaning(server))] == meaning(reference)
    assert weights(server) == weights(smooth)


def test_failed_work_raises_and_the_next_request_goes_on(serve):
    steps = [LEARN, LEARN, STEP, STEP, SAVE_STATE, SAVE_STATE, CHAT]
    fail = {"forward_backward": ["user"], "optim_step": ["server"], "save_weights": ["unknown"], "asample": ["user"]}
    reference, expected = serve(fail=fail), theirs(steps)
    server, results = serve(fail=fail), ours(steps)
    for outcome in [expected, results]:
        for route, error in zip(fail, errors(outcome)[::2], strict=True):
            assert f"The {route} was scripted to fail." in error
    assert results[1::2] == close_to(expected[1::2])
    assert (meaning(server), weights(server)) == (meaning(reference), weights(reference))


def test_a_revoked_token_is_replaced(compare):
    _, server = compare([LEARN, STEP], flags=JWT, submit={"forward_backward": [StandIn.revoke_tokens]})
    assert (len(server.tokens), server.stale_uses) == (2, 1)


def pending_until(done: Callable[[StandIn], Any], seconds: float) -> Iterator[Callable]:
    deadline = time.monotonic() + seconds
    return itertools.repeat(lambda server: None if done(server) or time.monotonic() > deadline else 408)


def test_a_long_wait_has_heartbeats_and_fresh_tokens(serve):
    wait = pending_until(lambda server: server.service.heartbeats, 20)
    server = serve(JWT, token_seconds=4, submit={"forward_backward": [402]}, poll={"forward_backward": wait})
    assert errors(ours([LEARN, STEP])) == [None, None]
    assert (server.service.heartbeats, server.stale_uses, server.refusals) == (1, 0, [])
    assert len(server.tokens) > 2
    assert server.service.sessions == {"session-0": "success"}


def log_in(key: str) -> None:
    """Writes what `tinker auth login` does."""
    keys = {"old": "tml-old", "work": key}
    records = {name: {"type": "manual", "name": name, "key": key} for name, key in keys.items()}
    (Path.home() / ".tinker").mkdir(parents=True)
    (Path.home() / ".tinker/credentials.json").write_text(
        json.dumps({"version": 1, "default": "work", "keys": records})
    )


@pytest.mark.parametrize(
    ("variable", "command", "stored"),
    [(KEY, "echo tml-other", "tml-other"), (None, f"echo {KEY}", "tml-other"), (None, None, KEY)],
    ids=["variable", "command", "file"],
)
def test_where_the_key_comes_from(compare, monkeypatch, variable, command, stored):
    monkeypatch.delenv("TINKER_API_KEY")
    for name, value in {"TINKER_API_KEY": variable, "TINKER_CREDENTIAL_CMD": command}.items():
        if value:
            monkeypatch.setenv(name, value)
    log_in(stored)
    compare([STEP], flags=JWT)


def test_a_refused_key_is_in_no_output(serve, monkeypatch, capfd, tmp_path):
    serve()
    monkeypatch.setenv("TINKER_API_KEY", "tml-refused-secret")
    with pytest.raises(subprocess.CalledProcessError) as failure:
        ours([LEARN])
    error = failure.value.stdout
    assert "invalid key" in error
    files = [path.read_text(errors="replace") for path in tmp_path.rglob("*") if path.is_file()]
    assert not any("refused-secret" in output for output in [error, *capfd.readouterr(), *files])


def start_training(folder: Path) -> subprocess.Popen:
    folder.mkdir(exist_ok=True)
    flags = "--limit 4 --batch-size 2 --epochs 2 --checkpoint-every 1 --sample-every 0 --json".split()
    command = [os.environ["WARRANT"], "claims", "train", "--backend", "tinker", "--model", BASE, *flags]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)


def final_weights(server: StandIn, training: subprocess.Popen) -> str:
    summary, _ = training.communicate(timeout=60)
    assert (training.returncode, server.refusals) == (0, [])
    return server.service.checkpoints[json.loads(summary)["adapter_path"]].fingerprint()


def test_killed_training_resumes_to_the_same_weights(serve, tmp_path):
    expected = final_weights(serve(), start_training(tmp_path / "unbroken"))
    # The third step has been applied by then, and is in no checkpoint.
    server = serve(poll={"optim_step": [None, None, lambda _: killed.kill() or DROP]})
    killed = start_training(tmp_path / "broken")
    killed.communicate(timeout=60)
    assert killed.returncode == -9
    assert final_weights(server, start_training(tmp_path / "broken")) == expected
    assert [body["optimizer"] for body in server.sent("load_weights")] == [True]
    assert len(server.sent("optim_step")) == 3 + 2


def claims(*words: str) -> subprocess.CompletedProcess:
    return subprocess.run([os.environ["WARRANT"], "claims", *words, "--json"], capture_output=True, text=True)


def test_a_failed_sample_or_check_loses_no_step_and_a_named_server_is_kept(serve, monkeypatch):
    # Each step has two passes, so the fifth is the check after the last step.
    server = serve(fail={"asample": ["server"], "forward_backward": [None] * 4 + ["server"]})
    assert claims("train", "--backend", "tinker").stderr.strip().endswith(f"one of: {BASE}")
    other = serve()
    train = ["train", "--model", f"tinker:{BASE}@{server.url}", "--limit", "1", "--epochs", "2"]
    stopped = claims(*train)
    assert "no samples after step 2" in stopped.stderr and "same command to resume" in stopped.stderr
    assert json.loads(claims(*train).stdout)["resumed_after"] == len(server.sent("optim_step")) == 2

    scored = claims("eval", "--limit", "1", "--max-tokens", "4", "--nli", "cross-encoder/nli-deberta-v3-xsmall")
    assert (scored.returncode, len(server.sent("asample"))) == (0, 2)
    assert claims(*train, "--adapter", "latest", "--sample-every", "0").returncode == 0
    assert (server.refusals, other.requests) == ([], [])
