"""Generated text, and a server on the loopback that answers at once, as a model or as OpenAlex would."""

import json
import random
import re
from urllib.parse import parse_qs, urlsplit

from loopback import Handler

WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 9)) for n in range(20_000)]
BY_ZIPF = [word for rank, word in enumerate(WORDS, 1) for _ in range(len(WORDS) // rank)]


def prose(rng: random.Random, length: int) -> str:
    return " ".join(rng.choices(WORDS, k=length // 7 + 1))[:length] + "."


def sentence(rng: random.Random, words: int = 22) -> str:
    """Some of its words are in most sentences, as in real text, so a search by words finds most documents."""
    return " ".join(rng.choices(BY_ZIPF, k=words)).capitalize() + "."


def sno(hypothesis: str, doc_id: int | str, quote: str) -> str:
    return f"CLAIM[c1]: {hypothesis}\nCLAIM[c2] (Document {doc_id}): {quote}\nRELATION: c2 supports c1"


def fitting(schema: dict, rng: random.Random, name: str = "") -> object:
    if schema["type"] == "object":
        return {name: fitting(inner, rng, name) for name, inner in schema["properties"].items()}
    if name in ("motivation", "method"):
        return prose(rng, 400)
    if name == "archetype":
        return sentence(rng, 12)
    if name in ("primary", "secondary") or schema["type"] == "integer":
        return rng.choice(schema["enum"])
    return {"array": [], "number": 0.5, "string": schema.get("enum", ["So."])[0]}[schema["type"]]


def reply_to(request: dict) -> dict:
    rng = random.Random(json.dumps(request["messages"]))
    if "response_format" in request:
        return {"content": json.dumps(fitting(request["response_format"]["json_schema"]["schema"], rng))}
    if "tools" not in request:
        said = "\n".join(message["content"] for message in request["messages"])
        documents = re.findall(r"^Document (\d+): .*\n([^.]*\.)", said, re.MULTILINE)
        return {"content": sno(sentence(rng, 12), *documents[-1]) if documents else prose(rng, 700)}
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    name, arguments = [
        ("search_sources", {"query": rng.choice(WORDS)}),
        ("read_span", {"source_id": "s1", "start": 50_000, "length": 6000}),
        ("submit_idea", {"motivation": prose(rng, 400), "method": prose(rng, 400)}),
    ][min(turn, 2)]
    call = {"id": f"c{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"content": None, "tool_calls": [call]}


def work_of(doi: str) -> dict:
    words = prose(random.Random(doi), 900).split()
    return {"doi": doi, "abstract_inverted_index": {word: [place] for place, word in enumerate(words)}}


class StandIn(Handler):
    def do_POST(self) -> None:
        message = {"role": "assistant", **reply_to(json.loads(self.body()))}
        self.answer(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())

    def do_GET(self) -> None:
        dois = parse_qs(urlsplit(self.path).query)["filter"][0].removeprefix("doi:").split("|")
        self.answer(json.dumps({"meta": {"count": len(dois)}, "results": [work_of(doi) for doi in dois]}).encode())


def provider(url: str) -> str:
    return f"openai:m@{url}/v1"
