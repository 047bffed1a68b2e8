"""A stand-in for Anthropic's service on loopback. It gives scripted replies to the requests that it accepts."""

import json
from collections.abc import Iterator

from anthropic_rules import THOUGHTS, check_request, history, signature
from loopback import Handler, Server
from refusals import Refusal, require

KEY, TOKEN, CLIENT = "test-key", "test-token", "test-client"
OAUTH_BETA = "oauth-2025-04-20"
OUTPUT_TOKENS = 17
ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error"}


def grant(generation: int) -> dict:
    return {"access_token": f"test-access-{generation}", "refresh_token": f"test-refresh-{generation}"}


class StandIn(Server):
    def __init__(self, replies: list[list[dict]]) -> None:
        """Each reply is a list of blocks. Those of thinking get their signatures here."""
        super().__init__(AnthropicHandler)
        self.replies = iter(replies)
        self.requests, self.issued, self.usages, self.cached = [], [], [], []
        # Only the newest grant is good, and a client starts with grant 0.
        self.generation = 0

    def refresh(self, headers: dict, body: dict) -> dict:
        require(OAUTH_BETA in headers.get("anthropic-beta", ""), "anthropic-beta: the OAuth beta is required")
        expected = {"grant_type": "refresh_token", "refresh_token": grant(self.generation)["refresh_token"]}
        require(body == {**expected, "client_id": CLIENT}, "invalid_grant")
        self.generation += 1
        return {**grant(self.generation), "token_type": "Bearer", "expires_in": 3600}

    def check_headers(self, headers: dict) -> None:
        require(headers.get("anthropic-version") in ["2026-10-21", "2023-06-01"], "anthropic-version: required")
        require(not {"x-api-key", "authorization"} <= headers.keys(), "send x-api-key or authorization, not both")
        bearers = [KEY, TOKEN]
        if OAUTH_BETA in headers.get("anthropic-beta", ""):
            bearers.append(grant(self.generation)["access_token"])
        has_bearer = headers.get("authorization") in [f"Bearer {bearer}" for bearer in bearers]
        require(headers.get("x-api-key") == KEY or has_bearer, "invalid credentials", 401)

    def usage(self, body: dict) -> dict:
        """Three bytes are a token. Only a top-level marker caches, and there is no shortest prefix."""

        def tokens(parts: list) -> int:
            return sum(len(json.dumps(part)) // 3 for part in parts)

        prompt, read, written = history(body), 0, 0
        if "cache_control" in body:
            read = max((tokens(prefix) for prefix in self.cached if prompt[: len(prefix)] == prefix), default=0)
            written = tokens(prompt) - read
            self.cached.append(prompt)
        return {
            "input_tokens": 3 + tokens(prompt) - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "output_tokens": OUTPUT_TOKENS,
        }

    def message(self, headers: dict, body: dict) -> dict:
        self.check_headers(headers)
        check_request(body, self.issued)
        script, content = next(self.replies, None), []
        require(script is not None, "no reply is left in the script")
        for block in script:
            kind = block["type"]
            seal = {THOUGHTS[kind]: signature(history(body), content, block)} if kind in THOUGHTS else {}
            content.append(block | seal)
        self.issued.append(content)
        self.usages.append(self.usage(body))
        return {
            "id": f"msg_{len(self.issued)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "tool_use" if content[-1]["type"] == "tool_use" else "end_turn",
            "stop_sequence": None,
            "usage": self.usages[-1],
        }


def pieces(kind: str, field: str, text: str) -> list[dict]:
    return [{"type": kind, field: text[start : start + 5]} for start in range(0, len(text), 5)]


def split(block: dict) -> tuple[dict, list[dict]]:
    """A block as it starts, and its deltas."""
    match block["type"]:
        case "text":
            return block | {"text": ""}, pieces("text_delta", "text", block["text"])
        case "thinking":
            seal = {"type": "signature_delta", "signature": block["signature"]}
            deltas = pieces("thinking_delta", "thinking", block["thinking"])
            return block | {"thinking": "", "signature": ""}, [*deltas, seal]
        case "tool_use":
            # The first piece is empty, and is the only one if there are no arguments.
            deltas = pieces("input_json_delta", "partial_json", json.dumps(block["input"]) if block["input"] else "")
            return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": ""}, *deltas]
    return block, []


def events(message: dict) -> Iterator[dict]:
    start = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | start}
    yield {"type": "ping"}
    for index, (empty, deltas) in enumerate(map(split, message["content"])):
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {name: message[name] for name in ["stop_reason", "stop_sequence"]}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


class AnthropicHandler(Handler):
    server: StandIn

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(self.body())
        self.server.requests.append({"path": self.path, "headers": headers, "body": body})
        route = {"/v1/messages": self.server.message, "/v1/oauth/token": self.server.refresh}.get(self.path)
        try:
            require(route, self.path, 404)
            require(headers.get("content-type") == "application/json", "content-type: must be application/json")
            reply = route(headers, body)
        except Refusal as refusal:
            error = {"type": ERROR_TYPES[refusal.status], "message": str(refusal)}
            reply = {"type": "error", "error": error, "request_id": "req_1"}
            return self.answer(json.dumps(reply).encode(), refusal.status)
        if body.get("stream"):
            lines = (f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in events(reply))
            return self.answer("".join(lines).encode(), content_type="text/event-stream; charset=utf-8")
        return self.answer(json.dumps(reply).encode())


def text(words: str) -> dict:
    return {"type": "text", "text": words}


def call(number: int, name: str, **arguments) -> dict:
    return {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": arguments}


def result(number: int, content: str) -> dict:
    return {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": content}
