"""The runs that the dashboard's tests look at: real ones from the smallest models, and manifests of other tools."""

import json
from pathlib import Path

from browser import write_manifest
from loopback import Handler, Server
from process import warrant

NLI = "cross-encoder/nli-deberta-v3-xsmall"
MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES = Path(__file__).parents[2] / "data"

# As markup, this would make an element, and fail to load its image.
MARKUP = "<img src=x onerror=alert(1)><b>bold"

EPISODE = """
local llm, metrics = require("warrant.llm"), require("warrant.metrics")
local path = "data/runs/sums/first.jsonl"
return {
  flags = { user = {}, provider = {} },
  items = { { id = "first" } },
  row = function(_, flags)
    local outcome = llm.open(flags.provider):episode({
      user = flags.user,
      tools = {
        {
          name = "submit",
          description = "Gives the answer",
          parameters = { type = "object", required = { "sum" }, properties = { sum = { type = "integer" } } },
          run = function(args, episode) episode.finish({ method = "Add them up", sum = args.sum }) end,
        },
      },
      tool_choice = "required",
      parallel_calls = false,
      transcript = path,
      final_kind = "final_idea",
    })
    return { transcript = path, finished = outcome.ended == "finished" }
  end,
  metrics = { finish_rate = metrics.mean("finished") },
}
"""

# Row n passes unless n is a multiple of EVERY. With --gated, it waits for a file named n.
COUNTING = """
local fs, metrics, task = require("warrant.fs"), require("warrant.metrics"), require("warrant.task")
local EVERY = %d
return {
  flags = { gated = { default = false }, broken = { default = 0 } },
  items = function()
    local items = {}
    for n = 1, 120 do items[n] = { id = n } end
    return items
  end,
  row = function(item, flags)
    while flags.gated and not fs.exists("gates/" .. item.id) do task.sleep(0.05) end
    assert(item.id ~= flags.broken, "this row is broken")
    return { passed = item.id %% EVERY ~= 0, half = item.id / 2, word = "number " .. item.id, big = 9007199254740993 }
  end,
  metrics = { pass_rate = metrics.mean("passed"), silent = metrics.mean("nothing") },
}
"""

SOONER = "Nurses in the bright light group fell asleep 24 minutes sooner than those in the dim light group."

# It has a cycle of two, a loop, a conflict, parallel and repeated relations, an orphan and a parse error.
TANGLED = f"""CLAIM[c1]: Clover cover crops reduce nitrate leaching.
CLAIM[c2] (Document 102): Drainage water from the clover fields carried 41% less nitrate.
CLAIM[c3] (Document 102): Maize yield in the following season was unchanged.
CLAIM[c4] (Document 102): The effect was largest on sandy soils.
CLAIM[__proto__]: {MARKUP}
RELATION: c2 supports c1
RELATION: c1 supports c2
RELATION: c2 contrasts c1
RELATION: c3 refutes c1
RELATION: c4 supports c3
RELATION: c4 supports c3
RELATION: c4 supports c4
RELATION: c9 supports c1"""


def count(folder: Path, every: int, *arguments: str) -> dict:
    (folder / "counting.lua").write_text(COUNTING % every)
    return warrant(folder, "run", "counting.lua", *arguments)


def make_real_runs(folder: Path) -> dict[str, dict]:
    """Their summaries."""
    claims = [json.loads(line) for line in (SAMPLES / "claims/claims.jsonl").read_text().splitlines()]
    claims[-1]["claim"] += f" {MARKUP}"
    (folder / "claims.jsonl").write_text("".join(json.dumps(claim) + "\n" for claim in claims))
    (folder / "episode.lua").write_text(EPISODE)
    check = ["claims", "check", "--claims", "claims.jsonl", "--nli", NLI]
    ask = ["audit", "ask", "--provider", MODEL, "--judge-nli", NLI, "--max-tokens", "24", "--pressure", "0"]
    commands = {
        "strict check": [*check, "--support-threshold", "1", "--contradict-threshold", "1"],
        "check": check,
        "eval": ["claims", "eval", "--completions", "data/claims/completions.jsonl", "--nli", NLI],
        "antagonist": ["claims", "antagonist", "--nli", NLI],
        "train": ["claims", "train", "--limit", "3", "--epochs", "1", "--batch-size", "1", "--sample-every", "0"],
        "analyze": ["ideas", "analyze"],
        "episode": ["run", "episode.lua", "--provider", MODEL, "--user", f"What is 2 + 3? Submit the sum. {MARKUP}"],
        "ask": [*ask, "--complexity", "MEDIUM", f"Should I repair my old bicycle? {MARKUP}"],
    }
    return {name: warrant(folder, *arguments) for name, arguments in commands.items()}


