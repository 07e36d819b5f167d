import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from schemas.metrics import METRICS
from service.core.context import Context
from service.geometry import components
from service.geometry.matrix import cross_matrix
from service.geometry.rows import Rows
from service.metrics.registry import prepare_rows

RNG = np.random.default_rng(0)
VALUES = (RNG.normal(size=(130, 60)) * 0.8 ** np.arange(60) + 0.1) * (RNG.random((130, 60)) < 0.5)
VALUES = np.vstack([VALUES[:20], VALUES]).astype(np.float32)


@pytest.mark.parametrize("name", ["euclidean", "cosine", "chebyshev"])
@pytest.mark.parametrize("storage", [np.float64, np.float32, csr_array])
@pytest.mark.parametrize("exact_columns", [0, 100])
def test_distances_are_those_between_principal_components(
    name, storage, exact_columns, monkeypatch
):
    monkeypatch.setattr(components, "_MOST_EXACT_COLUMNS", exact_columns)
    fitted, new, context = VALUES[:120], VALUES[120:], Context()
    metric, rows = components.fit_reduced(METRICS[name](), storage(fitted), 4, context)
    placed = Rows(prepare_rows(metric, storage(new), context))
    plain = (normalize if name == "cosine" else np.asarray)(VALUES.astype(float))
    scores = PCA(4, svd_solver="full").fit(plain[:120]).transform(plain)
    expected = cdist(scores[120:], scores[:120], name)
    np.testing.assert_allclose(
        cross_matrix(metric, placed, Rows(rows), context), expected, atol=1e-7
    )
    backwards = components.fit_reduced(METRICS[name](), storage(fitted[::-1]), 4, context)[1]
    np.testing.assert_array_equal(backwards[::-1], rows)


def test_a_model_keeps_its_components(post, client):
    data = VALUES.tolist()
    result = post("cluster", data=data, algorithm="kmeans", k=3, reduce=5, save=True)
    assert result["used"]["reduce"] == 5
    file = client.get(f"/v1/models/{result['model']['id']}/file").content
    copy = client.post("/v1/models", content=file).json()["id"]
    assert post(f"models/{copy}/predict", data=data[:9])["labels"] == result["labels"][:9]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"reduce": 61}, "too many"), ({"reduce": 2, "metric": "gower"}, "numeric")],
)
def test_impossible_reductions_are_refused(client, options, words):
    response = client.post("/v1/distances", json={"data": VALUES.tolist(), **options})
    assert response.status_code == 422
    assert words in response.json()["detail"]
