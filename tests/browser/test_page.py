"""The page and /docs in a real browser, used as a person would use them."""

import csv
import json
import os
import shutil
import subprocess

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"


def upload(page, path, content):
    path.write_bytes(content)
    expect(page.locator("#file-note")).not_to_be_empty()
    page.locator("#file").set_input_files(path)


def choose_kmeans(page, k):
    page.locator("select[name=algorithm]").select_option("kmeans")
    page.locator("input[name=k]").fill(str(k))


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.suggested_filename, download.value.path().read_text(encoding="utf-8")


def expect_picture(page, plot):
    picture = page.get_by_alt_text(f"The clusters: {plot} plot")
    expect(picture).to_be_visible()
    expect(picture).not_to_have_js_property("naturalWidth", 0)


def test_upload_cluster_compare_and_download(page, server, iris_csv, tmp_path):
    page.goto(server)
    upload(page, tmp_path / "iris.csv", iris_csv)
    expect(page.locator("#file-note")).to_contain_text("150 rows, 5 columns")
    page.get_by_label("Role of class").select_option("target")
    page.locator("select[name=metric]").select_option("view")
    expect(page.locator("select[name=algorithm] option[value=gmm]")).to_be_disabled()
    choose_kmeans(page, 3)
    page.get_by_role("button", name="Find clusters").click()

    query = "target=class&metric=view&algorithm=kmeans&k=3"
    expected = httpx.post(f"{server}/v1/cluster?{query}", content=iris_csv, timeout=None).json()
    expect(page.locator("#profiles p")).to_have_text([c["summary"] for c in expected["clusters"]])
    expect_picture(page, "scatter")
    page.get_by_text("confusion", exact=True).click()
    expect_picture(page, "confusion")
    name, table = downloaded(page, "Download labelled table")
    assert name == "iris-clusters.csv"
    assert [int(row["cluster"]) for row in csv.DictReader(table.splitlines())] == expected["labels"]
    assert "3 clusters in 150 rows" in downloaded(page, "Download report")[1]

    page.get_by_text("Compare methods", exact=True).click()
    for box in ("view", "cosine", "kmeans"):
        page.get_by_role("checkbox", name=box, exact=True).check()
    page.get_by_role("button", name="Compare", exact=True).click()
    ranked = page.locator("#ranking td:first-child")
    expect(ranked).to_have_text(["cosine / kmeans", "view / kmeans"])
    assert "cosine,kmeans" in downloaded(page, "Download results")[1]
    page.get_by_role("button", name="Cluster with the best").click()
    expect(page.locator("#result")).to_contain_text("kmeans under the cosine metric")


def test_markup_stays_text_and_the_curl_line_gives_the_same_answer(page, keyed_server, tmp_path):
    if not (shutil.which("curl") and shutil.which("sh")):
        pytest.skip("The copied line needs curl and a shell.")
    awkward = "it's $(exit 1); a&b"
    lines = [f"{MARKUP},{awkward},[c],row_id"]
    lines += [f"<b>{n // 4}</b>,{n % 3},{n // 4 + n / 50},{n // 4}" for n in range(8)]
    page.goto(keyed_server)
    for key, refusal in [("wrong", "needs a key"), ("open-sesame-0123456789", "not one of")]:
        expect(page.locator("#key-reason")).to_contain_text(refusal)
        page.locator("#key").fill(key)
        page.keyboard.press("Enter")
    upload(page, tmp_path / "-my, \"own\"; 'file'.csv", "\n".join(lines).encode())
    page.get_by_label("Role of row_id").select_option("feature")
    page.get_by_label(f"Role of {awkward}").select_option("target")
    page.get_by_label("Role of [c]").select_option("ignored")
    choose_kmeans(page, 2)
    page.get_by_role("button", name="Find clusters").click()
    expect(page.locator("#profiles")).to_contain_text(MARKUP)
    expect(page.locator("#profiles")).to_contain_text("<b>1</b>")
    expect(page.locator("#columns")).to_contain_text(MARKUP)
    expect_picture(page, "scatter")
    assert page.locator("b, img[src=x]").count() == 0

    line = page.locator("#curl").text_content()
    assert "sesame" not in line
    keyed = os.environ | {"NEARKIN_KEY": key, "no_proxy": "127.0.0.1"}
    result = json.loads(subprocess.check_output(["sh", "-c", line], cwd=tmp_path, env=keyed))
    assert [c["role"] for c in result["columns"]] == ["feature", "target", "ignored", "feature"]
    expect(page.locator("#profiles p")).to_have_text([c["summary"] for c in result["clusters"]])


def test_errors_come_in_the_servers_words_and_can_be_mended(page, server, tmp_path):
    content = "\n".join(["x,y", *(f"{n},{n % 7}" for n in range(40)), "oops,3"]).encode()
    page.goto(server)
    upload(page, tmp_path / "stray.csv", content)
    expect(page.locator("#table-error")).to_contain_text("oops")
    page.locator("[name=missing_values]").fill("oops")
    page.keyboard.press("Tab")
    expect(page.locator("#columns")).to_contain_text("1 missing")
    choose_kmeans(page, 500)
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("k=500 is too many clusters")


def test_cancel_stops_the_job(page, server, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((30_000, 8)))
    page.goto(server)
    upload(page, tmp_path / "noise.npy", (tmp_path / "noise.npy").read_bytes())
    choose_kmeans(page, 50)
    page.get_by_text("More options").click()
    page.locator("[name=restarts]").fill("10000")
    with page.expect_response("**/v1/jobs/*"):
        page.get_by_role("button", name="Find clusters").click()
    with page.expect_response(lambda response: response.request.method == "DELETE") as deletion:
        page.get_by_role("button", name="Cancel").click()
    assert httpx.get(deletion.value.url).json()["status"] == "cancelled"
    expect(page.locator("#working")).to_be_hidden()


def test_by_keyboard_at_phone_width(page, server):
    def press(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text}")

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server)
    expect(page.locator("#file-note")).not_to_be_empty()
    press("Customers")
    expect(page.locator("#run")).to_be_visible()
    press("Find clusters")
    expect_picture(page, "scatter")
    with page.expect_download():
        press("Download labelled table")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_try_it_out_in_the_docs(page, server):
    page.goto(f"{server}/docs")
    block = page.locator(".opblock", has=page.locator('[data-path="/v1/cluster"]'))
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/v1/cluster*") as response:
        block.get_by_role("button", name="Execute").click()
    assert response.value.status == 200, response.value.text()
    expect(block.locator(".live-responses-table")).to_contain_text('"labels"')
