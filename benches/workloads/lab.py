"""A workspace at one size, in which commands are run and measured."""

import http.client
import json
import os
import random
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from process import peak_mib_of, usage_of
from stand_in import provider

# How many times larger the job is at ten times the size.
FIXED, LINEAR = "1", "10"
# Each query is compared with each document, and there are ten times as many of both.
SEARCH = "10, search 100"

CONFIG = 'return { flags = { nli = "./nli", judge_nli = "./nli", embedder = "./embedder" }, commands = { %s } }'


class Measured(NamedTuple):
    label: str
    sizes: str
    job: str
    cpu_seconds: float
    peak_mib: float


class Lab:
    def __init__(self, warrant: str, folder: Path, url: str, scale: float) -> None:
        self.warrant, self.folder, self.url, self.scale = warrant, folder, url, scale
        self.provider, self.rng = provider(url), random.Random(0)
        self.sizes = ""
        self.measured: list[Measured] = []
        self.configure("")

    def configure(self, commands: str) -> None:
        self.write("warrant.lua", CONFIG % commands)

    def grow(self, **usual: int) -> list[int]:
        """Gives these counts at this lab's size, and names them in the rows that follow."""
        counts = [max(2, round(count * self.scale)) for count in usual.values()]
        self.sizes = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in zip(usual, counts, strict=True))
        return counts

    def write(self, name: str, content: str | bytes) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def write_rows(self, name: str, rows: Iterable[object]) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)

    def newest_run(self) -> Path:
        return max(self.folder.glob("artifacts/*/*/manifest.json"), key=os.path.getmtime).parent

    def command(self, line: str) -> list[str]:
        words = shlex.split(line)
        end = words.index("--") if "--" in words else len(words)
        return [self.warrant, *words[:end], "--threads", "1", *words[end:]]

    def run(self, line: str) -> None:
        """Unmeasured."""
        usage_of(self.command(line), self.folder)

    def measure(self, shown: str, rest: str = "", *, note: str = "", job: str = LINEAR, typed: str = "") -> None:
        """Runs the command `shown` with the further arguments `rest`."""
        usage = usage_of(self.command(f"{shown} {rest}"), self.folder, typed)
        label = f"`{shown}`" + (note and f", {note}")
        self.measured.append(Measured(label, self.sizes, job, usage.cpu_seconds, usage.peak_mib))

    def measure_route(self, route: str, query: str = "", *, note: str = "", job: str = LINEAR) -> None:
        """Of a new server that answers this one request."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        server = subprocess.Popen(self.command("serve --port 0"), cwd=self.folder, text=True, **pipes)
        try:
            connection = http.client.HTTPConnection(server.stdout.readline().split("/")[2])
            connection.request("GET", f"{route}?{query}")
            reply = connection.getresponse()
            body, peak_mib = reply.read(), peak_mib_of(server.pid)
        finally:
            server.terminate()
        used = os.wait4(server.pid, 0)[2]
        if reply.status != 200:
            sys.exit(f"{route}?{query} failed: {body.decode()}")
        label = f"`serve`, `{route}`" + (note and f", {note}")
        self.measured.append(Measured(label, self.sizes, job, used.ru_utime + used.ru_stime, peak_mib))


Workload = Callable[[Lab], None]
