"""`warrant submit` on a real Slurm."""

import json
import os
import re
import signal
import sqlite3
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from slurm import Cluster, running_cluster, until

NLI = "cross-encoder/nli-deberta-v3-xsmall"
SHARDS, ITEMS = 4, 36
# A shard that is held has scored so many of its nine items.
EARLY = 4

EXPERIMENT = """
local fs, jsonl, metrics = require("warrant.fs"), require("warrant.jsonl"), require("warrant.metrics")
local models, process, task = require("warrant.models"), require("warrant.process"), require("warrant.task")
return {
  flags = { nli = "", note = "", fail_every = { default = 0, type = "integer" } },
  items = function() return jsonl.rows("pairs.jsonl") end,
  row = function(pair, flags)
    if fs.exists("hold/" .. pair.id) then
      fs.write("pid", process.run({ "sh", "-c", "echo $PPID" }).stdout)
      while fs.exists("hold/" .. pair.id) do task.sleep(0.1) end
    end
    if flags.fail_every > 0 and pair.id % flags.fail_every == 0 then error("a bad pair", 0) end
    local p = models.nli(flags.nli):score(pair.premise, pair.hypothesis).entailment
    fs.write("scored/" .. pair.id, "")
    return { p = p, said = p >= 0.5, gold = pair.label == "entailment", draw = math.random(), note = flags.note }
  end,
  metrics = { f1 = metrics.f1("said", "gold"), auc = metrics.auc("p", "gold"), draw = metrics.mean("draw") },
}
"""
COMMAND = ["run", "experiment.lua", "--nli", NLI, "--threads=1"]


class Workspace:
    def __init__(self, folder: Path, cluster: Cluster) -> None:
        self.folder, self.cluster = folder, cluster
        folder.mkdir()
        (folder / "experiment.lua").write_text(EXPERIMENT)
        pairs = lines(Path(__file__).parents[2] / "data/pairs.jsonl")
        pairs += [{**pair, "premise": "It is Monday. " + pair["premise"]} for pair in pairs]
        (folder / "pairs.jsonl").write_text(
            "".join(json.dumps({**pair, "id": n}) + "\n" for n, pair in enumerate(pairs[:ITEMS]))
        )

    def warrant(self, *words: str, code: int = 0) -> dict:
        command = [os.environ["WARRANT"], *words]
        ran = subprocess.run(command, cwd=self.folder, env=self.cluster.environment, capture_output=True, text=True)
        assert ran.returncode == code, ran.stderr
        return json.loads(ran.stdout)

    def run(self, *words: str, code: int = 0) -> "Run":
        return Run(self.folder / self.warrant(*words, "--json", code=code)["manifest"])

    def runs(self) -> list["Run"]:
        return [Run(path) for path in self.folder.glob("artifacts/*/*/manifest.json")]


class Run:
    def __init__(self, manifest: Path) -> None:
        fields = json.loads(manifest.read_text())
        self.folder, self.id, self.status = manifest.parent, fields["run_id"], fields["status"]
        self.payload, self.provenance = fields["payload"], fields["provenance"]

    def calls(self) -> tuple[int, int]:
        return self.provenance["calls"]["computed"], self.provenance["calls"]["cached"]

    def keys(self) -> set[str]:
        return set((self.folder / "cache_keys.txt").read_text().split())

    def results(self) -> dict:
        results = {key: self.payload[key] for key in ["items", "rows", "failed", "metrics", "estimates"]}
        return results | {"lines": (self.folder / "rows.jsonl").read_text().splitlines(), "keys": self.keys()}


class Job:
    """Submits the command. The shard `held` stops in mid-run, and is there when this returns."""

    def __init__(self, workspace: Workspace, command: list[str], *options: str, held: int | None = None) -> None:
        self.workspace, self.cluster = workspace, workspace.cluster
        ids = range(held, ITEMS, SHARDS) if held is not None else []
        self.holds = [workspace.folder / f"hold/{n}" for n in ids[EARLY:]]
        for hold in self.holds:
            hold.parent.mkdir(exist_ok=True)
            hold.touch()

        sent = workspace.warrant("submit", f"--shards={SHARDS}", "--json", *options, "--", *command)
        assert sent["shards"] == SHARDS
        self.name, self.folder = sent["job"], workspace.folder / sent["folder"]
        self.tasks = [f"{sent['array_job_id']}_{index}" for index in range(SHARDS)]
        self.merge = str(sent["merge_job_id"])

        if held is not None:
            signs = [workspace.folder / name for name in ["pid", *(f"scored/{n}" for n in ids[:EARLY])]]
            until(lambda: all(sign.exists() for sign in signs), f"shard {held} to be held")
            for task in self.tasks[:held] + self.tasks[held + 1 :]:
                self.cluster.wait_for(task, "COMPLETED")
            assert self.cluster.states()[self.merge] == "PENDING"

    def release(self) -> None:
        for hold in self.holds:
            hold.unlink()

    def restarts(self) -> list[int]:
        return [self.cluster.restarts(task) for task in self.tasks]

    def attempts(self, index: int) -> list[Run]:
        runs = [run for run in self.workspace.runs() if run.provenance["shard"] == f"{index}/{SHARDS}"]
        assert all(run.provenance["job"] == self.name for run in runs)
        return runs

    def shard(self, index: int) -> Run:
        [run] = [run for run in self.attempts(index) if run.status == "complete"]
        return run

    def merges(self) -> list[Run]:
        return [run for run in self.workspace.runs() if run.provenance.get("merged_from")]

    def merged(self) -> Run:
        """Waits for all jobs, of which just one must have merged."""
        self.cluster.wait_for_all()
        [run] = self.merges()
        assert (run.status, run.provenance["shard"]) == ("complete", None)
        assert run.provenance["merged_from"] == [self.shard(index).id for index in range(SHARDS)]
        return run


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def cached_keys(path: Path) -> set[str]:
    if not path.exists():
        return set()
    with closing(sqlite3.connect(path)) as cache:
        return {key.hex() for (key,) in cache.execute("SELECT key FROM calls")}


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with running_cluster() as cluster:
        yield cluster
        # pytest shows these if the test has failed.
        for log in [cluster.folder / "slurmctld.log", *sorted(tmp_path.glob("*/.warrant/jobs/*/*.log"))]:
            print(f"--- {log.name}\n{log.read_text()}")


