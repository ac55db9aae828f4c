#!/usr/bin/env python3
"""Record CPU allocation traces of real models as MiniMalloc CSV files.

    pip install torch torchvision transformers timm
    python record_torch.py --out DIR [WORKLOAD ...]        # default: all; see --list
    python record_torch.py --convert trace.json[.gz] > trace.csv

Models are built from their published architectures with random weights, so
nothing is downloaded. Each workload is run once untraced (warm-up), except
training, whose first step (which creates Adam's state) is part of the trace.

Output:
  DIR/csv/NAME.csv      id,lower,upper,size. Time is the index of the event in
                        the alloc/free sequence; lifetimes are [lower, upper).
                        Buffers never freed end at the number of events. Frees
                        of memory allocated before the trace take no tick.
  DIR/meta/NAME.json    counts, first tick of each step, operators at the peak.
  DIR/chrome/NAME.json.gz   with --keep-chrome: the export, host names removed.
"""

from __future__ import annotations

import argparse
import bisect
import collections
import gzip
import json
import pathlib
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    # At run time, import_frameworks binds these.
    import timm  # noqa: TC004
    import torch  # noqa: TC004
    import transformers as hf  # noqa: TC004

Json = dict[str, Any]
Buffer = list[int]  # lower, upper, size
Workload = tuple[Callable[[], None], Callable[[], None]]  # warm-up, traced function

# --------------------------------------------------------------------------
# Chrome trace -> buffers


def memory_events(trace: Json) -> list[Json]:
    """The CPU "[memory]" events, in the order they happened."""
    events = [
        e
        for e in trace["traceEvents"]
        if e.get("name") == "[memory]" and e["args"]["Device Type"] == 0
    ]
    return sorted(events, key=lambda e: (e["ts"], e["args"].get("Ev Idx", 0)))


def to_buffers(events: Iterable[Json]) -> tuple[list[Buffer], list[float], int]:
    """Returns ([lower, upper, size] per buffer, ts per tick, dropped frees)."""
    buffers: list[Buffer] = []
    live: dict[int, Buffer] = {}
    times: list[float] = []
    dropped = 0
    for e in events:
        addr, size = e["args"]["Addr"], e["args"]["Bytes"]
        if size > 0:
            if addr in live:
                raise ValueError(f"address {addr:#x} allocated twice")
            live[addr] = [len(times), len(times), size]
            buffers.append(live[addr])
        elif addr in live:
            buffer = live.pop(addr)
            if buffer[2] != -size:
                raise ValueError(f"address {addr:#x} freed with another size")
            buffer[1] = len(times)
        else:
            dropped += 1
            continue
        times.append(e["ts"])
    for buffer in live.values():
        buffer[1] = len(times)
    return buffers, times, dropped


def to_csv(buffers: Iterable[Buffer]) -> str:
    rows = (f"{i},{lo},{up},{size}\n" for i, (lo, up, size) in enumerate(buffers))
    return "id,lower,upper,size\n" + "".join(rows)


def describe(
    trace: Json, buffers: list[Buffer], times: list[float], dropped: int
) -> Json:
    """Counts, step boundaries, and who allocated what is live at the peak."""
    delta = [0] * (len(times) + 1)
    for lower, upper, size in buffers:
        delta[lower] += size
        delta[upper] -= size
    load = peak = peak_tick = 0
    for tick, d in enumerate(delta):
        load += d
        if load > peak:
            peak, peak_tick = load, tick
    spans = [e for e in trace["traceEvents"] if e.get("ph") == "X"]
    ops = sorted(
        (e["ts"], e["ts"] + e["dur"], e["name"])
        for e in spans
        if e.get("cat") == "cpu_op"
    )
    outer: list[tuple[float, float, str]] = []
    for op in ops:
        if not outer or op[0] >= outer[-1][1]:
            outer.append(op)

    def operator(ts: float) -> str:
        i = bisect.bisect_right(outer, ts, key=lambda op: op[0]) - 1
        return outer[i][2] if i >= 0 and ts <= outer[i][1] else "(outside any operator)"

    at_peak: collections.Counter[str] = collections.Counter()
    for lower, upper, size in buffers:
        if lower <= peak_tick < upper:
            at_peak[operator(times[lower])] += size
    return {
        "buffers": len(buffers),
        "events": len(times),
        "dropped_frees": dropped,
        "never_freed": sum(upper == len(times) for _, upper, _ in buffers),
        "peak_bytes": peak,
        "peak_tick": peak_tick,
        "peak_operator": operator(times[peak_tick]),
        "live_at_peak_by_operator": dict(at_peak.most_common(8)),
        "step_ticks": sorted(
            bisect.bisect_left(times, e["ts"]) for e in spans if e["name"] == "step"
        ),
    }


