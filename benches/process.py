"""An engine in a process of its own, which answers lines of JSON and is paused in between."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any, Self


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
