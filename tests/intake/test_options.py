from urllib.parse import parse_qsl

import pytest

from schemas.limits import Limits
from schemas.operations.classify import ClassifyOptions
from schemas.operations.cluster import ClusterOptions
from schemas.operations.distances import DistancesOptions
from service.core.errors import UnusableError
from service.intake.fields import flat_fields
from service.intake.params import convert
from service.intake.validation import validate


def from_query(query, model=ClusterOptions):
    params = parse_qsl(query, keep_blank_values=True)
    return validate(model, convert(params, flat_fields(model), Limits()))


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("algorithm=kmeans&k=3&explain=False", {"algorithm": "kmeans", "k": 3, "explain": False}),
        ("metric=minkowski&p=2.5e0", {"metric": "minkowski", "p": 2.5}),
        ("algorithm=njw&sigma=2", {"algorithm": "njw", "sigma": 2}),
        (
            "algorithm=njw&sigma=tuned&target=0",
            {"algorithm": "njw", "sigma": "tuned", "target": "0"},
        ),
        ("ignore=a,b&ignore=1", {"ignore": ["a,b", "1"]}),
        ("ignore=[mm]", {"ignore": ["[mm]"]}),
        ('ignore=["a","b"]', {"ignore": ["a", "b"]}),
        ("weights=a:b:2&weights=c: 0.5", {"weights": {"a:b": 2, "c": 0.5}}),
        ('types={"a":"nominal"}', {"types": {"a": "nominal"}}),
        ('levels={"a":["S",2]}', {"levels": {"a": ["S", 2]}}),
        ('metric=view&planes=[["a",1]]', {"metric": "view", "planes": [["a", 1]]}),
        ("k=&eps=&ignore=&seed=1&seed=1", {"seed": 1}),
    ],
)
def test_text_means_what_json_does(query, body):
    assert from_query(query) == ClusterOptions.model_validate(body)


@pytest.mark.parametrize(
    ("model", "option", "hint"),
    [
        (ClassifyOptions, "sample_weight", None),
        (ClassifyOptions, "n_clusters", None),
        (ClassifyOptions, "n_neighbors", "k"),
        (ClusterOptions, "n_neighbors", None),
        (ClusterOptions, "class_weight", None),
        (ClusterOptions, "init", None),
        (DistancesOptions, "save", None),
        (DistancesOptions, "norm", None),
        (ClusterOptions, "weight", "weights"),
        (ClusterOptions, "metirc", "metric"),
        (ClusterOptions, "maxIter", "max_iter"),
        (ClusterOptions, "K", "k"),
    ],
)
def test_a_hint_is_given_only_when_it_is_true(model, option, hint):
    with pytest.raises(UnusableError) as refusal:
        validate(model, {option: 1})
    assert str(refusal.value) == f"unknown option `{option}`{f': use `{hint}`' if hint else ''}."


def test_a_number_or_a_word():
    assert from_query("folds=loo", ClassifyOptions).folds == "loo"
    assert from_query("folds=4", ClassifyOptions).folds == 4


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("k=three", '`k` should be an integer; got "three".'),
        ("k=2.5", "`k` should be an integer; got 2.5."),
        ("k=2&k=3", '`k` is given as both "2" and "3". Send it once.'),
        ("metric=minkowski&p=nan", '`p` should be a number; got "nan".'),
        ("metric=minkowski&p=1e999", "`p` should be a finite number; got inf."),
        ("weights=a", "weights=COLUMN:VALUE"),
        ("weights=a:-1", '`weights["a"]` should be greater than or equal to 0; got -1.0.'),
        ("metric=view&planes=a,b", "as JSON text"),
        ("n_clusters=3", "unknown option `n_clusters`: use `k`."),
        ("algorithm=kmeans&eps=1", "takes no `eps`"),
    ],
)
def test_bad_text_names_the_option(query, message):
    with pytest.raises(UnusableError) as refusal:
        from_query(query)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"k": "2"}, '`k` should be an integer; got "2".'),
        ({"k": True}, "`k` should be an integer; got true."),
        ({"metric": "minkowski", "p": True}, "`p` should be a number; got true."),
        ({"explain": 0}, "`explain` should be a boolean; got 0."),
        ({"algorithm": "njw", "sigma": -1}, "`sigma` should be greater than 0 or 'tuned'; got -1."),
        ({"target": 4}, "`target` should be a string or a list; got 4."),
        ({"target": ["a", []]}, "`target[1]` should be a string or"),
        ({"metric": "view", "planes": [["a"]]}, "`planes[0]` should have at least 2 items"),
        ({"algorithm": "agglomerative", "k": 2, "threshold": 1}, "agglomerative takes `k` or"),
        ({"algorithm": "gmm", "metric": "view"}, "algorithm=gmm needs a Euclidean space"),
    ],
)
def test_json_is_strict(body, message):
    with pytest.raises(UnusableError) as refusal:
        validate(ClusterOptions, body)
    assert str(refusal.value).startswith(message)


@pytest.mark.parametrize(
    "body",
    [
        {"k": "x" * 10**6},
        {"k": list(range(10**5))},
        {"ignore": list(range(10**4))},
        {"weights": {"x" * 10**6: "y" * 10**6}},
        {"x" * 10**6: 1},
        {"metric": "x" * 10**6},
    ],
)
def test_big_input_is_not_echoed(body):
    with pytest.raises(UnusableError) as refusal:
        validate(ClusterOptions, body)
    assert len(str(refusal.value)) < 400
