"""How each command's CPU time and peak memory grow from a usual size to ten times that, beside how its job does.

The inputs are generated. A server that answers at once, and tiny models of random weights, stand in for real models.
"""

import argparse
import os
import tempfile
from pathlib import Path

import tiny_models
from loopback import Server
from stand_in import StandIn
from table import print_header, print_row
from workloads import audit, claims, ideas, material, workbench
from workloads.lab import Lab, Measured, Workload

GROWTH = 10
WORKLOADS: dict[str, Workload] = {
    f"{module.__name__.removeprefix('workloads.')}.{workload.__name__}": workload
    for module in (claims, material, ideas, audit, workbench)
    for workload in module.WORKLOADS
}


def measured_at(scale: float, workload: Workload, url: str) -> list[Measured]:
    with tempfile.TemporaryDirectory() as folder:
        tiny_models.write_all(Path(folder))
        lab = Lab(os.path.abspath(os.environ["WARRANT"]), Path(folder), url, scale)
        workload(lab)
        return lab.measured


def print_growth(small: Measured, large: Measured) -> None:
    print_row(
        small.label,
        small.sizes,
        f"{small.cpu_seconds:.2f}, {large.cpu_seconds:.2f}",
        f"{small.peak_mib:.0f}, {large.peak_mib:.0f}",
        f"{large.cpu_seconds / small.cpu_seconds:.1f}",
        f"{large.peak_mib / small.peak_mib:.1f}",
        small.job,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="FILTER", help=f"part of a name: {', '.join(WORKLOADS)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies both sizes")
    options = parser.parse_args()
    chosen = [WORKLOADS[name] for name in WORKLOADS if any(part in name for part in options.filters or [""])]
    if not chosen:
        parser.error("no workload has such a name")
    print_header("Command", "What grows, at the smaller size", "CPU seconds", "Peak MiB", "Time ×", "Memory ×", "Job ×")
    with Server(StandIn) as server:
        for workload in chosen:
            sizes = [measured_at(options.scale * factor, workload, server.url) for factor in (1, GROWTH)]
            for small, large in zip(*sizes, strict=True):
                print_growth(small, large)


if __name__ == "__main__":
    main()
