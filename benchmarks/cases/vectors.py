"""Embeddings and sparse rows: whole requests, beside specialist tools run in this process.

A peer starts from the same file's bytes, and pays for neither HTTP nor JSON. Settings:

    BENCH_ROWS        in place of 100,000
    BENCH_SLOW=1      adds UMAP, scikit-learn on all the sparse rows, and a million rows
    BENCH_EMBEDDINGS  a folder of Parquet files with the columns `embedding` and `class`
"""

import io
import os
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import polars as pl
from scipy import sparse
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from benchmarks.cases.requests import post
from benchmarks.harness import Case
from benchmarks.processes import Api, npy, wait_for

ROWS, SLOW = int(os.environ.get("BENCH_ROWS", 100_000)), bool(os.environ.get("BENCH_SLOW"))
COLUMNS, TOPICS, NEIGHBORS, RECALL = 384, 120, 15, 0.95
# The peers compile or load their code on this many rows, and then run once on all.
WARM_UP_ROWS = 5000
JSON = {"content-type": "application/json"}


def cases():
    with TemporaryDirectory() as folder, Api(Path(folder)) as api:
        client = api.ready().http
        wait_for(lambda: api.busy_share(2) < 0.2)

        def request(path, content, headers=None):
            return partial(post, client, f"/v1/{path}", content, headers or {}, reconnect=True)

        for group in (_real_embeddings, _default, _neighbors, _kmeans, _sparse, _saved_index):
            yield from group(request)


@cache
def topics(rows):
    """Unit vectors in topics of unequal size, each spread mostly along 16 axes of its own."""
    rng = np.random.default_rng(0)
    sizes = 1 / (np.arange(TOPICS) + 10)
    truth = rng.choice(TOPICS, rows, p=sizes / sizes.sum())
    vectors = rng.standard_normal((rows, COLUMNS), np.float32)
    for topic in range(TOPICS):
        axes = rng.standard_normal((17, COLUMNS), np.float32)
        own = rng.standard_normal((np.count_nonzero(truth == topic), 16), np.float32)
        vectors[truth == topic] += 2 * axes[0] + 0.4 * own @ axes[1:]
    return npy(normalize(vectors, copy=False)), truth


def _on(file, peers):
    """A case's `peers` and `warm_up`, from functions of a file."""
    return {
        "peers": {name: partial(run, file) for name, run in peers.items()},
        "warm_up": lambda: [run(topics(WARM_UP_ROWS)[0]) for run in peers.values()],
    }


def _vectors(file):
    return np.load(io.BytesIO(file))


def _field(answer, name):
    """Of a reply. A peer's answer is that array already."""
    return np.array(orjson.loads(answer)[name]) if isinstance(answer, bytes) else answer


def _real_embeddings(request):
    if not (folder := os.environ.get("BENCH_EMBEDDINGS")):
        return
    files = sorted(Path(folder).glob("*.parquet"))
    frames = [pl.read_parquet(file) for file in files]
    counts = [frame["class"].n_unique() for frame in frames]

    def mean_index(answers):
        pairs = zip(frames, answers, strict=True)
        return np.mean([adjusted_rand_score(f["class"], _field(a, "labels")) for f, a in pairs])

    def umap_and_kmeans():
        return [
            KMeans(k, n_init=10, random_state=0).fit_predict(_umap(frame["embedding"].to_numpy()))
            for frame, k in zip(frames, counts, strict=True)
        ]

    for work, wanted, given, peers in (
        ("default, without k", 0.57, [""] * len(files), {}),
        ("default, with k", 0.6, [f"&k={k}" for k in counts], {"UMAP, k-means": umap_and_kmeans}),
    ):
        runs = [
            request(f"cluster?ignore=class{k}", file.read_bytes())
            for file, k in zip(files, given, strict=True)
        ]
        yield Case(
            work,
            f"{len(files)} real sets",
            lambda runs=runs: [run() for run in runs],
            peers if SLOW else {},
            lambda ours, theirs: mean_index(ours) >= mean_index(theirs),
            note=lambda ours, wanted=wanted: f"ARI {mean_index(ours):.3f}, wanted {wanted}",
        )


def _umap(vectors):
    from umap import UMAP

    return UMAP(n_components=5, min_dist=0, metric="cosine").fit_transform(vectors)


def _default(request):
    def evoc(file):
        from evoc import EVoC

        return EVoC(random_state=0).fit_predict(_vectors(file))

    def index(answer, rows=ROWS):
        return adjusted_rand_score(topics(rows)[1], _field(answer, "labels"))

    file, path = topics(ROWS)[0], "cluster?as_vector=true"
    slowest = {"UMAP, HDBSCAN": lambda file: HDBSCAN(25).fit_predict(_umap(_vectors(file)))}
    for peers, target in [({"EVoC": evoc}, 2), *[(slowest, 10)] * SLOW]:
        yield Case(
            "default",
            f"topics {ROWS:,}x{COLUMNS}",
            request(path, file),
            **_on(file, peers),
            agrees=lambda ours, theirs: index(ours) >= index(theirs) - 0.001,
            target=target,
            note=lambda ours: f"ARI {index(ours):.3f}",
        )
    if SLOW:
        yield Case(
            "default",
            f"topics {10 * ROWS:,}x{COLUMNS}",
            lambda: request(path, topics(10 * ROWS)[0])(),
            budget=120,
            note=lambda ours: f"ARI {index(ours, 10 * ROWS):.3f}",
        )


