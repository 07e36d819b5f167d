"""The page's results and jobs, and /docs, used as a person would use them."""

import csv
import json
import os
import shutil
import subprocess
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from tests.browser.steps import (
    as_file,
    choose_kmeans,
    compare,
    csv_text,
    downloaded,
    expect_clusters,
    expect_picture,
    from_api,
    press,
    result_of,
    upload,
)
from tests.fixtures.make import TABLE, model_id

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
needs_curl = pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("sh")), reason="needs curl and a shell"
)


def cluster_iris(page, server):
    page.goto(server)
    press(page, "Iris")
    choose_kmeans(page, 3)
    return result_of(page, "Find clusters")


def paste_curl_line(page, folder, **variables):
    line = page.locator("#curl").text_content()
    environment = os.environ | variables | {"no_proxy": "127.0.0.1"}
    return json.loads(subprocess.check_output(["sh", "-c", line], cwd=folder, env=environment))


def start_endless_job(page):
    file = BytesIO()
    np.save(file, np.random.default_rng(0).random((30_000, 8)))
    upload(page, file.getvalue(), "noise.npy")
    expect(page.locator("#file-note")).to_contain_text("30,000 rows")
    choose_kmeans(page, 50)
    page.get_by_text("More options").click()
    page.locator("[name=restarts]").fill("10000")
    with page.expect_response("**/v1/jobs/*"):
        press(page, "Find clusters")


def test_upload_cluster_compare_and_download(page, server, iris_csv):
    page.goto(server)
    upload(page, iris_csv, "iris.csv")
    expect(page.locator("#file-note")).to_contain_text("150 rows, 5 columns")
    page.get_by_label("Role of class").select_option("target")
    page.locator("select[name=metric]").select_option("view")
    expect(page.locator("select[name=algorithm] option[value=gmm]")).to_be_disabled()
    choose_kmeans(page, 3)
    press(page, "Find clusters")

    expected = from_api(server, "target=class&metric=view&algorithm=kmeans&k=3", iris_csv)
    expect(page.locator("#summary")).to_have_text(expected["summary"])
    expect_clusters(page, expected)
    expect(page.locator("#scores")).to_contain_text(f"{expected['scores']['ari']:.2f}How often two")
    expect_picture(page, "scatter")
    page.locator("#pictures").get_by_text("Target").click()
    expect_picture(page, "confusion")
    name, table = downloaded(page, "Download CSV")
    assert name == "iris-clusters.csv"
    rows = csv.DictReader(table.decode().splitlines())
    assert [int(row["cluster"]) for row in rows] == expected["labels"]
    excel = BytesIO(downloaded(page, "Download for Excel")[1])
    workbook = CalamineWorkbook.from_filelike(excel)
    header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[header.index("cluster")] for row in rows] == expected["labels"]
    assert b"iris.csv" in downloaded(page, "Download report")[1]

    compare(page, "view", "cosine", "kmeans")
    ranked = page.locator("#ranking td:first-child")
    expect(ranked).to_have_text(["cosine / kmeans", "view / kmeans"])
    assert b"cosine,kmeans" in downloaded(page, "Download results")[1]
    press(page, "Cluster with the best")
    expect(page.locator("#result")).to_contain_text("kmeans under the cosine metric")
    page.locator("#kept").get_by_text("Comparison").click()
    expect(ranked).to_have_count(2)


def test_one_click_gives_another_k_and_the_evidence_stays(page, server, iris_csv):
    page.goto(server)
    press(page, "Iris")
    chosen = result_of(page, "Find clusters")
    other = result_of(page, "Try 5 clusters")
    assert other["labels"] == from_api(server, "target=class&k=5", iris_csv)["labels"]
    expect(page.locator("input[name=k]")).to_have_value("5")
    expect(page.locator("#evidence [aria-pressed=true] strong")).to_have_text("5")
    expect(page.locator("#evidence button")).to_have_count(len(chosen["by_k"]))
    expect(page.locator("#old")).to_be_hidden()
    assert result_of(page, f"Try {len(chosen['clusters'])} clusters")["used"] == chosen["used"]


