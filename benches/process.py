"""Processes that are measured: a command, or an engine that answers lines of JSON and is paused in between."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Self


def measure(command: list[str], folder: str) -> tuple[float, int]:
    """Seconds and peak MiB."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - started, usage.ru_maxrss // 1024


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
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024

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
