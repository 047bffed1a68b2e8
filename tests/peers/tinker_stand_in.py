"""A stand-in for Tinker's service on loopback. It is strict, it learns, and it has the faults that a test scripts."""

import base64
import json
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from loopback import Handler, Server
from refusals import Refusal, require
from tinker_learner import BASE
from tinker_rules import JSON, PROTOBUF, decode
from tinker_service import Service

KEY = "tml-test-key"
# The connection closes before the request has its effect, or after.
DROP, DROP_REPLY = "drop", "drop reply"
TRY_AGAIN, METADATA = "try_again", "complete_metadata"
# For each route, what happens to its next requests: a status, one of the words above, None for nothing,
# or a function that is given the server and returns one of these.
Script = dict[str, Iterable[int | str | None | Callable]]


class Fault(Refusal):
    """An error that is not the client's mistake."""


def playing(script: Script | None) -> dict[str, Iterator]:
    return defaultdict(lambda: iter(()), {route: iter(faults) for route, faults in (script or {}).items()})


def jwt(claims: dict) -> str:
    parts = [json.dumps(part).encode() for part in [{"alg": "none"}, claims, "unsigned"]]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class StandIn(Server):
    def __init__(
        self,
        flags: dict | None = None,
        submit: Script | None = None,
        poll: Script | None = None,
        fail: Script | None = None,
        bfloat16: bool = False,
        record_size: int = 1024,
        token_seconds: int = 3600,
        patience: float = 5,
    ) -> None:
        """`poll` goes by the route that was submitted. `fail` holds the categories of work that fails, undone."""
        super().__init__(TinkerHandler)
        self.flags, self.token_seconds, self.patience = flags or {}, token_seconds, patience
        self.submit, self.poll = playing(submit), playing(poll)
        self.service = Service(self.flags, playing(fail), bfloat16, record_size)
        self.requests: list[tuple[str, dict]] = []
        self.refusals: list[str] = []
        self.tokens: dict[str, float] = {}
        self.stale_uses = 0
        self.expired: set[str] = set()
        self.keyed: dict[str, tuple[str, dict]] = {}
        self.replies: dict[str, dict] = {}
        self.changed = threading.Condition()

    def sent(self, route: str) -> list[dict]:
        return [body for name, body in self.requests if name == route]

    def revoke_tokens(self) -> None:
        self.tokens = dict.fromkeys(self.tokens, 0)

    def issue_token(self) -> dict:
        require(self.flags.get("pjwt_auth_enabled"), "tokens are not enabled", 404)
        now = int(time.time())
        token = jwt({"iat": now, "exp": now + self.token_seconds, "jti": len(self.tokens)})
        self.tokens[token] = now + self.token_seconds
        return {"jwt": token}

    def check_key(self, route: str, key: str | None) -> None:
        if not self.flags.get("pjwt_auth_enabled") or route in ["client/config", "auth/token"]:
            # Repeats the key, as a careless server might, so that a test can see whether a client prints it.
            return require(key == KEY, f"invalid key {key}", 401)
        require(key in self.tokens, "invalid token", 401)
        if self.tokens[key] <= time.time():
            self.stale_uses += 1
            raise Fault("stale token", 401)

    def next_fault(self, faults: Iterator) -> int | str | None:
        fault = next(faults, None)
        fault = fault(self) if callable(fault) else fault
        if fault in [408, TRY_AGAIN]:
            # A long poll, in small: clients ask again at once.
            self.changed.wait(0.05)
        return fault

    def retrieve(self, body: dict, accept: str) -> Any:
        request_id = body["request_id"]
        job = self.service.futures.get(request_id)
        require(job, f"no request {request_id}", 404)
        kinds = [PROTOBUF] if job.route in ["forward_backward", "asample"] else [JSON, "*/*"]
        require(any(kind in accept for kind in kinds), f"accept: must have {kinds[0]}", 406)
        fault = 410 if request_id in self.expired else self.next_fault(self.poll[job.route])
        if fault == 410:
            self.expired.add(request_id)
        if isinstance(fault, int):
            raise Fault(f"The poll was scripted to get {fault}.", fault)
        if fault in [DROP, DROP_REPLY]:
            return DROP
        if fault == TRY_AGAIN:
            return {"type": TRY_AGAIN, "request_id": request_id, "queue_state": "paused_capacity"}
        if fault == METADATA and body["allow_metadata_only"]:
            return {"status": METADATA, "response_payload_size": 100}
        done = self.changed.wait_for(lambda: job.result is not None, self.patience)
        require(done, "seq_id: an earlier one was skipped", 422)
        return job.result

    def perform(self, route: str, body: dict) -> dict:
        match route:
            case "client/config":
                return self.flags
            case "client/dynamic_config":
                return {}
            case "auth/token":
                return self.issue_token()
        return getattr(self.service, route)(body)

    def post(self, route: str, headers: dict, raw: bytes) -> Any:
        self.check_key(route, headers.get("x-api-key"))
        if finish := re.fullmatch("sessions/(.+)/finish", route):
            route = "finish"
        body = decode(route, headers, raw, self.flags) | ({"session_id": finish[1]} if finish else {})
        key = headers.get("x-idempotency-key")
        require(key, "x-idempotency-key: required")
        require(self.keyed.setdefault(key, (route, body)) == (route, body), "x-idempotency-key: was another request's")
        require(route != "asample" or headers.get("x-tinker-sampling-backpressure") == "1", "backpressure: required")
        self.requests.append((route, body))
        if route == "retrieve_future":
            return self.retrieve(body, headers.get("accept", "*/*"))
        fault = self.next_fault(self.submit[route])
        if isinstance(fault, int):
            raise Fault(f"The {route} was scripted to get {fault}.", fault)
        if fault != DROP and key not in self.replies:
            self.replies[key] = self.perform(route, body)
            self.changed.notify_all()
        return DROP if fault in [DROP, DROP_REPLY] else self.replies[key]

    def get(self, route: str, headers: dict, raw: bytes) -> dict:
        self.check_key(route, headers.get("x-api-key"))
        if route == "get_server_capabilities":
            return {"supported_models": [{"model_name": BASE}, {"model_name": "retired/model", "trainable": False}]}
        require(route.startswith("samplers/"), f"no route {route}", 404)
        return self.service.get_sampler(route.removeprefix("samplers/"))

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            self.refusals.append(f"the stand-in crashed: {sys.exception()!r}")
            super().handle_error(request, client_address)


class TinkerHandler(Handler):
    server: StandIn

    def do_POST(self) -> None:
        self.serve(self.server.post)

    def do_GET(self) -> None:
        self.serve(self.server.get)

    def serve(self, method: Callable) -> None:
        headers, raw = {name.lower(): value for name, value in self.headers.items()}, self.body()
        try:
            with self.server.changed:
                require(self.path.startswith("/api/v1/"), f"no route {self.path}", 404)
                status, reply = 200, method(unquote(self.path.removeprefix("/api/v1/")), headers, raw)
        except Refusal as refusal:
            status, reply = refusal.status, {"detail": str(refusal)}
            if status == 408:
                reply["queue_state"] = "active"
            if not isinstance(refusal, Fault):
                self.server.refusals.append(str(refusal))
        if reply == DROP:
            self.close_connection = True
        elif isinstance(reply, dict):
            # The SDK renews its token only if it sees this header.
            challenge = {"www-authenticate": 'Bearer error="invalid_token"'} if status == 401 else {}
            self.answer(json.dumps(reply).encode(), status, JSON, challenge)
        else:
            self.answer(reply.SerializeToString(), status, PROTOBUF)