def test_close_figures_differ_and_rows_count_from_one(page, server):
    rows = [
        [(139.7, 139.8, 150)[n % 3], 1991 + n % 3 * 10, n % 3 * 20 + n / 100] for n in range(30)
    ]
    rows[16] = [139.9, 2002, 24]
    page.goto(server)
    upload(page, csv_text("east,year,size", rows))
    choose_kmeans(page, 3)
    result = result_of(page, "Find clusters")

    def cells(column):
        line = page.locator("#profile tr", has_text=column)
        return set(line.locator("td").all_text_contents()[1:])

    assert cells("east") == {"139.7", "139.8", "150"}
    assert cells("year") == {"1991", "2001", "2011"}
    for card, cluster in zip(page.locator("article").all(), result["clusters"], strict=True):
        expect(card).to_contain_text(f"Stable, {cluster['stability']:.2f}")
        row = rows[int(card.locator("th").last.text_content().removeprefix("Row ")) - 1]
        east, year, size = (f"{value:g}" for value in row)
        expect(card.locator("td:last-child")).to_have_text([east, year, size])
        expect(card.locator("td:nth-child(2)").first).to_have_text(east)
    expect(page.locator("#rows td").first).to_have_text("Row 17")


def test_a_cards_table_shows_its_figures_whole(page, server):
    cities = ["EL_DORADO_HILLS", "RANCHO_CORDOVA", "CITRUS_HEIGHTS"]
    rows = [[cities[n % 3], round(-121.325399 + n % 3 + n / 1000, 6)] for n in range(30)]
    page.goto(server)
    upload(page, csv_text("city,offset", rows))
    choose_kmeans(page, 3)
    result_of(page, "Find clusters")
    page.get_by_text("Centre and a typical row").first.click()
    shown = page.locator("article .scroll").first
    assert shown.evaluate("node => node.scrollWidth") == round(shown.bounding_box()["width"])
    expect(page.locator("#profile thead th").nth(1)).to_have_text("All")


def test_only_pictures_that_the_result_has_are_offered(page, server):
    cluster_iris(page, server)
    offered = page.locator("#pictures label")
    usual = ["Map", "Separation", "Distances", "Target"]
    expect(offered).to_have_text(usual)
    page.locator("select[name=algorithm]").select_option("genie")
    press(page, "Find clusters")
    page.get_by_text("Dendrogram", exact=True).click()
    expect_picture(page, "dendrogram")
    page.get_by_text("More options").click()
    page.locator("[name=sample]").fill("50")
    press(page, "Find clusters")
    expect(offered).to_have_text(usual)
    upload(page, csv_text("x,y", [[1, 2]] * 5))
    page.locator("select[name=algorithm]").select_option("agglomerative")
    page.locator("input[name=k]").fill("1")
    press(page, "Find clusters")
    expect(offered).to_have_text(["Map", "Distances"])


def test_a_saved_model_labels_next_months_file_and_tells_its_drift(page, server):
    rows = [[f"c{n}", n % 2 * 10 + n / 100, n % 2 * 5 + n % 7 / 10] for n in range(120)]
    later = [[name, spend * 100, visits] for name, spend, visits in rows]
    page.goto(server)
    upload(page, csv_text("id,spend,visits", rows), "march.csv")
    choose_kmeans(page, 2)
    labels = result_of(page, "Find clusters")["labels"]
    model = result_of(page, "Save as a model")["model"]["id"]
    with page.expect_file_chooser() as chooser:
        press(page, "Label another file")
    chooser.value.set_files(as_file(csv_text("id,spend,visits", rows[::-1]), "april.csv"))
    expect(page.locator("#model")).to_have_value(model)
    assert result_of(page, "Label the rows")["labels"] == labels[::-1]
    expect(page.locator("#summary")).to_contain_text("look like")

    # A month later, from the exported file.
    _, exported = downloaded(page, "Export")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.locator("#model-note")).to_contain_text("none yet")
    page.reload()
    upload(page, csv_text("id,spend,visits", later), "may.csv")
    page.get_by_text("Use a model").click()
    page.locator("#model-file").set_input_files(as_file(exported, "segments.nearkin"))
    expect(page.locator("#model-note")).to_contain_text("spend, visits")
    press(page, "Label the rows")
    expect(page.locator("#drift li").first).to_contain_text("spend")
    assert downloaded(page, "Download for Excel")[0] == "may-clusters.xlsx"
    press(page, "Set up a new clustering")
    press(page, "Find clusters")
    expect(page.locator("#migration tbody tr")).not_to_have_count(0)