def _neighbors(request):
    file = topics(ROWS)[0]

    @cache
    def true_neighbors():
        vectors = _vectors(file)
        return np.argsort(-vectors[:500] @ vectors.T)[:, 1 : NEIGHBORS + 1]

    def recall(answer):
        found = _field(answer, "indices")[:500]
        return (true_neighbors()[:, :, None] == found[:, None]).any(axis=2).mean()

    def descent(file):
        from pynndescent import NNDescent

        return NNDescent(_vectors(file), "cosine", n_neighbors=NEIGHBORS + 1).neighbor_graph[0]

    def faiss_search(recipe, setting, file):
        import faiss

        vectors = _vectors(file)
        index = faiss.index_factory(COLUMNS, recipe, faiss.METRIC_INNER_PRODUCT)
        faiss.ParameterSpace().set_index_parameters(index, setting)
        index.train(vectors)
        index.add(vectors)
        return index.search(vectors, NEIGHBORS + 1)[1]

    peers = {
        "pynndescent": descent,
        "faiss IVF": partial(faiss_search, f"IVF{int(ROWS**0.5)},Flat", "nprobe=4"),
        "faiss HNSW": partial(faiss_search, "HNSW16", "efSearch=32"),
    }
    yield Case(
        "approximate neighbours",
        f"topics {ROWS:,}x{COLUMNS}",
        request(f"neighbors?as_vector=true&search=approximate&k={NEIGHBORS}", file),
        **_on(file, peers),
        agrees=lambda ours, _: recall(ours) >= RECALL,
        target=2,
        qualifies=lambda _, theirs: recall(theirs) >= RECALL,
        note=lambda ours: f"recall {recall(ours):.3f}",
    )


def _kmeans(request):
    """At k=100 faiss's quick settings end about 10% above our objective.

    So the target is held against a thorough setting, and a row without one shows its defaults.
    """
    import faiss

    file, reached = topics(ROWS)[0], {}

    def faiss_kmeans(name, k, options, file):
        vectors, model = _vectors(file), faiss.Kmeans(COLUMNS, k, **options)
        model.train(vectors)
        reached[name] = float(model.assign(vectors)[0].sum(dtype=float))
        return reached[name]

    def as_low(one, other):
        return _field(one, "objective") <= 1.005 * _field(other, "objective")

    def objectives(names, ours):
        own = _field(ours, "objective")
        return ", ".join(f"{name}: objective {reached[name] / own - 1:+.1%}" for name in names)

    thorough = {"niter": 10, "nredo": 5, "init_method": faiss.ClusteringInitMethod_KMEANS_PLUS_PLUS}
    for work, k, settings, target in (
        ("k-means, k=100", 100, {"faiss, 5 starts of k-means++": thorough}, 2),
        ("k-means, k=100, at any objective", 100, {"faiss": {}}, None),
        ("k-means, k=1000", 1000, {"faiss": {}, "faiss, 10 steps": {"niter": 10}}, 2),
    ):
        options = f"algorithm=kmeans&metric=euclidean&explain=false&k={k}"
        peers = {name: partial(faiss_kmeans, name, k, own) for name, own in settings.items()}
        yield Case(
            work,
            f"topics {ROWS:,}x{COLUMNS}",
            request(f"cluster?as_vector=true&{options}", file),
            **_on(file, peers),
            agrees=as_low,
            target=target,
            qualifies=lambda ours, theirs: as_low(theirs, ours),
            note=partial(objectives, settings),
        )


def _sparse(request):
    """Texts of 60 words, drawn by Zipf's law from 50,000 with the 100 commonest left out."""
    rng, odds = np.random.default_rng(0), 1 / np.arange(100, 50_100)
    words = rng.choice(len(odds), 60 * ROWS, p=odds / odds.sum())
    counts = sparse.csr_array((np.ones(len(words)), (np.arange(len(words)) // 60, words)))
    matrix = TfidfTransformer().fit_transform(counts)

    def scikit_learn(file):
        return (
            NearestNeighbors(n_neighbors=10, metric="cosine")
            .fit(sparse.load_npz(io.BytesIO(file)))
            .kneighbors()[0]
        )

    def npz(rows):
        sparse.save_npz(buffer := io.BytesIO(), matrix[:rows], compressed=False)
        return buffer.getvalue()

    # scikit-learn takes minutes on all the rows.
    for rows in [ROWS // 4, *[ROWS] * SLOW]:
        file = npz(rows)
        yield Case(
            "cosine neighbours",
            f"TF-IDF {rows:,}x50,000",
            request("neighbors?k=10", file),
            {"scikit-learn": partial(scikit_learn, file)},
            lambda ours, theirs: np.allclose(_field(ours, "distances"), theirs),
            2,
            warm_up=lambda: scikit_learn(npz(100)),
        )


def _saved_index(request):
    vectors = _vectors(topics(ROWS)[0])

    @cache
    def query():
        saved = request(
            "neighbors?as_vector=true&save=true&k=10&search=approximate", npy(vectors[: ROWS // 2])
        )()
        body = orjson.dumps({"data": [vectors[-1].tolist()]})
        return request(f"models/{orjson.loads(saved)['model']['id']}/predict", body, JSON)

    yield Case(
        "one query on a saved index",
        f"topics {ROWS // 2:,}x{COLUMNS}",
        lambda: query()(),
        budget=0.01,
        note=lambda ours: f"{len(ours):,} bytes",
    )
