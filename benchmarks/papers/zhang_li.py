"""Zhang and Li's Tables 2 and 3, and their S-curve and Swiss roll.

The paper states no protocol. The one here is inferred from which settings give its figures.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_s_curve, make_swiss_roll

from benchmarks.papers.figures import Figure, pivot, published, table
from benchmarks.papers.lab import Lab

_TABLE_3 = ("ari", "homogeneity", "ami", "v_measure", "fmi")
_RESTARTS = 100
_MANIFOLD_METHODS = (("kmeans", "euclidean"), ("kmeans", "view"), ("agglomerative", "euclidean"))


def figures(lab: Lab) -> Iterator[Figure]:
    class_count = cache(lab.class_count)

    @cache
    def scores(name: str, algorithm: str, metric: str, scale: str | None) -> dict[str, float]:
        """A scale selects the paper's protocol, and None the fixed one."""
        options: dict[str, Any] = {"metric": metric, "scale": scale or "standard"}
        if algorithm == "knn":
            query = lab.tables[name] if scale else None
            return dict(lab.on(name, "classify", k=5, query=query, **options)["scores"])
        if algorithm in ("kmeans", "agglomerative", "birch"):
            options["k"] = class_count(name)
        if algorithm == "kmeans":
            options["restarts"] = _RESTARTS
        elif scale:
            options |= _scikit_learn_defaults(lab, name, algorithm, scale)
        result = lab.on(name, "cluster", algorithm=algorithm, explain=False, **options)
        return dict(result["scores"]) if result else {}

    for line in published("zhang_li"):
        name, algorithm, metric = line["dataset"], line["algorithm"], line["metric"]
        wanted = {"knn": ("accuracy",), "kmeans": ("accuracy", *_TABLE_3)}.get(algorithm, _TABLE_3)
        for score in wanted if name in lab.tables else ():
            same, fixed = (
                scores(name, algorithm, metric, scale).get(score)
                for scale in (_scale(name, algorithm, score), None)
            )
            paper = float(line[score]) if line[score] else None
            yield Figure(name, algorithm, metric, score, paper, same, fixed)


def matches(figure: Figure) -> bool:
    """To the four decimals that the paper prints."""
    return figure.paper is not None and abs((figure.same or 0) - figure.paper) < 1e-4


def report(found: list[Figure]) -> Iterator[str]:
    def method(figure: Figure) -> str:
        return f"{'view ' * (figure.metric == 'view')}{figure.algorithm}"

    for score in ("accuracy", *_TABLE_3):
        title = f"Table {2 if score == 'accuracy' else 3}: {score}"
        own = [figure for figure in found if figure.score == score]
        yield pivot(title, own, lambda figure: figure.dataset, method, 4)
    printed = [figure for figure in found if figure.paper is not None]
    groups = {name: [f for f in printed if method(f) == name] for name in map(method, printed)}
    rows = [(n, len(own), sum(map(matches, own))) for n, own in (groups | {"all": printed}).items()]
    yield table("Figures that match to four decimals", ("Method", "Printed", "Matched"), rows)
    both = [
        f for f in printed if f.algorithm in ("kmeans", "knn") and f.score in ("ari", "accuracy")
    ]
    yield pivot(
        "Means over the datasets", both, lambda f: f"{f.algorithm} {f.score}", lambda f: f.metric, 3
    )


def manifolds(lab: Lab, pictures: Path | None) -> str:
    """The paper judges by eye. Here clusters are scored against equal bands along the sheet."""
    rows = []
    for name, make in (("s-curve", make_s_curve), ("swiss-roll", make_swiss_roll)):
        for k in (4, 6, 10):
            found = np.zeros((5, len(_MANIFOLD_METHODS)))
            for seed, place in np.ndindex(found.shape):
                points, along = make(1500, random_state=seed)
                bands = (along.argsort().argsort() * k // len(along)).tolist()
                algorithm, metric = _MANIFOLD_METHODS[place]
                body = {"data": points.tolist(), "algorithm": algorithm, "metric": metric, "k": k}
                body |= {"scale": "none", "explain": False}
                found[seed, place] = lab.post("cluster", target=bands, **body)["scores"]["ari"]
                if pictures and (k, seed) == (6, 0):
                    picture = lab.send("cluster", format="png", **body).raise_for_status()
                    (pictures / f"{name}-{metric}-{algorithm}.png").write_bytes(picture.content)
            rows.append([name, k, *(f"{a.mean():.3f} ± {a.std(ddof=1):.3f}" for a in found.T)])
    header = ["Dataset", "k", *(f"{metric} {algorithm}" for algorithm, metric in _MANIFOLD_METHODS)]
    return table("S-curve and Swiss roll: ARI over five samples", header, rows)


def _scale(name: str, algorithm: str, score: str) -> str:
    if name == "breast" or (name, algorithm) == ("wine", "knn"):
        return "minmax"
    raw = name in ("wine", "glass") and (algorithm, score) == ("kmeans", "accuracy")
    return "none" if raw else "l2"


def _scikit_learn_defaults(lab: Lab, name: str, algorithm: str, scale: str) -> dict[str, Any]:
    if algorithm in ("agglomerative", "birch"):
        return {"threshold": 0.5} if algorithm == "birch" else {}
    distances = np.array(lab.on(name, "distances", metric="euclidean", scale=scale)["matrix"])
    if algorithm == "mean_shift":
        return {"bandwidth": float(np.sort(distances)[:, int(0.3 * len(distances)) - 1].mean())}
    return {"damping": 0.5, "max_iter": 200, "preference": float(np.median(-(distances**2)))}
