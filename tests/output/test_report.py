"""The HTML report, and the files of the page."""

import re
from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from service.output.numbers import decimals, figures
from service.output.plots.palette import COLORS

MARKUP = '<script>alert("x")</script><img src=x onerror=alert(1)>{{ 7 * 7 }}'


class Report(HTMLParser):
    """Reads a report, and checks that it runs nothing and fetches nothing."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        assert response.headers["content-type"] == "text/html; charset=utf-8"
        self.text, self.pictures = "", []
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "link", "a", "iframe")
        assert not any(name.startswith("on") for name, _ in attributes)
        if tag == "img":
            kind, _, content = dict(attributes)["src"].partition(",")
            assert kind == "data:image/svg+xml;base64"
            self.pictures.append(ElementTree.fromstring(b64decode(content)))

    def handle_data(self, data):
        self.text += data


def test_a_cluster_report_has_the_profiles_the_scores_and_every_picture(client, post, blobs):
    body = blobs | {"algorithm": "agglomerative", "k": 3}
    result = post("cluster", **body)
    report = Report(client.post("/v1/cluster", json=body, headers={"Accept": "text/html"}))
    assert len(report.pictures) == 5
    assert report.text.index(result["summary"]) < report.text.index("agglomerative")
    assert f"Silhouette{result['scores']['silhouette']:.3f}How much nearer" in report.text
    assert all(cluster["summary"] in report.text for cluster in result["clusters"])


def test_a_report_leaves_out_what_the_result_cannot_give(client, blobs):
    body = {"data": blobs["data"], "algorithm": "kmeans", "k": 1, "explain": False}
    report = Report(client.post("/v1/cluster?format=html", json=body))
    assert len(report.pictures) == 2
    assert "1 cluster in 60 rows" in report.text


def test_markup_in_names_and_cells_stays_text(client):
    rows = [[f"<b>{n}</b>", n // 6, [MARKUP, "</td><script>"][n // 6]] for n in range(12)]
    table = {"columns": ["id", MARKUP, "</title><script>"], "rows": rows}
    body = {"data": table, "weights": {MARKUP: 2}, "algorithm": "kmeans", "k": 2}
    report = Report(client.post("/v1/cluster?format=html", json=body))
    assert all(text in report.text for text in (MARKUP, "</td><script>", "<b>", "</title><script>"))


def test_a_comparison_report_has_both_pictures_and_every_dataset(client, blobs):
    rows = [[*row, kind] for row, kind in zip(blobs["data"], blobs["target"], strict=True)]
    body = {
        "datasets": {MARKUP: rows, "second": rows[::2]},
        "target": "4",
        "metrics": ["euclidean", "manhattan"],
        "algorithms": ["kmeans", "gmm"],
        "folds": 2,
    }
    report = Report(client.post("/v1/compare?format=html", json=body))
    assert len(report.pictures) == 2
    assert all(text in report.text for text in (MARKUP, "second", "impossible"))


def test_the_page_is_served_under_a_strict_policy_with_all_its_files(client):
    page = client.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    paths = re.findall(r'"(page/[^"]+)"', page.text)
    paths += [f"page/examples/{name}" for name in re.findall(r'data-file="([^"]+)"', page.text)]
    assert {client.get(f"/{path}").status_code for path in paths} == {200}
    assert client.get("/page/%2e%2e/app.py").status_code == 404


def test_the_page_colours_clusters_as_the_pictures_do(client):
    styles = client.get("/page/styles/results.css").text
    assert tuple(re.findall(r"--cluster: (#\w+)", styles)) == COLORS


@pytest.mark.parametrize(
    ("query", "name"), [("", "March &lt;b&gt;.csv"), ("&title=Our customers", "Our customers")]
)
def test_the_report_names_its_file(client, query, name):
    files = {"data": ("exports/March <b>.csv", "x\n1\n2\n8\n9")}
    report = client.post(f"/v1/cluster?algorithm=kmeans&k=2&format=html{query}", files=files).text
    assert name in report
    assert "exports" not in report


def test_the_report_gives_the_evidence_for_k_stability_and_the_odd_row(client, post, blobs):
    rows = [*blobs["data"][:7], [9, 0, 4.5625, 16.125], *blobs["data"][7:]]
    body = {"data": rows, "algorithm": "kmeans", "details": True}
    result, text = (
        post("cluster", **body),
        Report(client.post("/v1/cluster?format=html", json=body)).text,
    )
    assert "Why 3 clusters" in text
    assert all(f"{each['score']:.3f}" in text for each in result["by_k"])
    assert text.count("Stability 1.00: stable") == 3
    odd = text.partition("What stands out")[2].split()
    assert "|".join(odd[:5]) == "Row|80|3|16.125|usually"  # Row 8, of cluster 0, in column 3.
    assert f"Row {result['clusters'][0]['typical_row']['index'] + 1} is nearest" in text


def test_close_figures_and_years_read_as_they_are(client):
    rows = [{"level": 139.7 + n // 6 / 10, "year": 1991 + n // 6 * 9} for n in range(12)]
    body = {"data": rows, "algorithm": "kmeans", "k": 2, "types": {"level": "numeric"}}
    text = Report(client.post("/v1/cluster?format=html", json=body)).text
    assert re.search(
        r"level\s+139.7\s+year\s+1991", text.replace("level", "level ").replace("year", "year ")
    )
    assert "1,991" not in text


def test_numbers_side_by_side_differ_if_their_values_do():
    assert figures([139.7, 139.8, 250.0, None]) == ["139.7", "139.8", "250", "–"]
    assert figures([0.3, 0.1 + 0.2, 1991, 22_500.4]) == ["0.3", "0.3", "1991", "22,500"]
    assert decimals([0.5, 0.25]) == ["0.500", "0.250"]
    assert decimals([0.5, 0.5001]) == ["0.5000", "0.5001"]


def test_topics_are_told_by_keywords_and_texts(client):
    tickets = (Path(__file__).parents[2] / "examples" / "tickets.jsonl").read_bytes()
    result = client.post("/v1/cluster", content=tickets).json()
    text = Report(client.post("/v1/cluster?format=html&details=true", content=tickets)).text
    for cluster in result["clusters"]:
        assert "".join(cluster["keywords"]) in text
        assert all(row["values"]["metadata.text"] in text for row in cluster["typical_rows"])


def test_an_aligned_report_shows_who_moved(client, post, blobs):
    body = {"data": blobs["data"], "algorithm": "kmeans", "explain": False}
    model = post("cluster", **body, k=2, save=True)["model"]["id"]
    reply = client.post("/v1/cluster?format=html", json=body | {"k": 3, "align_to": model})
    assert re.search(r"EarlierNowRows\s+0030", Report(reply).text)


def test_a_report_on_a_sample_speaks_of_the_whole_dataset(make_client):
    rows = (
        np.random.default_rng(0).normal(size=(24_000, 2))
        + np.repeat([0, 20], [16_000, 8_000])[:, None]
    )
    stored = make_client(max_partition_cells=4_000).post("/v1/datasets", json=rows.tolist()).json()
    body = {"dataset": stored["id"], "algorithm": "kmeans", "k": 2, "details": True}
    reply = make_client(max_cells=20_000).post("/v1/cluster?format=html", json=body)
    report = Report(reply)
    assert "Of the rows in the sample" in report.text
    scatter = " ".join(report.pictures[0].itertext())
    assert all(text in scatter for text in ("0  (16,000)", "1  (8,000)", "24,000"))
    number, value = re.search(r"stands out\s+Row ([\d,]+)\d\s+\d (\S+)", report.text).groups()
    assert np.isclose(rows[int(number.replace(",", "")) - 1], float(value)).any()
