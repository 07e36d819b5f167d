"""The examples, and the curl commands of the README and docs, against a real server.

A page's `sh` blocks that hold curl run in order in one shell, as a reader would paste them. They
call `localhost:8000`. An HTML comment that starts with `untested`, just above a block, exempts it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import get_args

import pytest

from schemas.warnings import WarningCode

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(<!--\s*untested[^>]*-->\s*)?^ *```sh\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
NOT_FOR_A_TEST = re.compile(
    r"://(?!localhost:8000)|^\s*(make|docker|git|nearkin|pip) ", re.MULTILINE
)
# An error status fails the page even inside a pipeline or a substitution.
STRICT_CURL = """
set -eu
curl() {
  local out; out=$(mktemp -p "$SCRATCH")
  command curl -sS --fail-with-body "$@" >"$out" || { echo "$*"; cat "$out"; } >>"$SCRATCH/failed"
  cat "$out"
}
"""

needs_tools = pytest.mark.skipif(
    not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq"
)


def commands(page):
    blocks = BLOCK.findall(page.read_text())
    return "\n".join(block for exempt, block in blocks if "curl " in block and not exempt)


MANUAL = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"])
PAGES = [page for page in MANUAL if commands(page)]


@pytest.fixture(scope="module")
def server(serving, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as server:
        yield server


def run(command, folder, **variables):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, timeout=300
    )
    assert done.returncode == 0, (done.stdout[-2000:], done.stderr[-2000:])
    return done.stdout


@pytest.mark.slow
@needs_tools
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page(server, page, tmp_path):
    script = commands(page)
    assert not NOT_FOR_A_TEST.search(script), "Split the block, or put <!-- untested --> above it"
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    script = STRICT_CURL + script.replace("localhost:8000", server.address)
    failed = tmp_path / "failed"
    try:
        printed = run(["bash", "-c", script], tmp_path, SCRATCH=str(tmp_path))
    finally:
        assert not failed.exists(), failed.read_text()
    if page.name == "recipes.md":
        check_recipes(printed.decode(), tmp_path)


def check_recipes(printed, folder):
    """What the recipes' text says of their answers."""
    march, june = (
        json.loads((folder / f"{month}.json").read_text()) for month in ("march", "june")
    )
    assert march["ids"][0] == "00101"
    assert "natural groups" in march["summary"]
    assert sum(move["rows"] for move in june["migration"] if move["old"] == move["new"]) > 270
    assert '"fitted_share"' in printed
    assert "customers-march.csv" in (folder / "march.html").read_text()
    assert zipfile.is_zipfile(folder / "june.xlsx")
    assert all(json.loads((folder / "names.json").read_text()))
    assert '"accuracy": 0.966' in printed  # Zhang and Li's Table 2 has 0.9667.
    assert (folder / "labelled.csv").read_text().splitlines()[0].endswith("class,cluster")


@pytest.mark.slow
@needs_tools
@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("cluster.sh", b"petal_width,class,cluster"),
        ("predict.sh", b'"predictions": [\n    "setosa"'),
        ("job.sh", b'"metric": "view"'),
        ("client.py", b"(500, 500)"),
    ],
)
def test_examples(server, example, expected, tmp_path):
    python = [sys.executable] if example.endswith(".py") else []
    assert expected in run([*python, ROOT / "examples" / example], tmp_path, NEARKIN_URL=server.url)


def test_every_warning_code_is_documented():
    documented = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(get_args(WarningCode)) <= set(documented)


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
