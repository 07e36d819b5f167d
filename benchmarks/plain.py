"""What a competent engineer would write in an afternoon: the peers where no library exists."""

import numba
import numpy as np
from fastapi import FastAPI, UploadFile
from pydantic import BaseModel


@numba.njit(fastmath=True, nogil=True)
def view_distance(x, y):
    squares, total = (x - y) ** 2, 0.0
    for i in range(len(squares)):
        for j in range(i + 1, len(squares)):
            total += np.sqrt(squares[i] + squares[j])
    return total


@numba.njit(parallel=True, fastmath=True)
def view_matrix(queries, rows):
    out, m = np.empty((len(queries), len(rows))), rows.shape[1]
    for query in numba.prange(len(queries)):
        squares = np.empty(m)
        for row in range(len(rows)):
            for i in range(m):
                squares[i] = (queries[query, i] - rows[row, i]) ** 2
            total = 0.0
            for i in range(m):
                for j in range(i + 1, m):
                    total += np.sqrt(squares[i] + squares[j])
            out[query, row] = total
    return out


def view_kmeans(rows, k):
    """Lloyd's algorithm from one k-means++ start. Returns the objective."""
    rng = np.random.default_rng(0)
    centers, nearest = [rows[rng.integers(len(rows))]], np.inf
    while len(centers) < k:
        nearest = np.minimum(nearest, view_matrix(rows, centers[-1][None])[:, 0] ** 2)
        centers.append(rows[rng.choice(len(rows), p=nearest / nearest.sum())])
    labels = None
    for _ in range(300):
        distances = view_matrix(rows, np.array(centers))
        before, labels = labels, distances.argmin(axis=1)
        if np.array_equal(before, labels):
            break
        centers = [rows[labels == cluster].mean(axis=0) for cluster in range(k)]
    return (distances.min(axis=1) ** 2).sum()


class Request(BaseModel):
    data: list[list[float]]
    k: int = 3


class Labels(BaseModel):
    labels: list[int]
    objective: float


class Matrix(BaseModel):
    matrix: list[list[float]]


def service():
    """FastAPI and scikit-learn, used as their documentation shows."""
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances

    app = FastAPI()

    def fit(values, k):
        model = KMeans(k, n_init=10, random_state=0).fit(values)
        return Labels(labels=model.labels_.tolist(), objective=model.inertia_)

    @app.get("/readyz")
    def ready() -> bool:
        return True

    @app.post("/cluster")
    def cluster(request: Request) -> Labels:
        return fit(np.array(request.data), request.k)

    @app.post("/cluster-file")
    def cluster_file(data: UploadFile, k: int) -> Labels:
        return fit(pd.read_csv(data.file).to_numpy(), k)

    @app.post("/distances")
    def distances(request: Request) -> Matrix:
        return Matrix(matrix=pairwise_distances(np.array(request.data)).tolist())

    return app
