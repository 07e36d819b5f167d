import pytest

ERRORS = b"set,slow,fast\niris,3,1\nwine,5,2\nglass,4,3\n"


def test_text_names_the_datasets_and_lower_may_be_better(client):
    result = client.post("/v1/significance?higher_is_better=false", content=ERRORS).json()
    assert result["ranking"] == [
        {"name": "fast", "mean_rank": 1, "mean_score": pytest.approx(2)},
        {"name": "slow", "mean_rank": 2, "mean_score": pytest.approx(4)},
    ]
    assert result["friedman"]["statistic"] == 3
    assert client.post("/v1/significance?format=csv", content=ERRORS).text.split()[1][:5] == "slow,"


def test_numbered_folds_and_ignored_text_are_no_methods(client):
    table = b"fold,a,b,c\n1,0.9,0.8,0.5\n2,0.8,0.7,timeout\n"
    result = client.post("/v1/significance?ignore=c", content=table).json()
    assert [method["name"] for method in result["ranking"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "status", "hint"),
    [
        ([[1, 2]], 422, "2 or more datasets"),
        ([[1], [2]], 422, "2 or more methods"),
        ([[1, 2], [3, None]], 422, "Row 2 has"),
        ([["a", 1, 2, 0.5], ["b", 3, 4, "timeout"]], 422, "Row 2, column `3`: `timeout`"),
        ([["a", 1, 2, "0.5 ± 0.1"], ["b", 3, 4, "0.6 ± 0.1"]], 422, "is not a score"),
        ([[0] * 201] * 2, 413, "201 methods"),
    ],
)
def test_refusals_name_the_cause(client, data, status, hint):
    response = client.post("/v1/significance", json={"data": data})
    assert (response.status_code, hint in response.json()["detail"]) == (status, True)
