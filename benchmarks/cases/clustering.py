"""Every algorithm from raw rows, and the silhouette."""

from functools import partial

import faiss
import fast_hdbscan
import fastcluster
import genieclust
import kmedoids
import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn import cluster, metrics, mixture
from sklearnex import cluster as intelex

from benchmarks import plain
from benchmarks.harness import Case
from benchmarks.inputs import clustered, prepared, table
from service.core.context import Context
from service.geometry.points import distinct
from service.scores.internal import silhouettes

K = 20
SMALL = ("digits", "blobs 8,000x2", "blobs 8,000x16")
LARGE = ("digits", "photo 50,000", "blobs 100,000x2", "blobs 20,000x16")


def cases():
    yield from _kmeans()
    yield from _spectral()
    for name in SMALL:
        values, k = table(name), _k(name)
        ours = partial(_objective, values, "kmedoids", k=k)
        yield Case(
            "k-medoids", name, ours, {"kmedoids": partial(_fasterpam, values, k)}, _as_low, 1
        )
        for linkage in ("single", "complete", "average", "ward"):
            # Whole numbers tie, and complete linkage follows wherever the first tie leads.
            agrees = None if (name, linkage) == ("digits", "complete") else _alike
            ours = partial(_labels, values, "agglomerative", k=k, linkage=linkage)
            yield Case(linkage, name, ours, _linkage_peers(values, linkage, k), agrees, 1)
        labels = _labels(values, "kmeans", k=k)
        peers = {"scikit-learn": partial(metrics.silhouette_score, values, labels)}
        yield Case("silhouette", name, partial(_silhouette, values, labels), peers, np.isclose, 1)
    for name in LARGE:
        values, k = table(name), _k(name)
        peers = {"genieclust": partial(_genie, values, k, 0.3)}
        yield Case("Genie", name, partial(_labels, values, "genie", k=k), peers, _alike, 1)
        yield from _density(name, values)
    yield from _scikit_learn_only()


def _k(name):
    return 10 if name == "digits" else K


def _kmeans():
    for name in (
        "digits",
        "photo 200,000",
        "blobs 100,000x16",
        "normal 20,000x16",
        "blobs 10,000x256",
    ):
        values, k = table(name), _k(name)
        peers = {
            "scikit-learn": partial(_inertia, cluster.KMeans, values, k),
            "intelex": partial(_inertia, intelex.KMeans, values, k),
            "faiss (float32)": partial(_faiss_kmeans, values, k),
        }
        ours = partial(_objective, values, "kmeans", k=k)
        yield Case("k-means", name, ours, peers, _as_low, 2, lambda a, b: b <= a * 1.005)
    digits = table("digits")
    ours = partial(_objective, digits, "kmeans", "view", k=10, restarts=1)
    peers = {"compiled Lloyd": partial(plain.view_kmeans, digits, 10)}
    yield Case("view k-means", "digits", ours, peers, partial(_as_low, slack=0.05), 10)


def _inertia(kind, values, k):
    return kind(k, n_init=10, random_state=0).fit(values).inertia_


def _faiss_kmeans(values, k):
    """On all the rows, which it needs to reach the others' objective."""
    model = faiss.Kmeans(
        values.shape[1],
        k,
        niter=25,
        nredo=10,
        max_points_per_centroid=len(values),
        min_points_per_centroid=1,
    )
    return model.train(values.astype(np.float32))


def _spectral():
    for name in ("digits", "blobs 20,000x2", "photo 20,000", "blobs 10,000x16"):
        values, k = table(name), _k(name)
        solvers = ("arpack", "lobpcg") if values.shape[1] != 16 else ("lobpcg",)
        peers = {f"scikit-learn, {s}": partial(_sparse_spectral, values, k, s) for s in solvers}
        yield Case(
            "NJW", name, partial(_labels, values, "njw", k=k), peers, partial(_alike, least=0.6), 3
        )
    for name, sigma in (("digits", 15.0), ("blobs 4,000x16", 8.0)):
        values, k = table(name), _k(name)
        model = partial(cluster.SpectralClustering, k, gamma=0.5 / sigma**2, random_state=0)
        peers = {
            f"scikit-learn, {s}": partial(model(eigen_solver=s).fit_predict, values)
            for s in ("arpack", "lobpcg")
        }
        ours = partial(_labels, values, "njw", k=k, sigma=sigma)
        yield Case("NJW, Gaussian", name, ours, peers, partial(_alike, least=0.6), 3)
    yield Case("NCut", "photo 20,000", partial(_labels, table("photo 20,000"), "ncut", k=K))