def test_a_model_of_release_0_1_labels_rows_without_details(page, serve, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "fixtures/format-1", tmp_path / "stored")
    server = serve(storage_url=str(stored))
    page.goto(server)
    upload(page, TABLE)
    page.get_by_text("Use a model").click()
    page.locator("#model").select_option(model_id(0))
    expected = httpx.post(f"{server}/v1/models/{model_id(0)}/predict", content=TABLE, timeout=None)
    assert result_of(page, "Label the rows")["labels"] == expected.json()["labels"]
    expect(page.locator("#also-set")).to_have_text("details=false")
    expect(page.locator("#error")).to_be_hidden()
    expect(page.locator("#old")).to_be_hidden()
    assert len(downloaded(page, "Download CSV")[1].splitlines()) == len(TABLE.splitlines())


def test_past_a_limit_the_page_drops_details_or_shows_the_refusal(page, serve):
    server = serve(max_cells=1000, max_partition_cells=200, max_result_cells=500)
    assert cluster_iris(page, server)["details"] is None
    press(page, "Swiss roll")
    expect(page.locator("#table-error")).to_contain_text("NEARKIN_MAX_CELLS")
    expect(page.locator("#run")).to_be_hidden()
    press(page, "Iris")
    result_of(page, "Find clusters")
    expect(page.locator("#old")).to_be_hidden()


def test_a_result_is_marked_as_old_while_the_form_differs(page, server):
    cluster_iris(page, server)
    old = page.locator("#old")
    expect(old).to_be_hidden()
    page.locator("input[name=k]").fill("4")
    expect(old).to_contain_text("the settings have changed")
    expect(old).to_be_visible()
    page.locator("input[name=k]").fill("3")
    expect(old).to_be_hidden()
    page.get_by_label("Role of sepal_width").select_option("ignored")
    assert result_of(page, "Run again")["used"]["ignore"] == ["sepal_width"]
    expect(old).to_be_hidden()
    press(page, "Moons")
    expect(old).to_contain_text("it is for iris.csv")


def test_downloads_in_turn_and_a_double_click_give_each_file_once(page, server):
    cluster_iris(page, server)
    asked, saved = [], []
    page.on("request", lambda request: "prefer" in request.headers and asked.append(request))
    page.on("download", lambda download: saved.append(download.suggested_filename))
    # By place, as a hand would: the buttons must stay where they were.
    boxes = [each.bounding_box() for each in page.get_by_role("button", name="Download").all()]
    with page.expect_download(lambda _: len(saved) == 3):
        for box, click in zip(boxes, ("click", "click", "dblclick"), strict=True):
            getattr(page.mouse, click)(box["x"] + 9, box["y"] + 9)
    assert sorted(saved) == ["iris-clusters.csv", "iris-clusters.xlsx", "iris-report.html"]
    assert len(asked) == 3


def test_a_job_is_fetched_after_the_connection_comes_back(page, server):
    page.goto(server)
    press(page, "Iris")
    page.route("**/v1/jobs/*", lambda route: route.abort())
    press(page, "Find clusters")
    expect(page.locator("#working")).to_contain_text("No connection")
    page.unroute("**/v1/jobs/*")
    expect(page.locator("#headline")).to_contain_text("150 rows")


def test_cancel_stops_the_job_even_offline_and_keeps_the_last_result(page, server):
    cluster_iris(page, server)
    start_endless_job(page)
    page.context.set_offline(True)
    expect(page.locator("#working")).to_contain_text("No connection")
    with page.expect_event("requestfailed", lambda request: request.method == "DELETE"):
        press(page, "Cancel")
    with page.expect_response(lambda response: response.request.method == "DELETE") as deletion:
        page.context.set_offline(False)
    assert httpx.get(deletion.value.url).json()["status"] == "cancelled"
    expect(page.locator("#working")).to_be_hidden()
    expect(page.locator("#headline")).to_have_text("3 clusters in 150 rows")


