"""Shows that the stand-in is strict, by sending it bad requests through Anthropic's SDK."""

from collections.abc import Iterator

import anthropic
import pytest
from anthropic_stand_in import KEY, StandIn, call, grant, result, text

THOUGHTFUL = [{"type": "thinking", "thinking": "Hm."}, {"type": "redacted_thinking"}, call(1, "f"), call(2, "f")]
TOOL = {"name": "f", "input_schema": {"type": "object"}}
MARKER = {"cache_control": {"type": "ephemeral"}}
CLOSED = {"type": "object", "additionalProperties": False}


def user(*blocks: dict) -> dict:
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks: dict) -> dict:
    return {"role": "assistant", "content": list(blocks)}


def with_schema(schema: dict) -> dict:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


QUESTION, RESULTS = user(text("Hello.")), [result(1, "a"), result(2, "b")]


@pytest.fixture
def server() -> Iterator[StandIn]:
    with StandIn([THOUGHTFUL, [text("Done.")]]) as server:
        yield server


def send(server: StandIn, fields: dict, headers: dict | None = None) -> list[dict]:
    """A good request, but for `fields` and `headers`."""
    client = anthropic.Anthropic(api_key=KEY, base_url=server.url)
    request = {"model": "claude-opus-5-5", "max_tokens": 99, "messages": [QUESTION], "tools": [TOOL]}
    return client.messages.create(**request, extra_body=fields, extra_headers=headers).to_dict()["content"]


@pytest.mark.parametrize(
    ("complaint", "fields"),
    [
        ("seed: extra", {"seed": 1}),
        ("temperature: extra", {"temperature": 1}),
        ("max_tokens: wrong type", {"max_tokens": None}),
        ("thinking.type", {"thinking": {"type": "enabled", "budget_tokens": 1024}}),
        ("thinking.type", {"thinking": {"type": "disabled"}}),
        ("effort", {"output_config": {"effort": "minimal"}}),
        ("tool_choice.type", {"tool_choice": {"type": "any"}}),
        ("input_schema: field required", {"tools": [{"name": "f"}]}),
        ("properties: wrong type", {"tools": [TOOL | {"input_schema": {"type": "object", "properties": []}}]}),
        ("unique", {"tools": [TOOL, TOOL]}),
        ("role", {"messages": [{"role": "system", "content": "Be brief."}, QUESTION]}),
        ("last message", {"messages": [QUESTION, assistant(text("Well,"))]}),
        ("must not be empty", {"messages": [QUESTION, assistant(), QUESTION]}),
        ("must not be blank", {"messages": [user(text(""))]}),
        ("input: wrong type", {"messages": [QUESTION, assistant(call(1, "f") | {"input": []}), user(RESULTS[0])]}),
        ("unexpected tool_result", {"messages": [user(RESULTS[0])]}),
        ("at most 4", {"system": [text("Be brief.") | MARKER] * 4, **MARKER}),
        ("additionalProperties", with_schema(CLOSED | {"properties": {"a": {"type": "object"}}})),
        ("minimum", with_schema({"type": "array", "items": {"type": "integer", "minimum": 0}})),
        ("minItems", with_schema({"type": "array", "minItems": 2})),
        ("recursion", with_schema({"$ref": "#/$defs/a", "$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}})),
    ],
)
def test_bad_fields(server, complaint, fields):
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        send(server, fields)


@pytest.mark.parametrize(
    ("complaint", "headers"),
    [
        ("400.*anthropic-version", {"anthropic-version": anthropic.omit}),
        ("400.*not both", {"x-api-key": KEY}),
        ("401", {"Authorization": "Bearer wrong"}),
        # A login's token is good only with the beta header.
        ("401", {"Authorization": f"Bearer {grant(0)['access_token']}"}),
    ],
)
def test_bad_headers(server, complaint, headers):
    with pytest.raises(anthropic.APIStatusError, match=complaint):
        send(server, {}, headers)


def test_bad_histories(server):
    thought, redacted, *calls = reply = send(server, {})

    def going_on(question: dict = QUESTION, reply: list[dict] = reply, results: list[dict] = RESULTS) -> dict:
        return {"messages": [question, assistant(*reply), user(*results)]}

    for complaint, fields in [
        ("need tool_result", going_on(results=RESULTS[:1])),
        ("need tool_result", going_on(results=[text("Here."), *RESULTS])),
        ("left out", going_on(reply=calls)),
        ("left out", going_on(reply=[thought, *calls])),
        ("signature", going_on(reply=[redacted, thought, *calls])),
        ("signature", going_on(reply=[thought | {"thinking": "Ha."}, redacted, *calls])),
        ("signature", going_on(question=user(text("Goodbye.")))),
        ("signature", going_on() | {"system": "Be brief."}),
        ("signature", going_on() | {"tools": [TOOL | {"description": "New."}]}),
    ]:
        with pytest.raises(anthropic.BadRequestError, match=complaint):
            send(server, fields)
    assert send(server, going_on()) == [text("Done.")]
