"""Starts a server, reruns both papers, and writes the tables, the figures and the pictures."""

import argparse
import csv
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.papers import azam_viktor, zhang_li
from benchmarks.papers.figures import Figure
from benchmarks.papers.lab import Lab
from benchmarks.processes import Api

_LEGEND = "Each cell is: the paper / ours under its protocol / ours under the label-free one.\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of CSVs; else scikit-learn's datasets")
    parser.add_argument("--out", type=Path, default=Path("build/papers"))
    arguments = parser.parse_args()
    if arguments.data and not any(arguments.data.glob("*.csv")):
        parser.error(f"{arguments.data} has no CSV files")
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder, Api(Path(folder), {"NEARKIN_WORKERS": 0}) as api:
        lab = Lab(api.ready().http, arguments.data)
        print(f"Running on {', '.join(lab.tables)}.", flush=True)
        first, second = list(zhang_li.figures(lab)), list(azam_viktor.figures(lab))
        parts = [
            _LEGEND,
            "## Zhang and Li\n",
            *zhang_li.report(first),
            zhang_li.manifolds(lab, out),
        ]
        parts += ["## Azam and Viktor\n", *azam_viktor.report(lab, second)]
    text = "\n".join(filter(None, parts))
    (out / "tables.md").write_text(text, encoding="utf-8")
    with (out / "figures.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [Figure.__annotations__, *(vars(f).values() for f in first + second)]
        )
    print(f"{text}\nThese tables, every figure and the pictures are in {out}.")


if __name__ == "__main__":
    main()
