"""Plans 100,000 and a million buffers of two kinds of generation, with default options.

Run it with `cargo xtask bench scale`. Time and memory are those of the whole command.
"""

import argparse
import csv
import gzip
import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

GENERATION = Path(__file__).parent.parent / "traces" / "gpt2_generate.csv.gz"
SPANNING = 24
LAYERS = 12
TOKEN_BYTES = 3072


class Buffer(NamedTuple):
    lower: int
    upper: int
    size: int


class Run(NamedTuple):
    over_bound: float
    seconds: float
    mebibytes: float


def repeated() -> Iterator[Buffer]:
    """A real generation again and again; some buffers of each end in the next two."""
    with gzip.open(GENERATION, "rt") as file:
        step = [
            Buffer(int(row["lower"]), int(row["upper"]), int(row["size"]))
            for row in csv.DictReader(file)
        ]
    period = max(buffer.upper for buffer in step)
    seeded = random.Random(1)
    for start in itertools.count(0, period):
        spanning = set(seeded.sample(range(len(step)), SPANNING))
        for index, (lower, upper, size) in enumerate(step):
            end = seeded.randrange(period, 3 * period) if index in spanning else upper
            yield Buffer(start + lower, start + end, size)


def growing_cache() -> Iterator[Buffer]:
    """One long generation, in which each token replaces every layer's keys and values."""
    ticks = 16
    period = LAYERS * ticks
    for token, layer in ((t, n) for t in itertools.count(1) for n in range(LAYERS)):
        now = token * period + layer * ticks
        yield Buffer(now, now + 6, TOKEN_BYTES)
        yield Buffer(now + 1, now + 5, 3 * TOKEN_BYTES)
        yield Buffer(now + 2, now + period + 3, token * TOKEN_BYTES)
        yield Buffer(now + 3, now + period + 4, token * TOKEN_BYTES)
        yield Buffer(now + 4, now + 7, token * 48)
        yield Buffer(now + 6, now + 9, token * 48)
        yield Buffer(now + 8, now + 14, TOKEN_BYTES)
        yield Buffer(now + 10, now + 12, 4 * TOKEN_BYTES)
        yield Buffer(now + 11, now + 14, 4 * TOKEN_BYTES)
        yield Buffer(now + 13, now + ticks + 9, TOKEN_BYTES)


def plan(command: str, buffers: Iterator[Buffer], count: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.csv")
        with trace.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(("id", *Buffer._fields))
            writer.writerows((index, *next(buffers)) for index in range(count))
        arguments = [command, "plan", str(trace), "--align", "64", "--json"]
        start = time.perf_counter()
        with subprocess.Popen(arguments, stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{command} failed on {count} buffers")
    result = json.loads(output)
    over_bound = result["height"] / result["lower_bound"] - 1
    return Run(over_bound, seconds, used.ru_maxrss / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", required=True, help="the tensor-alloc binary")
    command = parser.parse_args().command
    kinds: dict[str, Callable[[], Iterator[Buffer]]] = {
        "Repeated": repeated,
        "Growing cache": growing_cache,
    }
    print("| Trace | Over the bound | Seconds | MiB | Times the time of 100,000 |")
    print("|---|--:|--:|--:|--:|")
    for name, buffers in kinds.items():
        tenth = plan(command, buffers(), 100_000)
        whole = plan(command, buffers(), 1_000_000)
        print(
            f"| {name} | {whole.over_bound:.1%} | {whole.seconds:.1f} "
            f"| {whole.mebibytes:.0f} | {whole.seconds / tenth.seconds:.1f} |"
        )


if __name__ == "__main__":
    main()