@needs_curl
def test_an_examples_curl_line_runs_anywhere(page, server, tmp_path):
    result = cluster_iris(page, server)
    assert paste_curl_line(page, tmp_path)["labels"] == result["labels"]


@needs_curl
def test_markup_stays_text_and_the_curl_line_gives_the_same_answer(page, serve, tmp_path):
    awkward, name = "it's $(exit 1); a&b", "-my, \"own\"; <b>'file'.csv"
    rows = [[f"<b>{n // 4}</b>", n % 3, n // 4 + n / 50, n // 4] for n in range(8)]
    (tmp_path / name).write_text(csv_text(f"{MARKUP},{awkward},[c],row_id", rows))
    page.goto(serve(api_keys=["open-sesame-0123456789"]))
    for key, refusal in [("wrong", "needs a key"), ("open-sesame-0123456789", "not one of")]:
        expect(page.locator("#key-reason")).to_contain_text(refusal)
        page.locator("#key").fill(key)
        page.keyboard.press("Enter")
    upload(page, (tmp_path / name).read_bytes(), name)
    page.get_by_label("Role of row_id").select_option("feature")
    page.get_by_label(f"Role of {awkward}").select_option("target")
    page.get_by_label("Role of [c]").select_option("ignored")
    choose_kmeans(page, 2)
    press(page, "Find clusters")
    for part in ("#profile", "#profiles", "#columns"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#profiles")).to_contain_text("<b>1</b>")
    expect_picture(page, "scatter")
    assert page.locator("b, img[src=x]").count() == 0

    assert "sesame" not in page.locator("#curl").text_content()
    result = paste_curl_line(page, tmp_path, NEARKIN_KEY=key)
    assert [c["role"] for c in result["columns"]] == ["feature", "target", "ignored", "feature"]
    expect_clusters(page, result)


def test_by_keyboard_at_phone_width(page, server):
    def reach(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == text:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {text}")

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(server)
    expect(page.locator("#file-note")).not_to_be_empty()
    reach("Customers")
    expect(page.locator("#run")).to_be_visible()
    with page.expect_request(lambda request: "format=svg" in request.url) as picture:
        reach("Find clusters")
    assert httpx.URL(picture.value.url).params["width"] == "320"
    expect_picture(page, "scatter")
    with page.expect_download():
        reach("Download for Excel")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_docs_open_beside_the_work_with_the_file_picker_first(page, server, iris_csv):
    cluster_iris(page, server)
    with page.expect_popup() as popup:
        page.get_by_role("link", name="API docs").click()
    docs = popup.value
    docs.wait_for_load_state()
    block = docs.locator(".opblock", has=docs.locator('[data-path="/v1/cluster"]'))
    block.locator(".opblock-summary-control").click()

    def execute():
        with docs.expect_response("**/v1/cluster*") as response:
            block.get_by_role("button", name="Execute").click()
        return response.value.json()["rows"]

    picker = block.locator("input[type=file]")
    expect(picker).to_be_enabled()
    picker.set_input_files(as_file(iris_csv, "iris.csv"))
    assert picker.bounding_box()["y"] < block.locator(".parameters-container").bounding_box()["y"]
    assert execute() == 150
    expect(block.locator(".live-responses-table")).to_contain_text('"labels"')
    block.get_by_label("Request content type").select_option("application/json")
    assert execute() == 10
    expect(page.locator("#headline")).to_have_text("3 clusters in 150 rows")


@pytest.mark.parametrize("path", ["/v1/neighbors", "/v1/compare"])
def test_the_docs_send_nothing_for_a_table_that_was_not_picked(page, server, path):
    page.goto(f"{server}/docs")
    block = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
    block.locator(".opblock-summary-control").click()
    table = csv_text("x,y", [[n % 2 * 10 + n / 10, n % 7] for n in range(30)])
    block.locator("input[type=file]").first.set_input_files(as_file(table, "table.csv"))
    with page.expect_response(f"**{path}*") as response:
        block.get_by_role("button", name="Execute").click()
    assert response.value.ok, response.value.text()
