import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

RNG = np.random.default_rng(0)


def topics(sizes, apart=1.0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    values = apart * RNG.normal(size=(len(sizes), 80))[truth] + RNG.normal(size=(len(truth), 80))
    return values.round(3), truth


def cluster(post, values, **options):
    return post("cluster", data=values.tolist(), explain=False, **options)


@pytest.mark.parametrize("options", [{"as_vector": True}, {}, {"k": 24}])
def test_rare_topics_are_found_and_used_gives_them_again(post, options):
    values, truth = topics([60] * 20 + [12] * 4, 1.5)
    result = cluster(post, values, **options)
    assert result["used"]["algorithm"] == result["candidates"][0]["algorithm"] == "leiden"
    assert adjusted_rand_score(truth, result["labels"]) == 1
    assert [each["k"] for each in result["by_k"] or []] == ([] if "k" in options else [24])
    assert post("cluster", data=values.tolist(), **result["used"])["labels"] == result["labels"]


def test_a_topic_with_most_of_the_rows_stays_whole(post):
    values, truth = topics([800, 100, 100])
    result = cluster(post, values, as_vector=True)
    assert result["used"]["resolution"] < 1
    assert adjusted_rand_score(truth, result["labels"]) == 1


def test_bounds_on_k_hold(post):
    result = cluster(post, topics([30] * 20)[0], as_vector=True, k_max=7)
    assert result["used"]["k"] == len(result["clusters"]) == 7


def test_communities_that_merge_into_one_giant_leave_k_to_the_usual_contest(post):
    values, truth = topics([50] * 16 + [15], 0.7)
    values[truth == 16] += RNG.normal(size=80)
    assert cluster(post, values, as_vector=True)["used"]["algorithm"] == "leiden"
    assert cluster(post, values, as_vector=True, k=2)["used"]["algorithm"] != "leiden"


def test_a_graph_of_noise_and_groups_in_few_directions_get_the_usual_contest(post):
    flat = RNG.random((300, 2)) @ RNG.normal(size=(2, 80))
    for values in (topics([300, 300], 0.2)[0], flat):
        assert cluster(post, values, as_vector=True)["used"]["algorithm"] != "leiden"