def anonymize(text: str) -> str:
    """Replaces host names and paths, leaving every other byte as exported."""
    text = re.sub(r'("host_name":\s*)"[^"]*"', r'\1"host"', text)
    return re.sub(r'("traceName":\s*)"[^"]*"', r'\1"trace.json"', text)


# --------------------------------------------------------------------------
# Workloads


def step() -> AbstractContextManager[object]:
    span: AbstractContextManager[object] = torch.profiler.record_function("step")
    return span


def inference(model: torch.nn.Module, *requests: list[torch.Tensor]) -> Workload:
    """One forward pass per request; inputs exist before the trace starts."""
    model.eval()

    def run(requests: Sequence[list[torch.Tensor]] = requests) -> None:
        for args in requests:
            with step():
                model(*args)

    traced = torch.inference_mode()(run)
    return lambda: traced(requests[:1]), traced


def generation(
    model: hf.PreTrainedModel, inputs: torch.Tensor, new_tokens: int
) -> Workload:
    """Greedy decoding with a growing KV cache; one step per forward pass."""
    model.eval()

    def mark(*_: object) -> None:
        with step():
            pass

    model.register_forward_pre_hook(mark)

    def run(n: int = new_tokens) -> None:
        model.generate(inputs, do_sample=False, min_new_tokens=n, max_new_tokens=n)

    traced = torch.inference_mode()(run)
    return lambda: traced(2), traced


def training(
    model: torch.nn.Module,
    loss: Callable[[torch.nn.Module], torch.Tensor],
    steps: int = 3,
) -> Workload:
    model.train()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)

    def run() -> None:
        for _ in range(steps):
            with step():
                optimizer.zero_grad()
                loss(model).backward()
                optimizer.step()

    return lambda: None, run


def images(batch: int = 1, side: int = 224) -> torch.Tensor:
    return torch.randn(batch, 3, side, side)


def tokens(length: int, batch: int = 1) -> torch.Tensor:
    return torch.randint(10, 30000, (batch, length))


def classifier(name: str) -> Workload:
    return inference(timm.create_model(name), [images()])


def bert(lengths: Iterable[int]) -> Workload:
    return inference(hf.BertModel(hf.BertConfig()), *([tokens(n)] for n in lengths))


def detr() -> Workload:
    model = hf.DetrForObjectDetection(hf.DetrConfig(num_labels=91))
    return inference(model, [images(side=480)])


def whisper_tiny() -> Workload:
    config = hf.WhisperConfig(
        d_model=384,
        encoder_layers=4,
        decoder_layers=4,
        encoder_attention_heads=6,
        decoder_attention_heads=6,
        encoder_ffn_dim=1536,
        decoder_ffn_dim=1536,
    )
    return generation(
        hf.WhisperForConditionalGeneration(config), torch.randn(1, 80, 3000), 16
    )


def t5_small() -> Workload:
    model = hf.T5ForConditionalGeneration(hf.T5Config(decoder_start_token_id=0))
    return generation(model, tokens(64), 16)


