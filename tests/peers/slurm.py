"""A private Slurm cluster of one node, from Debian's slurm-wlm. It shares no key, port or file with another."""

import os
import pwd
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
# Seconds. Only a failing test waits so long.
PATIENCE = 180

# Slurm holds a requeued job back for `cred_expire` seconds. The node claims eight CPUs, so that shards run together.
CONFIG = """\
ClusterName=test
SlurmUser={user}
SlurmdUser={user}
SlurmctldHost=localhost({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
MinJobAge=3600
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr={address} CPUs=8
PartitionName=test Nodes=localhost Default=YES
"""


def until(condition: Callable[[], T], what: str) -> T:
    """The condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.2)
    return value


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The user's own defaults, such as a partition, belong to another cluster.
        theirs = ("SLURM", "SBATCH_", "SCANCEL_", "SCONTROL_", "SINFO_", "SQUEUE_")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(theirs)}
        self.environment |= {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": os.environ["PATH"] + ":/usr/sbin"}

    def run(self, *command: str) -> str:
        return subprocess.run(command, env=self.environment, stdout=subprocess.PIPE, text=True, check=True).stdout

    def states(self) -> dict[str, str]:
        """Every job, ended or not. An array's tasks are named ARRAY_INDEX."""
        lines = self.run("squeue", "--noheader", "--array", "--states=all", "--format=%i %T").splitlines()
        return dict(line.split() for line in lines)

    def unfinished(self) -> list[str]:
        return self.run("squeue", "--noheader", "--format=%i").split()

    def restarts(self, job: str) -> int:
        return int(self.run("squeue", "--noheader", "--states=all", f"--jobs={job}", "--Format=RestartCnt"))

    def wait_for(self, job: str, state: str) -> None:
        until(lambda: self.states().get(job) == state, f"job {job} to be {state}")

    def wait_for_all(self) -> None:
        until(lambda: not self.unfinished(), "the queue to empty")

    def cancel_all(self) -> None:
        def cancelled() -> bool:
            # A job may send another, or requeue itself, as it goes.
            self.run("scancel", "--quiet", "--partition=test")
            return not self.unfinished()

        until(cancelled, "all jobs to be cancelled")

    @contextmanager
    def daemon(self, command: list[str], ready: Callable[[], bool]) -> Iterator[None]:
        """Ctrl-C does not reach it, since jobs must be cancelled first. It ends with this process at the latest."""
        log = self.folder / f"{command[0]}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                ["setpriv", "--pdeathsig=TERM", *command],
                env=self.environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            until(lambda: process.poll() is not None or ready(), f"{command[0]} to start")
            assert process.returncode is None, f"{command[0]} ended:\n{log.read_text()}"
            yield
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


def free_ports(address: str) -> list[int]:
    with socket.create_server((address, 0)) as first, socket.create_server((address, 0)) as second:
        return [first.getsockname()[1], second.getsockname()[1]]


def listens(address: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0


@contextmanager
def running_cluster() -> Iterator[Cluster]:
    with ExitStack() as stack:
        # munged wants a path to its socket that everybody can search, and a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        folder.chmod(0o711)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        # Slurm listens either everywhere or at the address of the machine's name, which on Debian is loopback.
        address = socket.gethostbyname(socket.gethostname())
        ports = free_ports(address)
        user = pwd.getpwuid(os.getuid()).pw_name
        (folder / "slurm.conf").write_text(CONFIG.format(user=user, folder=folder, address=address, ports=ports))
        (folder / "spool").mkdir()

        cluster = Cluster(folder)
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ["key", "pid", "seed"]]
        munged = ["munged", "--foreground", f"--socket={folder}/munge.socket", *files]
        daemons = [
            (munged, (folder / "munge.pid").exists),
            (["slurmctld", "-D"], lambda: listens(address, ports[0])),
            (["slurmd", "-D", "-N", "localhost"], lambda: cluster.run("sinfo", "-h", "-o", "%T").strip() == "idle"),
        ]
        for command, ready in daemons:
            stack.enter_context(cluster.daemon(command, ready))
        stack.callback(cluster.cancel_all)
        yield cluster
