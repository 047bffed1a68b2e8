"""Has Anthropic's SDK and warrant do the same things against the stand-in, and compares their requests."""

import json
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anthropic
import pytest
from anthropic.types import Message
from anthropic_stand_in import CLIENT, KEY, OUTPUT_TOKENS, TOKEN, StandIn, call, grant, result, text
from lua import run_lua

MODEL, QUESTION, SYSTEM, ANSWER = "claude-opus-4-8", "How big is 東京?", "Be brief.", "It is “big” — 14 million 🙂"
MARKER = {"cache_control": {"type": "ephemeral"}}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [
    {"name": "people", "description": "Counts a city's people.", "input_schema": CITY},
    {"name": "today", "input_schema": {"type": "object", "properties": {}}},
]
LUA_TOOLS = [{"name": "people", "description": "Counts a city's people.", "parameters": CITY}, {"name": "today"}]
SCHEMA = {
    "type": "object",
    "properties": {
        "millions": {"type": "integer", "description": "Of people.", "minimum": 1},
        "wards": {"type": "array", "items": CITY, "minItems": 2},
    },
    "required": ["millions", "wards"],
}

CHAT = """
local pieces = {}
if input.chat.stream then
  input.chat.on_text = function(piece) table.insert(pieces, piece) end
end
local reply = require("warrant.llm").open(input.spec):chat(input.chat)
reply.pieces = pieces
return reply
"""
EPISODE = """
local people, today = table.unpack(input.chat.tools)
function people.run(args) return args.city == "東京" and "14 million" or error("No such city.", 0) end
function today.run() return "Monday" end
return require("warrant.llm").open(input.spec):episode(input.chat)
"""


def ours(script: str = CHAT, **chat) -> dict:
    return run_lua(script, {"spec": f"anthropic:{MODEL}", "chat": {"user": QUESTION, **chat}})


def theirs(stream: bool = False, **fields) -> Message:
    request = {"model": MODEL, "max_tokens": 4096, "messages": [{"role": "user", "content": QUESTION}], **fields}
    with anthropic.Anthropic() as client:
        if not stream:
            return client.messages.create(**request)
        with client.messages.stream(**request) as events:
            return events.get_final_message()


def meaning(request: dict) -> dict:
    """Without the headers that only name the client or frame the body."""
    kept = ("anthropic-", "authorization", "x-api-key", "content-type")
    return request | {"headers": {name: value for name, value in request["headers"].items() if name.startswith(kept)}}


@pytest.fixture
def compare(monkeypatch) -> Callable:
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def compare(replies: list[list[dict]], sdk: Callable, warrant: Callable) -> tuple[Any, StandIn]:
        """What `warrant` returns, and its server."""
        requests = []
        for client in (sdk, warrant):
            with StandIn(replies) as server:
                monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
                output = client()
            assert len(server.issued) == len(replies)
            requests.append([meaning(request) for request in server.requests])
        assert requests[1] == requests[0]
        return output, server

    return compare


def total(usages: list[dict]) -> dict:
    """In warrant's terms, where the input includes its cached parts."""
    fields = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]
    fresh, read, written = (sum(usage[field] for usage in usages) for field in fields)
    counts = {"input_tokens": fresh + read + written, "output_tokens": OUTPUT_TOKENS * len(usages)}
    return {**counts, "cache_read_tokens": read, "cache_write_tokens": written}


HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Hi."}]
# What warrant is asked, and what the SDK is.
CHATS = {
    "plain": ({}, {}),
    "system": ({"system": SYSTEM}, {"system": SYSTEM}),
    "history": ({"messages": HISTORY}, {"messages": [*HISTORY, {"role": "user", "content": QUESTION}]}),
    "limits": ({"max_tokens": 50, "stop": ["END"]}, {"max_tokens": 50, "stop_sequences": ["END"]}),
    "thinking": (
        {"thinking": True, "effort": "low"},
        {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
    ),
    "prompt caching": ({"system": SYSTEM, "cache_prompt": True}, {"system": [text(SYSTEM) | MARKER], **MARKER}),
    "any tool": ({"tools": LUA_TOOLS, "tool_choice": "required"}, {"tools": TOOLS, "tool_choice": {"type": "any"}}),
    "one call at a time": (
        {"tools": LUA_TOOLS, "parallel_calls": False},
        {"tools": TOOLS, "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
    ),
    "one tool": (
        {"tools": LUA_TOOLS, "tool_choice": "people"},
        {"tools": TOOLS, "tool_choice": {"type": "tool", "name": "people"}},
    ),
}


@pytest.mark.parametrize("name", CHATS)
def test_chat(compare, name):
    chat, fields = CHATS[name]
    reply, server = compare([[text(ANSWER)]], lambda: theirs(**fields), lambda: ours(**chat))
    assert (reply["text"], reply["stop_reason"], reply["usage"]) == (ANSWER, "end_turn", total(server.usages))


def test_sampling_is_dropped_with_a_warning(compare, capfd):
    compare([[text(ANSWER)]], theirs, lambda: ours(temperature=0, top_p=0.9, top_k=5))
    assert re.search("warning: .*temperature", capfd.readouterr().err)


def test_streaming(compare):
    blocks = [{"type": "thinking", "thinking": "Count the wards."}, text(ANSWER)]
    reply, server = compare([blocks], lambda: theirs(stream=True), lambda: ours(stream=True))
    assert len(reply["pieces"]) > 1
    assert "".join(reply["pieces"]) == reply["text"] == ANSWER
    assert (reply["thinking"], reply["usage"]) == ("Count the wards.", total(server.usages))


def test_schema(compare):
    value = {"millions": 14, "wards": [{"city": "Chūō"}, {"city": "Minato"}]}
    config = {"format": {"type": "json_schema", "schema": anthropic.transform_schema(SCHEMA)}}
    reply, _ = compare([[text(json.dumps(value))]], lambda: theirs(output_config=config), lambda: ours(schema=SCHEMA))
    assert reply["value"] == value


@pytest.mark.parametrize("stream", [False, True])
def test_an_episode_with_thinking_and_parallel_calls(compare, stream):
    thoughts = [{"type": "thinking", "thinking": "Two cities."}, {"type": "redacted_thinking"}]
    replies = [
        [*thoughts, text("I will look."), call(1, "people", city="東京"), call(2, "people", city="Oz")],
        [{"type": "thinking", "thinking": ""}, call(3, "today")],
        [text(ANSWER)],
    ]
    results = [[result(1, "14 million"), result(2, "Error: No such city.") | {"is_error": True}], [result(3, "Monday")]]

    def sdk() -> None:
        messages = [{"role": "user", "content": QUESTION}]
        fields = {"system": [text(SYSTEM) | MARKER], "tools": TOOLS, "thinking": {"type": "adaptive"}, **MARKER}
        for answers in results:
            content = theirs(stream, messages=messages, **fields).content
            messages += [{"role": "assistant", "content": content}, {"role": "user", "content": answers}]
        assert theirs(stream, messages=messages, **fields).content[0].text == ANSWER

    episode = {"system": SYSTEM, "tools": LUA_TOOLS, "thinking": True, "stream": stream}
    outcome, server = compare(replies, sdk, lambda: ours(EPISODE, **episode))
    assert (outcome["ended"], outcome["text"], outcome["turns"]) == ("answered", ANSWER, 3)
    assert outcome["usage"].items() >= total(server.usages).items()
    assert outcome["usage"]["cache_read_tokens"] > 0


@pytest.mark.parametrize(("key", "used"), [(KEY, KEY), ("", TOKEN)])
def test_a_key_comes_before_a_token_unless_it_is_empty(compare, monkeypatch, key, used):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", TOKEN)
    _, server = compare([[text(ANSWER)]], theirs, ours)
    assert server.requests[0]["headers"]["authorization"] == f"Bearer {used}"


def log_in(seconds_left: int, **changes) -> Path:
    """Writes what `ant auth login` does, and gives the file of credentials."""
    folder, expiry = Path(os.environ["ANTHROPIC_CONFIG_DIR"]), int(time.time()) + seconds_left
    files = {
        "configs": {"authentication": {"type": "user_oauth", "client_id": CLIENT}, "workspace_id": "wrkspc_1"},
        "credentials": {"version": "1.0", "type": "oauth_token", **grant(0), "expires_at": expiry, **changes},
    }
    for name, fields in files.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "work.json").write_text(json.dumps(fields))
        (folder / name / "work.json").chmod(0o600)
    (folder / "active_config").write_text("work\n")
    return folder / "credentials/work.json"


@pytest.mark.parametrize(
    ("seconds_left", "changes", "routes"),
    [
        pytest.param(3000, {}, ["messages"], id="fresh"),
        pytest.param(-10, {}, ["oauth/token", "messages"], id="expired"),
        pytest.param(3000, {"access_token": "revoked"}, ["messages", "oauth/token", "messages"], id="revoked"),
    ],
)
def test_a_login(compare, monkeypatch, seconds_left, changes, routes):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    def logged_in(client: Callable) -> Path:
        credentials = log_in(seconds_left, **changes)
        client()
        return credentials

    credentials, server = compare([[text(ANSWER)]], lambda: logged_in(theirs), lambda: logged_in(ours))
    assert [request["path"] for request in server.requests] == [f"/v1/{route}" for route in routes]
    saved = json.loads(credentials.read_text())
    assert saved.items() >= grant(server.generation).items()
    assert saved["expires_at"] > time.time() + 2000
    assert credentials.stat().st_mode & 0o777 == 0o600
