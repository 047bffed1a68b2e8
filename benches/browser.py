"""Starts `warrant serve` and Chromium, and fills a workspace, for the dashboard's tests and its benchmark."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright
from process import warrant

SQUARES = """
local metrics = require("warrant.metrics")
return {
  flags = { items = { default = 100000 } },
  items = function(flags)
    local items = {}
    for n = 1, flags.items do items[n] = { id = n } end
    return items
  end,
  row = function(item)
    local n = item.id
    return { square = n * n, is_even = n % 2 == 0, share = n % 97 / 97, words = ("row %d of many; "):format(n):rep(8) }
  end,
  metrics = { even_rate = metrics.mean("is_even") },
}
"""


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """The address of a server for this workspace."""
    command = [os.environ["WARRANT"], "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), address
            yield address
        finally:
            server.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


def write_manifest(folder: Path, stage: str, run_id: str, content: dict | str) -> None:
    path = folder / "artifacts" / stage / run_id / "manifest.json"
    path.parent.mkdir(parents=True)
    path.write_text(content if isinstance(content, str) else json.dumps({**content, "stage": stage, "run_id": run_id}))


def fill(folder: Path, runs: int, rows: int) -> str:
    """Makes a real run of this many rows, and gives its id. Older copies of its manifest make up the other runs."""
    (folder / "squares.lua").write_text(SQUARES)
    summary = warrant(folder, "run", "squares.lua", "--items", str(rows))
    manifest = json.loads((folder / summary["manifest"]).read_text())
    for n in range(1, runs):
        value = n * 37 % runs / runs
        manifest["timestamp"] = (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=n)).strftime("%Y-%m-%dT%H:%M:%SZ")
        manifest["payload"]["metrics"]["even_rate"] = value
        manifest["payload"]["estimates"]["even_rate"] |= {"value": value, "low": value - 0.01, "high": value + 0.01}
        write_manifest(folder, summary["stage"], f"copy-{n:04}", manifest)
    return summary["run_id"]
