"""What a person does on the page, and the answers to check it against."""

import httpx
from playwright.sync_api import expect


def upload(page, content, name="table.csv"):
    expect(page.locator("#file-note")).not_to_be_empty()
    page.locator("#file").set_input_files(as_file(content, name))


def as_file(content, name):
    buffer = content.encode() if isinstance(content, str) else content
    return {"name": name, "mimeType": "application/octet-stream", "buffer": buffer}


def csv_text(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()


def choose_kmeans(page, k):
    page.locator("select[name=algorithm]").select_option("kmeans")
    page.locator("input[name=k]").fill(str(k))


def compare(page, *boxes):
    page.get_by_text("Compare methods", exact=True).click()
    for box in boxes:
        page.get_by_role("checkbox", name=box, exact=True).check()
    press(page, "Compare")
    expect(page.locator("#ranking")).to_be_visible()


def result_of(page, button):
    """Press a button that starts a job, and give the JSON result once the page shows it."""
    results = []

    # Chromium keeps no copy of a body that the page reads as a Blob.
    def copy(route):
        response = route.fetch()
        results.append(response.json())
        route.fulfill(response=response)

    page.route("**/v1/jobs/*/result", copy, times=1)
    with page.expect_response("**/v1/jobs/*/result"):
        press(page, button)
    expect(page.locator("#working")).to_be_hidden()
    expect(page.locator("#headline")).to_be_visible()
    return results[0]


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.suggested_filename, download.value.path().read_bytes()


def expect_picture(page, plot):
    picture = page.get_by_alt_text(f"The clusters: {plot} plot")
    expect(picture).to_be_visible()
    expect(picture).not_to_have_js_property("naturalWidth", 0)


def expect_clusters(page, result):
    expect(page.locator("#profiles article > p")).to_have_text(
        [cluster["summary"] for cluster in result["clusters"]]
    )


def from_api(server, query, content):
    response = httpx.post(f"{server}/v1/cluster?{query}", content=content, timeout=None)
    return response.raise_for_status().json()