def smollm2() -> Workload:
    config = hf.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        tie_word_embeddings=True,
    )
    return generation(hf.LlamaForCausalLM(config), tokens(32), 48)


def resnet18_train() -> Workload:
    x, y = images(4), torch.randint(0, 1000, (4,))
    return training(
        timm.create_model("resnet18"),
        lambda m: torch.nn.functional.cross_entropy(m(x), y),
    )


def distilbert_train() -> Workload:
    x, y = tokens(128, 4), torch.randint(0, 2, (4,))
    model = hf.DistilBertForSequenceClassification(hf.DistilBertConfig())
    return training(model, lambda m: m(x, labels=y).loss)


def gpt2_train() -> Workload:
    x = tokens(128, 2)
    return training(hf.GPT2LMHeadModel(hf.GPT2Config()), lambda m: m(x, labels=x).loss)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet18_infer": lambda: classifier("resnet18"),
    "resnet50_infer": lambda: classifier("resnet50"),
    "mobilenet_v2_infer": lambda: classifier("mobilenetv2_100"),
    "efficientnet_b0_infer": lambda: classifier("efficientnet_b0"),
    "vit_base_infer": lambda: classifier("vit_base_patch16_224"),
    "bert_base_infer": lambda: bert([128]),
    "detr_resnet50_infer": detr,
    "bert_base_varlen": lambda: bert(random.Random(0).sample(range(8, 385), 24)),
    "whisper_tiny_generate": whisper_tiny,
    "t5_small_generate": t5_small,
    "gpt2_generate": lambda: generation(
        hf.GPT2LMHeadModel(hf.GPT2Config()), tokens(32), 64
    ),
    "smollm2_135m_generate": smollm2,
    "resnet18_train": resnet18_train,
    "distilbert_train": distilbert_train,
    "gpt2_train": gpt2_train,
}


def import_frameworks() -> None:
    """Deferred, so that --convert and --list need only the standard library."""
    global torch, timm, hf
    import timm
    import torch
    import transformers as hf

    torch.set_num_threads(1)
    hf.logging.set_verbosity_error()


def record(name: str) -> str:
    """Runs a workload under the profiler and returns the exported JSON text."""
    torch.manual_seed(0)
    warm_up, run = WORKLOADS[name]()
    warm_up()
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, profile_memory=True) as profiler:
        run()
    with tempfile.TemporaryDirectory() as directory:
        path = pathlib.Path(directory, "trace.json")
        profiler.export_chrome_trace(str(path))
        return path.read_text()


def write(path: pathlib.Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("."))
    parser.add_argument("--keep-chrome", action="store_true")
    parser.add_argument("--convert", type=pathlib.Path, metavar="TRACE")
    parser.add_argument("--list", action="store_true")
    args = parser.parse_args()
    if args.list:
        print("\n".join(WORKLOADS))
        return
    if args.convert:
        with (gzip.open if args.convert.suffix == ".gz" else open)(
            args.convert, "rt"
        ) as file:
            sys.stdout.write(to_csv(to_buffers(memory_events(json.load(file)))[0]))
        return
    import_frameworks()
    for name in args.workloads:
        text = record(name)
        if args.keep_chrome:
            write(
                args.out / "chrome" / f"{name}.json.gz",
                gzip.compress(anonymize(text).encode(), 6, mtime=0),
            )
        trace = json.loads(text)
        buffers, times, dropped = to_buffers(memory_events(trace))
        meta = describe(trace, buffers, times, dropped)
        meta.update(
            torch=torch.__version__,
            transformers=hf.__version__,
            timm=timm.__version__,
            export_bytes=len(text),
        )
        write(args.out / "csv" / f"{name}.csv", to_csv(buffers).encode())
        write(args.out / "meta" / f"{name}.json", json.dumps(meta, indent=1).encode())
        print(
            f"{name}: {len(buffers)} buffers, peak {meta['peak_bytes']} B, {dropped} dropped frees",
            flush=True,
        )


if __name__ == "__main__":
    main()
