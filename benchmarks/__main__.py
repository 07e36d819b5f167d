"""Prints a Markdown table for each group of cases, with our times beside the peers'."""

import argparse
import platform
import re
import sys
import warnings
from importlib import import_module
from statistics import geometric_mean

from benchmarks.harness import Case, Timing, in_turns, measure
from service.core.cores import CORES

# Modules of `benchmarks.cases`. Each is imported only if it is run, as the peers load slowly.
GROUPS = (
    "requests",
    "matrices",
    "neighbors",
    "series",
    "clustering",
    "growth",
    "vectors",
    "partitions",
)
COLUMNS = ("Work", "Input", "Nearkin", "Fastest peer", "Its time", "Speed-up", "Target")
_WARM: set[tuple[str, str]] = set()


def main(pattern: str) -> int:
    warnings.simplefilter("ignore")
    print(f"{platform.machine()}, {CORES} threads, Python {platform.python_version()}")
    disagreements = 0
    first = pattern.partition(" ")[0]
    for name in [first] if first in GROUPS else GROUPS:
        ratios: dict[str, list[float]] = {}
        print(f"\n## {name}\n\n{_line(COLUMNS)}\n{_line(['---'] * len(COLUMNS))}")
        for case in import_module(f"benchmarks.cases.{name}").cases():
            if re.search(pattern, f"{name} {case.work} {case.data}"):
                cells, ratio, agreed = _compare(case)
                print(_line(cells), flush=True)
                disagreements += not agreed
                if ratio:
                    ratios.setdefault(case.work, []).append(ratio)
        if ratios:
            ratios["whole group"] = [ratio for own in ratios.values() for ratio in own]
        means = [f"{work} {geometric_mean(values):.1f}" for work, values in ratios.items()]
        print(f"\nGeometric means: {'; '.join(means)}" if means else "")
    return disagreements


def _compare(case: Case) -> tuple[list[str], float | None, bool]:
    ours = measure(case.ours, warm=False)
    if not case.peers:
        verdict = "" if case.budget is None else f"{case.budget:g} s"
        verdict += ", **missed**" if case.budget and ours.seconds > case.budget else ""
        return (
            [case.work, case.data, _shown(ours), "", "", "", _noted(case, ours, verdict)],
            None,
            True,
        )
    if case.warm_up:
        case.warm_up()
        _WARM.update((case.work, name) for name in case.peers)
    peers = {name: measure(run, (case.work, name) in _WARM) for name, run in case.peers.items()}
    _WARM.update((case.work, name) for name in peers)
    fair = {name: peer for name, peer in peers.items() if case.qualifies(ours.answer, peer.answer)}
    name, best = min((fair or peers).items(), key=lambda peer: peer[1].seconds)
    ours, best = in_turns([(case.ours, ours), (case.peers[name], best)])
    ratio = best.seconds / ours.seconds
    agreed = case.agrees is None or bool(case.agrees(ours.answer, best.answer))
    target = "" if case.target is None else f"{case.target:g}"
    verdict = target + (", **missed**" if ratio < (case.target or 0) else "")
    verdict += "" if agreed else " **answers differ**"
    cells = [
        case.work,
        case.data,
        _shown(ours),
        name,
        _shown(best),
        f"{ratio:.1f}",
        _noted(case, ours, verdict),
    ]
    return cells, ratio, agreed


def _noted(case: Case, ours: Timing, verdict: str) -> str:
    return "; ".join(filter(None, [verdict, case.note and case.note(ours.answer)]))


def _shown(timing: Timing) -> str:
    seconds = timing.seconds
    time = f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
    return f"{time}, {timing.peak_bytes / 2**20:.0f} MB"


def _line(cells) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("group", nargs="?", default="", help=f"one of {', '.join(GROUPS)}")
    parser.add_argument("pattern", nargs="*", help="a regular expression for the cases to run")
    arguments = parser.parse_args()
    sys.exit(min(main(" ".join([arguments.group, *arguments.pattern])), 1))
