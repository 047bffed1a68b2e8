"""With PARITY_WRITE=1, stores a model's reference values for the main test suite."""

import json
import os
from pathlib import Path


def store(name: str, rows: list[dict]) -> None:
    if os.environ.get("PARITY_WRITE"):
        path = Path(__file__).resolve().parents[1] / "fixtures" / f"{name.split('/')[1]}.jsonl"
        path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
