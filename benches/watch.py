"""Times --watch from the saving of a threshold to the flipped rows, beside running claims check and runs diff anew."""

import argparse
import os
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

WARRANT = os.environ["WARRANT"]
THRESHOLDS = [0.5, 0.2, 0.9, 0.1, 0.3] * 4

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workspace", type=Path, help="where `warrant claims setup` has put SciFact; its cache is used")
os.chdir(parser.parse_args().workspace)
check = [WARRANT, "claims", "check", "--claims=data/scifact/claims_dev.jsonl", "--corpus=data/scifact/corpus.jsonl"]
verdict = Path("lib/claims/verdict.lua")
if not verdict.exists():
    subprocess.run([WARRANT, "edit", "claims.verdict"], check=True, capture_output=True)
original = verdict.read_text()
watcher = subprocess.Popen([*check, "--watch"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def wait_for(pattern: str) -> None:
    if not any(re.search(pattern, line) for line in watcher.stdout):
        raise SystemExit("the watcher has ended")


watched, anew = [], []
try:
    wait_for("^watching")
    for threshold in THRESHOLDS:
        start = time.perf_counter()
        verdict.write_text(re.sub(r"support_threshold = .*", f"support_threshold = {threshold}", original))
        wait_for(r"300 rows paired, [1-9]\d* flipped")
        watched.append(time.perf_counter() - start)
        wait_for("^watching")
        start = time.perf_counter()
        for command in ([*check, "--quiet"], [WARRANT, "runs", "diff"]):
            subprocess.run(command, check=True, capture_output=True)
        anew.append(time.perf_counter() - start)
finally:
    watcher.send_signal(signal.SIGINT)
    watcher.wait()
    verdict.write_text(original)
for name, seconds in [("--watch", watched), ("two commands", anew)]:
    print(f"{name}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s of {len(seconds)}")