@pytest.fixture
def here(tmp_path: Path, cluster: Cluster) -> Workspace:
    return Workspace(tmp_path / "here", cluster)


@pytest.fixture
def elsewhere(tmp_path: Path, cluster: Cluster) -> Workspace:
    """For the whole run. Tests make it first, so that shards find the model downloaded."""
    return Workspace(tmp_path / "elsewhere", cluster)


def test_four_shards_with_one_requeued_merge_to_the_whole_run(
    cluster: Cluster, here: Workspace, elsewhere: Workspace
) -> None:
    whole = elsewhere.run(*COMMAND)
    assert whole.calls() == (ITEMS, 0)
    job = Job(here, [*COMMAND, "--output", "out.jsonl"], held=1)

    cache = here.folder / ".warrant/cache.sqlite"
    files = sorted(here.folder.glob(".warrant/shards/*.sqlite"))
    assert len(files) == SHARDS
    # The shard that runs has locked its own.
    assert all(cached_keys(files[index]) == job.shard(index).keys() for index in [0, 2, 3])
    assert not cached_keys(cache)
    assert not (here.folder / "out.jsonl").exists()

    cluster.run("scontrol", "requeue", job.tasks[1])
    cluster.wait_for(job.tasks[1], "PENDING")
    job.release()

    assert job.merged().results() == whole.results()
    assert lines(here.folder / "out.jsonl") == lines(whole.folder / "rows.jsonl")
    assert cluster.states() == dict.fromkeys([*job.tasks, job.merge], "COMPLETED")
    assert job.restarts() == [0, 1, 0, 0]
    assert len(job.attempts(1)) == 2
    assert job.shard(1).calls() == (9 - EARLY, EARLY)
    assert cached_keys(cache) == whole.keys()
    assert here.run(*COMMAND).calls() == (0, ITEMS)


def test_a_shard_whose_process_is_killed_requeues_itself(
    cluster: Cluster, here: Workspace, elsewhere: Workspace
) -> None:
    whole = elsewhere.run(*COMMAND)
    # The last task has the id of the whole array, so requeueing by that id would run all shards again.
    job = Job(here, COMMAND, held=3)
    os.kill(int((here.folder / "pid").read_text()), signal.SIGKILL)
    job.release()

    assert job.merged().results() == whole.results()
    assert cluster.states() == dict.fromkeys([*job.tasks, job.merge], "COMPLETED")
    assert job.restarts() == [0, 0, 0, 1]
    assert job.shard(3).calls() == (9 - EARLY, EARLY)


def test_the_merge_refuses_a_cancelled_shard_and_follows_its_requeue(
    cluster: Cluster, here: Workspace, elsewhere: Workspace
) -> None:
    whole = elsewhere.run(*COMMAND)
    job = Job(here, COMMAND, held=2)
    cluster.run("scancel", job.tasks[2])
    cluster.wait_for_all()
    states = cluster.states()
    assert (states[job.tasks[2]], states[job.merge]) == ("CANCELLED", "FAILED")
    assert re.search(r"\bshards? 2\b", (job.folder / "merge.log").read_text())
    assert not job.merges()

    job.release()
    cluster.run("scontrol", "requeue", job.tasks[2])
    assert job.merged().results() == whole.results()
    assert job.restarts() == [0, 0, 1, 0]
    assert job.shard(2).calls() == (9 - EARLY, EARLY)


def test_odd_paths_and_arguments_arrive_whole_and_failed_items_merge(
    tmp_path: Path, cluster: Cluster, elsewhere: Workspace
) -> None:
    odd = """it's "100%j" %a $HOME $(echo a) `echo b`; *"""
    command = [*COMMAND, "--fail-every=7", "--note", f"{odd} \\n\n#SBATCH --hold\n", "--output", f"{odd}.jsonl"]
    whole = elsewhere.run(*command, code=1)
    assert whole.payload["failed"] == 6

    # Slurm fills in what follows a % in a log's path, unless the path has a backslash. Then shards share one log.
    for name, indices in [(odd, range(SHARDS)), (f"{odd} \\n", ["%a"])]:
        here = Workspace(tmp_path / name, cluster)
        job = Job(here, command, f"--sbatch=--comment={odd}", "--sbatch=--cpus-per-task=2")
        assert job.merged().results() == whole.results()
        assert lines(here.folder / f"{odd}.jsonl") == lines(whole.folder / "rows.jsonl")
        assert job.restarts() == [0] * SHARDS
        logs = {log.name for log in job.folder.glob("*.log")}
        assert logs == {"merge.log", *(f"shard-{index}.log" for index in indices)}
        assert cluster.run("squeue", "-h", "--states=all", f"--jobs={job.tasks[0]}", "--format=%k").strip() == odd


def test_a_shipped_command_merges_to_its_whole_run(here: Workspace, elsewhere: Workspace) -> None:
    command = ["claims", "check", "--nli", NLI, "--threads=1"]
    whole = elsewhere.run(*command)
    assert Job(here, command).merged().results() == whole.results()
    assert here.run(*command).provenance["calls"]["computed"] == 0
