import pytest

from benchmarks.papers import azam_viktor, zhang_li
from benchmarks.papers.lab import Lab


@pytest.fixture
def lab(client):
    return Lab(client)


def test_significance_gives_the_papers_four_p_values(lab):
    assert azam_viktor.friedman(lab, list(azam_viktor.printed()), "paper") == pytest.approx(
        {
            "numeric, ncut zero": 0.0332,
            "numeric, njw": 0.0097,
            "mixed, ncut zero": 0.3173,
            "mixed, njw": 0.4142,
        },
        abs=5e-5,
    )


def test_zhang_and_lis_wdbc_figures_reproduce(lab):
    lab.tables = {"wdbc": lab.tables["wdbc"]}
    found = list(zhang_li.figures(lab))
    exact = [own for own in found if own.algorithm in ("kmeans", "knn", "agglomerative")]
    assert sum(map(zhang_li.matches, exact)) >= 18
    assert "| wdbc | 0.8875 / 0.8875 / " in next(zhang_li.report(found))


def test_azam_and_viktors_iris_figures_reproduce(lab):
    lab.tables = {"iris": lab.tables["iris"]}
    found = list(azam_viktor.figures(lab))
    for own in found:
        if own.algorithm == "ncut zero" and own.metric in ("cosine", "correlation", "canberra"):
            assert own.same == pytest.approx(own.paper, abs=0.015)
    assert "Mean F over 24 cells" in "".join(azam_viktor.report(lab, found))
