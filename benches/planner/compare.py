"""Times the planner and SuperMalloc on "does this trace fit?", one thread each.

Run it with `cargo xtask bench planner --traces DIR`. Our time is the whole process;
SuperMalloc's leaves out Python's start and the reading of the file.
"""

import argparse
import csv
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from omnimalloc import Allocation
from omnimalloc._cpp import Partition, try_solve_many
from omnimalloc.allocators.supermalloc import DEFAULT_HEURISTICS


class Buffer(NamedTuple):
    id: str
    lower: int
    upper: int
    size: int


class Run(NamedTuple):
    seconds: float
    offsets: dict[str, int] | None


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_trace(path: Path) -> list[Buffer]:
    rows = read_rows(path)
    if not rows or set(rows[0]) != set(Buffer._fields):
        sys.exit(f"{path}: expected rows with the columns id, lower, upper and size")
    return [
        Buffer(row["id"], int(row["lower"]), int(row["upper"]), int(row["size"]))
        for row in rows
    ]


def capacity_in_name(path: Path) -> int:
    digits = path.stem.rpartition(".")[2]
    if not digits.isdecimal():
        sys.exit(f"{path}: name it NAME.BYTES.csv, or give --capacity")
    return int(digits)


def shuffled(buffers: list[Buffer]) -> list[Buffer]:
    return random.Random(1).sample(buffers, len(buffers))


def time_reversed(buffers: list[Buffer]) -> list[Buffer]:
    end = max(buffer.upper for buffer in buffers)
    return [b._replace(lower=end - b.upper, upper=end - b.lower) for b in buffers]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_ours(command: Path, buffers: list[Buffer], capacity: int, limit: float) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        trace, plan = Path(folder, "trace.csv"), Path(folder, "plan.csv")
        with trace.open("w", newline="") as file:
            csv.writer(file).writerows([Buffer._fields, *buffers])
        options = f"--threads 1 --capacity {capacity} --time-limit {limit:f}s".split()
        start = children_seconds()
        result = subprocess.run(
            [command, "plan", trace, "-o", plan, *options],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = children_seconds() - start
        if result.returncode == 1:
            return Run(seconds, None)
        if result.returncode != 0:
            sys.exit(f"{command} exited with {result.returncode}: {result.stderr}")
        return Run(seconds, {row["id"]: int(row["offset"]) for row in read_rows(plan)})


def run_supermalloc(buffers: list[Buffer], capacity: int, limit: float) -> Run:
    """Its allocator class takes no capacity, so this calls the solver beneath it.

    The node budget doubles, as MiniMalloc's does. Without one, a single thread runs out
    of time on traces that it then fits in under a second.
    """
    allocations = [Allocation(b.id, b.size, b.lower, b.upper) for b in buffers]
    start, deadline = time.process_time(), time.monotonic() + limit
    base = Partition.from_allocations(allocations)
    exclusive_bound = capacity + 1
    rankings = [
        base.reorder("".join(keys)).with_bound(exclusive_bound)
        for keys in DEFAULT_HEURISTICS
    ]
    solution, nodes = None, 2 * len(buffers)
    # A proof that nothing fits looks like a spent budget, so the doubling needs an end.
    while (
        solution is None and nodes < 2**40 and (left := deadline - time.monotonic()) > 0
    ):
        solution = try_solve_many(
            rankings,
            exclusive_bound,
            nodes,
            canonical=True,
            dominance=True,
            floor_inference=True,
            monotonic_floor=True,
            decompose=True,
            timeout=left,
            num_threads=1,
        )
        nodes *= 2
    seconds = time.process_time() - start
    if solution is None:
        return Run(seconds, None)
    return Run(seconds, {placed.id: placed.offset for placed in solution.allocations})


def fault(buffers: list[Buffer], offsets: dict[str, int], capacity: int) -> str | None:
    live: list[Buffer] = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.lower):
        offset = offsets.get(buffer.id, -1)
        if not 0 <= offset <= capacity - buffer.size:
            return f"{buffer.id} is not within the capacity"
        if buffer.lower == buffer.upper:
            continue
        live = [other for other in live if other.upper > buffer.lower]
        for other in live:
            start = offsets[other.id]
            if max(start, offset) < min(start + other.size, offset + buffer.size):
                return f"{buffer.id} overlaps {other.id}"
        live.append(buffer)
    return None


def compare(path: Path, options: argparse.Namespace) -> dict[str, Run]:
    buffers = read_trace(path)
    capacity = capacity_in_name(path) if options.capacity is None else options.capacity
    limit = options.time_limit
    runs = {
        "SuperMalloc": run_supermalloc(buffers, capacity, limit),
        "Ours": run_ours(options.command, buffers, capacity, limit),
        "Shuffled": run_ours(options.command, shuffled(buffers), capacity, limit),
        "Reversed": run_ours(options.command, time_reversed(buffers), capacity, limit),
    }
    # Neither change alters which buffers meet, so one trace checks every plan.
    for name, run in runs.items():
        if run.offsets is not None and (cause := fault(buffers, run.offsets, capacity)):
            sys.exit(f"{path}: the plan of {name} is invalid: {cause}")
    return runs


def cell(runs: list[Run]) -> str:
    missed = sum(run.offsets is None for run in runs)
    seconds = f"{sum(run.seconds for run in runs):.3f}"
    return f"{seconds} ({missed} not fitted)" if missed else seconds


def print_row(label: str, cells: list[str]) -> None:
    print(f"| {label:16} |", *(f"{text:>11} |" for text in cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, required=True, help="tensor-alloc")
    parser.add_argument("--capacity", type=int, help="default: from NAME.BYTES.csv")
    parser.add_argument("--time-limit", type=float, default=60, help="seconds a run")
    options = parser.parse_args()
    paths = sorted(Path(os.environ["TENSOR_ALLOC_TRACES"]).glob("*.csv"))
    if not paths:
        sys.exit("the folder has no .csv file")
    table: list[dict[str, Run]] = []
    for path in paths:
        runs = compare(path, options)
        if not table:
            print_row("CPU seconds", list(runs))
            print("|---|" + "--:|" * len(runs))
        table.append(runs)
        print_row(path.stem, [cell([run]) for run in runs.values()])
    print_row("Total", [cell([runs[name] for runs in table]) for name in table[0]])


if __name__ == "__main__":
    main()
