"""Profiles that can be compared with each other."""

import re

import numpy as np
import pytest


def customers(seed=0):
    rng = np.random.default_rng(seed)
    tier = rng.choice(["gold", "bronze", "silver"], 400, p=[0.1, 0.7, 0.2])
    gold, bronze = tier == "gold", tier == "bronze"
    return {
        "tier": tier,
        "spend": rng.lognormal(np.where(gold, 6, np.where(bronze, 3, 4.5)), 0.5),
        "recency": rng.normal(np.where(bronze, 450, 100), 30).round(),
        "member": (rng.random(400) < np.where(bronze, 0.05, 0.9)) * 1,
        "region": np.where(gold, "north", rng.choice(["north", "south", "west"], 400)),
        "luck": rng.random(400),
    }


def as_json(table):
    return {name: column.tolist() for name, column in table.items()}


def figure(column, line):
    if line["statistic"] == "share":
        return np.mean(column == line["category"])
    return getattr(np, line["statistic"])(column)


def test_the_callers_own_labels_are_profiled_by_their_plain_statistics(post):
    table = customers()
    result = post("evaluate", data=as_json(table), labels="tier")
    profile = result["profile"]
    assert profile["labels"] == [own["label"] for own in result["clusters"]]
    assert profile["sizes"] == [(table["tier"] == name).sum() for name in profile["labels"]]
    assert {line["column"] for line in profile["columns"]} == table.keys() - {"tier"}
    for line in profile["columns"]:
        column = table[line["column"]]
        expected = [figure(column[table["tier"] == name], line) for name in profile["labels"]]
        assert [*line["values"], line["overall"]] == pytest.approx(
            [*expected, figure(column, line)]
        )
    summaries = {own["label"]: own["summary"] for own in result["clusters"]}
    assert "high spend" in summaries["gold"]
    assert "high recency" in summaries["bronze"]
    assert post("evaluate", data=as_json(table), labels="tier", explain=False)["profile"] is None


@pytest.mark.parametrize("k", [2, 3, 5, 9])
def test_a_column_is_told_in_one_way_and_the_figures_show_the_claim(post, k):
    table = customers(k)
    result = post("cluster", data=as_json(table), ignore=["tier"], algorithm="kmeans", k=k)
    traits = [trait for own in result["clusters"] for trait in own["traits"]]
    statistics, references = {}, {}
    for own in traits + result["profile"]["columns"]:
        assert statistics.setdefault(own["column"], own["statistic"]) == own["statistic"]
        key = own["column"], own["category"]
        assert references.setdefault(key, own["overall"]) == own["overall"]
    assert statistics["member"] == "share"
    assert ("member", 0) not in references
    for trait in traits:
        shown = (trait["value"] - trait["overall"]) * np.sign(trait["effect"])
        assert shown > 0.1 * abs(trait["overall"])


def test_a_cluster_that_is_nearly_the_table_claims_no_difference(post):
    prices = [*np.random.default_rng(0).normal(220, 40, 190), *[30] * 10]
    large, small = post("evaluate", data=prices, labels=[0] * 190 + [1] * 10)["clusters"]
    assert (large["traits"], small["traits"][0]["value"]) == ([], 30)


def test_a_centre_on_the_date_line_stays_there(post):
    data = [{"lat": 0, "lon": lon} for lon in (179, -179.5, 178, -179)]
    (cluster,) = post("cluster", data=data, k=1)["clusters"]
    assert cluster["center"]["lon"] == pytest.approx(179.625)


@pytest.mark.parametrize(
    ("longitudes", "means"),
    [([170, 172, -178, -176], [171, -177, 177]), ([350, 352, 14, 16], [351, 15, 3])],
)
def test_longitudes_are_shown_in_the_range_they_came_in(post, longitudes, means):
    data = [{"lat": 0, "lon": lon} for lon in longitudes]
    result = post("evaluate", data=data, labels=[0, 0, 1, 1])
    line = result["profile"]["columns"][0]
    assert [own["center"]["lon"] for own in result["clusters"]] == means[:2]
    assert [*line["values"], line["overall"]] == means
    for own, mean in zip(result["clusters"], means, strict=False):
        assert f"{mean} against {means[2]}" in own["summary"]
        assert ("high" if mean < means[2] else "low") not in own["summary"]


def test_a_figure_is_rounded_in_one_way_throughout_a_result(post):
    data = (np.repeat([-121.6, -121.2, -119], [10, 20, 10]) + np.arange(40) / 1000).tolist()
    result = post("evaluate", data=data, labels=[0] * 10 + [1] * 20 + [2] * 10)
    told = " ".join(own["summary"] for own in result["clusters"])
    assert len(references := re.findall(r"against (\S+)", told)) > 1
    assert len(set(references)) == 1


@pytest.mark.parametrize(("path", "options"), [("evaluate", {"labels": "tier"}), ("cluster", {})])
def test_the_picture_shows_the_table(client, path, options):
    body = {"data": as_json(customers()), "explain": False} | options
    svg = client.post(f"/v1/{path}?format=svg&plot=profile", json=body).text
    assert "member = 1" in svg
    assert f">{np.mean(customers()['member']):.0%}<" in svg


def test_series_are_drawn_as_lines_and_other_tables_are_not(client):
    steps = np.random.default_rng(0).normal(size=(40, 12))

    def is_lines(data, **options):
        body = {"data": data.tolist(), "k": 2, "format": "svg"} | options
        return "The rows as series" in client.post("/v1/cluster", json=body).text

    assert is_lines(steps.cumsum(axis=1))
    assert not is_lines(steps)
    assert is_lines(steps, metric="dtw")
    assert is_lines(steps, plot="series")