def _sparse_spectral(values, k, solver):
    """On our own graph, which the peer has no way to build; the time to build it counts."""
    points, positions = distinct(*prepared(values))
    graph = points.graph(Context()).affinity
    return cluster.spectral_clustering(graph, n_clusters=k, eigen_solver=solver, random_state=0)[
        positions
    ]


def _genie(values, k, threshold):
    """A new model each time, or it would reuse its spanning tree."""
    return genieclust.Genie(k, gini_threshold=threshold).fit_predict(values)


def _fasterpam(values, k):
    return kmedoids.fasterpam(metrics.pairwise_distances(values), k, random_state=0).loss


def _linkage_peers(values, linkage, k):
    def cut(function):
        return fcluster(function(values, linkage), k, "maxclust")

    peers = {"fastcluster": partial(cut, fastcluster.linkage)}
    if linkage in ("single", "ward"):
        peers["fastcluster, vector"] = partial(cut, fastcluster.linkage_vector)
    if linkage == "single" or (linkage == "ward" and len(values) > 5000):
        del peers["fastcluster"]  # Its matrix makes it several times slower here.
    if linkage == "single":
        peers["genieclust"] = partial(_genie, values, k, 1)
    return peers


def _density(name, values):
    used = clustered(values, "dbscan")[0].options
    options = {"eps": used.eps * 1.000001, "min_samples": used.min_samples}
    peers = {
        "scikit-learn": partial(cluster.DBSCAN(**options, n_jobs=-1).fit_predict, values),
        "intelex": partial(intelex.DBSCAN(**options).fit_predict, values),
    }
    if len(values) > 20_000:
        del peers["intelex"]  # It measures every pair, and takes many times longer here.
    if name != "digits":  # It takes too little time there for a caller to notice.
        yield Case("DBSCAN", name, partial(_labels, values, "dbscan", **options), peers, _alike, 1)
    peers = {
        "fast-hdbscan": partial(
            fast_hdbscan.HDBSCAN(min_cluster_size=15, min_samples=14).fit_predict, values
        )
    }
    if values.shape[1] > 30:  # There it turns approximate.
        peers = {
            "scikit-learn": partial(cluster.HDBSCAN(15, n_jobs=-1, copy=True).fit_predict, values)
        }
    ours = partial(_labels, values, "hdbscan", min_cluster_size=15)
    yield Case("HDBSCAN", name, ours, peers, _alike, 1)


def _scikit_learn_only():
    for name, bandwidth in (("blobs 20,000x2", 0.9), ("blobs 2,000x16", 14.0)):
        values = table(name)
        model = cluster.MeanShift(bandwidth=bandwidth, bin_seeding=values.shape[1] < 10)
        ours = partial(_labels, values, "mean_shift", bandwidth=bandwidth)
        yield Case(
            "mean shift",
            name,
            ours,
            {"scikit-learn": partial(model.fit_predict, values)},
            _alike,
            1,
        )
    name = "blobs 20,000x16"
    values = table(name)
    peers = {
        "scikit-learn": partial(mixture.GaussianMixture(K, random_state=0).fit_predict, values)
    }
    yield Case("GMM", name, partial(_labels, values, "gmm", k=K), peers, _alike)
    peers = {"scikit-learn": partial(cluster.Birch(n_clusters=K, threshold=8).fit_predict, values)}
    yield Case("BIRCH", name, partial(_labels, values, "birch", k=K, threshold=8), peers, _alike)
    values, options = (
        table("blobs 1,000x16"),
        {"damping": 0.9, "preference": -2000, "max_iter": 1000},
    )
    peers = {
        "scikit-learn": partial(
            cluster.AffinityPropagation(**options, random_state=0).fit_predict, values
        )
    }
    ours = partial(_labels, values, "affinity_propagation", **options)
    yield Case("affinity propagation", "blobs 1,000x16", ours, peers, _alike)


def _labels(*arguments, **options):
    return clustered(*arguments, **options)[1]


def _objective(*arguments, **options):
    return clustered(*arguments, **options)[0].objective


def _silhouette(values, labels):
    points, positions = distinct(*prepared(values))
    own = np.empty(len(points), np.int64)
    own[positions] = labels
    return silhouettes(points, own, Context())[positions].mean()


def _as_low(ours, theirs, slack=0.01):
    return ours <= theirs * (1 + slack)


def _alike(ours, theirs, least=0.85):
    """Ties, and where an iteration stops, move some rows."""
    return metrics.adjusted_rand_score(ours, theirs) >= least