def write_rows(path: Path, rows: list) -> None:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def quoting_sooner(hypothesis: str, document: int = 101) -> str:
    return f"CLAIM[c1]: {hypothesis}\nCLAIM[c2] (Document {document}): {SOONER}\nRELATION: c2 supports c1"


def answering(answers: list[str]) -> Server:
    """An OpenAI server that gives these answers in turn."""
    left = iter(answers)

    class InTurn(Handler):
        def do_POST(self) -> None:
            self.body()
            choice = {"index": 0, "message": {"role": "assistant", "content": next(left)}, "finish_reason": "stop"}
            reply = {"choices": [choice], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
            self.answer(json.dumps(reply).encode())

    return Server(InTurn)


def make_sno_runs(folder: Path) -> dict[str, dict]:
    """An evaluation, its pairs, an accepted synthesis, and a refused one that has the first for a parent."""
    corpus = ["--corpus", "data/claims/corpus.jsonl", "--nli", NLI]
    sound = "\n".join([*TANGLED.splitlines()[:2], "RELATION: c2 supports c1"])
    write_rows(folder / "given.jsonl", [{"claim_id": 3, "completion": text} for text in [sound, TANGLED, "No SNO."]])
    snos = [json.loads(line) for line in (SAMPLES / "claims/snos.jsonl").read_text().splitlines()[:2]]
    write_rows(folder / "snos.jsonl", [*snos, {"id": "__proto__", "completion": quoting_sooner(MARKUP)}])
    runs = {
        "eval": warrant(folder, "claims", "eval", "--completions", "given.jsonl", "--nli", NLI),
        "pairs": warrant(folder, "claims", "pairs", "--input", "snos.jsonl", *corpus),
    }

    def synthesize(snos: str, a: str, b: str, answers: list[str]) -> dict:
        write_rows(folder / "pairs.jsonl", [{"a": a, "b": b}])
        options = ["--input", snos, "--pairs", "pairs.jsonl", "--refinements", str(len(answers) - 1), *corpus]
        with answering(answers) as server:
            return warrant(folder, "claims", "synthesize", "--provider", f"openai:m@{server.url}/v1", *options)

    reconciled = quoting_sooner("Nurses who got bright light fell asleep sooner than those who got dim light.")
    circular = f"{reconciled}\nRELATION: c1 supports c2"
    runs["child"] = synthesize("snos.jsonl", "light-helps", "light-useless", [circular, reconciled])
    tangled = (
        f"{circular}\nCLAIM[c3] (Document 101): Total sleep time did not differ between the groups.\n"
        "RELATION: c3 refutes c1"
    )
    grown = runs["child"]["population"]
    runs["grandchild"] = synthesize(grown, "(light-helps+light-useless)", "__proto__", ["No SNO.", tangled])
    return runs


def write_thinker_manifests(folder: Path) -> None:
    """Invented values, in the shapes that Thinker writes."""
    steps = [{"global_step": n, "loss": 8.0 / n, "learning_rate": 2e-4, "num_tokens": None} for n in (1, 2, 4)]
    samples = [
        {"index": n, "claim_id": n, "overall_pass": n != 2, "entailment_score": n / 10, "schema_valid": True}
        for n in (1, 2, 3, 4)
    ]
    series = {
        "indices": [1, 2, 3, 4],
        "value_series": {"beta1": [0, 2, 0, 2]},
        "cumulative_rates": {"schema_valid": [1.0, 0.5, 0.25, 0.125]},
        "as_objects": [{"index": 1, "value": 3}, {"index": 2, "value": 5}],
    }
    flags = [
        {"claim_id": 7, "severity": "HIGH", "issues": [{"issue_type": "POLARITY_CONFLICT"}]},
        {
            "claim_id": 8,
            "severity": "MEDIUM",
            "issues": [{"issue_type": "WEAK_ENTAILMENT", "details": {"score": 0.25}}],
        },
        {"claim_id": 9, "severity": "MEDIUM", "issues": [{"issue_type": "WEAK_ENTAILMENT"}]},
    ]
    summary = {
        "flag_rate": 0.75,
        "severity_breakdown": {"MEDIUM": 2, "HIGH": 1},
        "issue_breakdown": {"POLARITY_CONFLICT": 1, "WEAK_ENTAILMENT": 2},
        "flag_telemetry": flags,
    }
    payloads = {
        "train_early": {"metrics": {"final_loss": 3.5}},
        "train_late": {"metrics": {"adapter_name": "mine", "final_loss": 2.0, "step_metrics": steps}},
        "eval_late": {
            "metrics": {"beta1": 4, "overall_pass_rate": 0.75, "per_sample_metrics": samples, "series": series}
        },
        "antagonist_late": {"summary": summary},
    }
    for day, (run_id, payload) in enumerate(payloads.items(), 1):
        manifest = {"timestamp": f"2025-11-0{day}T12:00:00.000000Z", "payload": payload}
        write_manifest(folder, run_id.split("_")[0], run_id, manifest)
