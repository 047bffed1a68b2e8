"""What the Tinker stand-in remembers and computes. A public method answers the route of its name."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from refusals import Refusal, require
from tinker.proto import tinker_public_pb2 as wire
from tinker_learner import BASE, END, Learner
from tinker_rules import prompt_tokens

GRADIENT_NORM = "unclipped_grad_l2:mean"


@dataclass
class Job:
    route: str
    body: dict
    work: Callable[[], Any]
    result: Any = None


class Queue:
    """The requests that share a counter. Each is done once, and in order."""

    def __init__(self, field: str, first: int) -> None:
        self.field, self.next, self.jobs = field, first, {}

    def add(self, job: Job, may_be_early: bool) -> Job:
        number = job.body[self.field]
        if known := self.jobs.get(number):
            require((known.route, known.body) == (job.route, job.body), f"{self.field}: {number} was another request")
            return known
        in_turn = number == self.next or may_be_early and number > self.next
        require(in_turn, f"{self.field}: expected {self.next}, not {number}")
        self.jobs[number] = job
        return job

    def due(self) -> Iterator[Job]:
        while self.next in self.jobs:
            self.next += 1
            yield self.jobs[self.next - 1]


def record(rows: list[np.ndarray], bfloat16: bool) -> wire.ArrayRecord:
    raw = [((row.view("<u4") >> 16).astype("<u2") if bfloat16 else row).tobytes() for row in rows]
    offsets = np.array([0, *itertools.accumulate(map(len, raw))], "<i8").tobytes()
    dtype = wire.DTYPE_BFLOAT16 if bfloat16 else wire.DTYPE_FLOAT32
    logprobs = wire.BatchedTensor(data=b"".join(raw), offsets=offsets, dtype=dtype)
    return wire.ArrayRecord(fields={"logprobs": logprobs}, num_datums=len(rows))


class Service:
    def __init__(self, flags: dict, failures: dict[str, Iterator], bfloat16: bool, record_size: int) -> None:
        self.flags, self.failures, self.bfloat16, self.record_size = flags, failures, bfloat16, record_size
        self.sessions: dict[str, str] = {}
        self.models: dict[str, Learner] = {}
        self.checkpoints: dict[str, Learner] = {}
        self.samplers: dict[str, Learner] = {}
        self.futures: dict[str, Job] = {}
        self.heartbeats = 0
        self._queues: dict[str, dict[tuple, Queue]] = defaultdict(dict)

    def _session(self, name: str) -> str:
        """The session that a model, sampler or session of this name belongs to."""
        session = name.split(":")[0]
        require(session in self.sessions, f"no session {session}", 404)
        require(self.sessions[session] == "open", f"{session} is finished", 410)
        return session

    def _find(self, learners: dict[str, Learner], name: str) -> Learner:
        require(name in learners, f"{name} does not exist", 404)
        return learners[name]

    def _run(self, job: Job, owner: str, field: str, first: int, may_be_early: bool = False) -> Job:
        queue = self._queues[self._session(owner)].setdefault((owner, field), Queue(field, first))
        job = queue.add(job, may_be_early)
        for due in queue.due():
            category = next(self.failures[due.route], None)
            try:
                require(not category, f"The {due.route} was scripted to fail.")
                due.result = due.work()
            except Refusal as failure:
                due.result = {"error": str(failure), "category": category or "user"}
        return job

    def _promise(self, job: Job) -> dict:
        request_id = f"request-{len(self.futures)}"
        self.futures[request_id] = job
        return {"request_id": request_id}

    def _new_model(self, route: str, body: dict, make: Callable[[], Learner]) -> dict:
        def work() -> dict:
            # The SDK does not read this name after load_weights, but works it out.
            name = f"{body['session_id']}:train:{body['model_seq_id']}"
            self.models[name] = make()
            return {"type": route, "model_id": name}

        return self._promise(self._run(Job(route, body, work), body["session_id"], "model_seq_id", 0))

    def _train(self, route: str, body: dict, work: Callable[[Learner], Any], may_be_early: bool = False) -> dict:
        model = self._find(self.models, body["model_id"])
        job = Job(route, body, lambda: work(model))
        return self._promise(self._run(job, body["model_id"], "seq_id", 1, may_be_early))

    def _save(self, route: str, body: dict, folder: str) -> dict:
        def work(model: Learner) -> dict:
            path = f"tinker://{body['model_id']}/{folder}/{body['path']}"
            require(body.get("overwrite") or path not in self.checkpoints, f"{path} already exists")
            self.checkpoints[path] = model.copy(optimizer=folder == "weights")
            return {"type": route, "path": path}

        return self._train(route, body, work)

    def _checkpoint(self, path: str, folder: str) -> Learner:
        require(f"/{folder}/" in path, f"{path} is not in {folder}")
        return self._find(self.checkpoints, path)

    def create_session(self, body: dict) -> dict:
        name = f"session-{len(self.sessions)}"
        self.sessions[name] = "open"
        return {"type": "create_session", "session_id": name}

    def session_heartbeat(self, body: dict) -> dict:
        self._session(body["session_id"])
        self.heartbeats += 1
        return {"type": "session_heartbeat"}

    def finish(self, body: dict) -> dict:
        session, reason = self._session(body["session_id"]), body["reason"]["type"]
        for queue in self._queues[session].values():
            whole = max(queue.jobs, default=-1) < queue.next
            require(whole or reason != "success", f"{queue.field}: {queue.next} was skipped")
        self.sessions[session] = reason
        return {}

    def create_model(self, body: dict) -> dict:
        return self._new_model("create_model", body, lambda: Learner(body["lora_config"]["rank"]))

    def load_weights(self, body: dict) -> dict:
        path, optimizer = body["path"], body["optimizer"]
        return self._new_model("load_weights", body, lambda: self._checkpoint(path, "weights").copy(optimizer))

    def get_info(self, body: dict) -> dict:
        rank = self._find(self.models, body["model_id"]).rank
        return {"model_id": body["model_id"], "model_data": {"model_name": BASE}, "is_lora": True, "lora_rank": rank}

    def forward_backward(self, body: dict) -> dict:
        def work(model: Learner) -> wire.ForwardBackwardOutput:
            rows, loss = [], 0.0
            for datum in body["data"]:
                rows.append(model.score(datum["tokens"], datum["target_tokens"]))
                loss -= float(np.dot(datum["weights"], rows[-1]))
                if not body["forward_only"]:
                    model.accumulate(datum["tokens"], datum["target_tokens"], datum["weights"])
            size = self.record_size
            records = [record(rows[start : start + size], self.bfloat16) for start in range(0, len(rows), size)]
            return wire.ForwardBackwardOutput(
                loss_fn_output_type="ArrayRecord", loss_fn_outputs=records, metrics={"loss:sum": loss}
            )

        return self._train("forward_backward", body, work, self.flags.get("parallel_fwdbwd_chunks", True))

    def optim_step(self, body: dict) -> dict:
        def work(model: Learner) -> dict:
            norm = model.step(**body["adam_params"])
            # Tinker computes the norm only if it has to clip.
            return {"metrics": {GRADIENT_NORM: norm}} if body["adam_params"]["grad_clip_norm"] else {}

        return self._train("optim_step", body, work)

    def save_weights(self, body: dict) -> dict:
        return self._save("save_weights", body, "weights")

    def save_weights_for_sampler(self, body: dict) -> dict:
        return self._save("save_weights_for_sampler", body, "sampler_weights")

    def create_sampling_session(self, body: dict) -> dict:
        model = self._checkpoint(body["model_path"], "sampler_weights") if "model_path" in body else Learner()

        def work() -> dict:
            name = f"{body['session_id']}:sample:{body['sampling_session_seq_id']}"
            self.samplers[name] = model
            return {"type": "create_sampling_session", "sampling_session_id": name}

        job = Job("create_sampling_session", body, work)
        return self._run(job, body["session_id"], "sampling_session_seq_id", 0).result

    def get_sampler(self, name: str) -> dict:
        self._find(self.samplers, name)
        return {"sampler_id": name, "base_model": BASE}

    def asample(self, body: dict) -> dict:
        sampler, options, prompt = body["sampling_session_id"], body["sampling_params"], prompt_tokens(body)
        model, stop = self._find(self.samplers, sampler), options.get("stop", [END])

        def work() -> wire.SampleResponse:
            response, random = wire.SampleResponse(), np.random.default_rng(options.get("seed"))
            for _ in range(body["num_samples"]):
                tokens = model.sample(prompt[-1], options["max_tokens"], options["temperature"], stop, random)
                response.sequences.add(
                    stop_reason=wire.STOP_REASON_STOP if tokens[-1] in stop else wire.STOP_REASON_LENGTH,
                    tokens=np.array(tokens, "<i4").tobytes(),
                    logprobs=model.score([prompt[-1], *tokens[:-1]], tokens).tobytes(),
                )
            if body["prompt_logprobs"]:
                response.prompt_logprobs = np.array([np.nan, *model.score(prompt[:-1], prompt[1:])], "<f4").tobytes()
            return response

        promise = self._promise(self._run(Job("asample", body, work), sampler, "seq_id", 0, may_be_early=True))
        return promise | {"sample_sequence_ids": [f"{promise['request_id']}:{n}" for n in range(body["num_samples"])]}
