"""Time and peak memory on inputs of full size: a store of 100,000 cocoons, and a corpus with 600 MB of sources.

The inputs are generated, and a stand-in that answers at once takes the place of the model.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from process import measure

WARRANT = os.environ["WARRANT"]
WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 9)) for n in range(20_000)]
PAPERS, SOURCES, FULL_TEXTS, TEXT_BYTES = 335, 30, 18, 100_000


def prose(rng: random.Random, length: int) -> str:
    return " ".join(rng.choices(WORDS, k=length // 7 + 1))[:length] + "."


def fitting(schema: dict) -> object:
    if schema["type"] == "object":
        return {name: fitting(inner) for name, inner in schema["properties"].items()}
    return {"array": [], "number": 0.5, "string": schema.get("enum", ["So."])[0]}[schema["type"]]


def reply_to(request: dict) -> dict:
    rng = random.Random(json.dumps(request["messages"]))
    if "response_format" in request:
        return {"content": json.dumps(fitting(request["response_format"]["json_schema"]["schema"]))}
    if "tools" not in request:
        return {"content": prose(rng, 700)}
    turn = sum(message["role"] == "assistant" for message in request["messages"])
    name, arguments = [
        ("search_sources", {"query": rng.choice(WORDS)}),
        ("read_span", {"source_id": "s1", "start": 50_000, "length": 6000}),
        ("submit_idea", {"motivation": prose(rng, 400), "method": prose(rng, 400)}),
    ][min(turn, 2)]
    call = {"id": f"c{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"content": None, "tool_calls": [call]}


class StandIn(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        message = reply_to(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
        body = json.dumps({"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


def report(label: str, arguments: list[str], folder: str) -> None:
    seconds, mib = measure([WARRANT, *arguments, "--quiet"], folder)
    print(f"{label}: {seconds:.1f} s, {mib} MiB", flush=True)


def audit(folder: str, spec: str) -> None:
    ask = [WARRANT, "audit", "ask", "Why?", "--complexity", "MEDIUM", "--pressure", "0", "--json", "--quiet"]
    summary = subprocess.check_output([*ask, "--provider", spec, "--judge", spec, "--store", "one"], cwd=folder)
    cocoon = Path(folder, json.loads(summary)["cocoon_path"]).read_text()
    legacy = json.dumps({"type": "reasoning", "id": "old", "timestamp": 1, "wrapped": json.loads(cocoon)["wrapped"]})
    store, written = Path(folder, "cocoons"), 0
    store.mkdir()
    for count in (10_000, 100_000):
        for n in range(written, count):
            (store / f"{n}.json").write_text({0: legacy, 1: legacy, 2: cocoon[:999]}.get(n % 50, cocoon))
        written = count
        report(f"audit health, {count:,} files of up to {len(cocoon) // 1000} kB", ["audit", "health"], folder)


def ideas(folder: str, spec: str) -> None:
    papers, rng = Path(folder, "data/papers"), random.Random(0)
    papers.mkdir(parents=True)
    for n in range(PAPERS):
        sources = [{"source_id": f"s{k}", "title": prose(rng, 60), "abstract": prose(rng, 900)} for k in range(SOURCES)]
        for source in sources[:FULL_TEXTS]:
            source["full_text"] = prose(rng, TEXT_BYTES)
        own = {"title": prose(rng, 60), "abstract": prose(rng, 900), "full_text": prose(rng, 50_000)}
        (papers / f"paper-{n}.json").write_text(json.dumps({"paper_id": f"paper-{n}", **own, "sources": sources}))
    report(
        f"ideas validate, {PAPERS * FULL_TEXTS * TEXT_BYTES // 10**6} MB of source text", ["ideas", "validate"], folder
    )
    report(f"ideas ideate, {PAPERS * 15:,} episodes of three turns", ["ideas", "ideate", "--provider", spec], folder)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pipeline", choices=["audit", "ideas"])
benchmark = {"audit": audit, "ideas": ideas}[parser.parse_args().pipeline]
ThreadingHTTPServer.request_queue_size = 128
with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server, tempfile.TemporaryDirectory() as folder:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    benchmark(folder, f"openai:m@http://127.0.0.1:{server.server_port}/v1")
