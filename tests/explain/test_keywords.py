import json
from pathlib import Path

import numpy as np

TICKETS = Path(__file__).parents[2] / "examples" / "tickets.jsonl"
RECORDS = [json.loads(line) for line in TICKETS.read_text().splitlines()]


def test_topics_are_named_by_their_words_and_typical_texts(post):
    result = post("cluster", data=RECORDS, k=3)
    clusters = result["clusters"]
    assert {own["keywords"][0] for own in clusters} == {"invoice", "parcel", "login"}
    for own in clusters:
        assert f"about {own['keywords'][0]}" in own["summary"]
        assert own["center"] == {}
        assert len({row["index"] for row in own["typical_rows"]}) == 3
        for row in own["typical_rows"]:
            record = RECORDS[row["index"]]
            assert (row["id"], result["labels"][row["index"]]) == (record["id"], own["label"])
            assert row["values"] == {"metadata.text": record["metadata"]["text"]}
    assert any("metadata.channel is chat" in own["summary"] for own in clusters)
    shuffled = post("cluster", data=RECORDS[::-1], k=3)["clusters"]
    assert [own["keywords"] for own in shuffled] == [own["keywords"] for own in clusters]


def test_text_that_is_unrelated_to_the_clusters_gives_hardly_a_keyword(post):
    rng = np.random.default_rng(0)
    words = [f"word{number}" for number in range(200)]
    texts = [" ".join(rng.choice(words, 8)) for _ in range(300)]
    data = [{"x": row % 3 + row / 1e4, "note": text} for row, text in enumerate(texts)]
    clusters = post("cluster", data=data, k=3, algorithm="kmeans")["clusters"]
    assert sum(len(own["keywords"]) for own in clusters) <= 1


def test_names_are_no_free_text_and_text_without_words_has_no_keywords(post):
    def first(texts):
        data = [{"x": row % 2 + row / 1e3, "who": text} for row, text in enumerate(texts)]
        return post("cluster", data=data, k=2, algorithm="kmeans")["clusters"][0]

    assert first([f"Name{row} Surname{row % 2}" for row in range(40)])["keywords"] is None
    assert first([f"{row} / {row} + ?" for row in range(40)])["keywords"] == []


def test_the_report_shows_keywords_and_texts_as_text(client):
    marked = [own | {"metadata": {"text": f"<blink>{own['metadata']['text']}"}} for own in RECORDS]
    page = client.post("/v1/cluster?k=3&format=html", json=marked).text
    assert "<li>invoice</li>" in page
    assert "&lt;blink&gt;" in page
    assert "<blink>" not in page


def test_bare_vectors_have_typical_rows_and_no_keywords(post):
    first = post("cluster", data=[{"v": own["embedding"]} for own in RECORDS], k=3)["clusters"][0]
    assert first["summary"] == "12 rows (33%): alike in their vectors."
    assert (first["keywords"], len(first["typical_rows"])) == (None, 3)
