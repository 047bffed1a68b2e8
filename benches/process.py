"""Processes that are measured: a command, or an engine that answers lines of JSON and is paused in between."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

# Linux counts the parent's peak memory as that of a new process too, so a parent of a few MiB starts the command.
LAUNCHER = """
import os, sys, time
started, quiet = time.perf_counter(), [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def usage_of(command: list[str], folder: str | Path, typed: str = "") -> Usage:
    """`typed` is its standard input. Its standard error is shown only if it fails."""
    launched = [sys.executable, "-I", "-S", "-c", LAUNCHER, *command]
    ended = subprocess.run(launched, cwd=folder, input=typed, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(f"{ended.stderr[-4000:]}{command} failed")
    return Usage(*map(float, ended.stdout.split()))


def warrant(folder: str | Path, *arguments: str | Path) -> dict:
    """The command's summary."""
    command = [os.environ["WARRANT"], *arguments, "--json", "--quiet"]
    return json.loads(subprocess.check_output(command, cwd=folder))


def peak_mib_of(pid: int) -> float:
    """Of a process that is still running."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def has_bfloat16() -> bool:
    return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split()))


class Process:
    def __init__(self, command: list[str], folder: str) -> None:
        self.errors = tempfile.TemporaryFile("w+")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.errors}
        offline = {**os.environ, "HF_HUB_OFFLINE": "1"}
        self.process = subprocess.Popen(command, cwd=folder, env=offline, text=True, **pipes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_) -> None:
        self.process.kill()
        self.process.wait()

    def peak_mib(self) -> int:
        return int(peak_mib_of(self.process.pid))

    def ask(self, request: Any) -> tuple[Any, float]:
        """The answer, and its seconds."""
        line = json.dumps(request)
        self.process.send_signal(signal.SIGCONT)
        began = time.perf_counter()
        print(line, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        seconds = time.perf_counter() - began
        if not reply:
            self.errors.seek(0)
            sys.exit(self.errors.read())
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(reply), seconds
