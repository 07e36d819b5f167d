"""The three steps: what the form shows is what is sent, and nothing changes unasked."""

from io import BytesIO

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy import sparse

from tests.browser.steps import (
    choose_kmeans,
    compare,
    csv_text,
    expect_picture,
    from_api,
    press,
    result_of,
    upload,
)

pytestmark = pytest.mark.browser

PEOPLE = [[n + 100, n % 5, n % 7, n % 3, "ab"[n % 2]] for n in range(30)]


def expect_roles(page, roles):
    """The menus show these roles, and the server gives the columns the same."""
    expect(page.locator("#file-note")).to_contain_text("columns")
    for name, role in roles.items():
        expect(page.get_by_label(f"Role of {name}", exact=True)).to_have_value(role)
    choose_kmeans(page, 2)
    columns = result_of(page, "Find clusters")["columns"]
    assert {column["name"]: column["role"] for column in columns} == roles


def set_reading(page, option, value):
    page.locator("#reading").evaluate("details => details.open = true")
    page.locator(f"[name={option}]").fill(value)
    page.locator(f"[name={option}]").blur()


def test_arrow_keys_pass_target_and_id_without_taking_them(page, server):
    page.goto(server)
    upload(page, csv_text("row_id,x,y,z,Species", PEOPLE))
    page.get_by_label("Role of Species").select_option("target")
    page.get_by_label("Role of x").focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator("#columns")).to_contain_text("left out while another column is the target")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    roles = {"row_id": "id", "x": "ignored", "y": "feature", "z": "feature", "Species": "target"}
    expect_roles(page, roles)

    page.get_by_label("Role of x").focus()
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    expect_roles(page, roles | {"x": "feature"})
    page.get_by_label("Role of z").select_option("target")
    expect_roles(page, roles | {"x": "feature", "z": "target", "Species": "ignored"})


def test_roles_outlast_the_ignore_box_and_another_encoding(page, server):
    page.goto(server)
    upload(page, csv_text("row_id,x,y,z,Größe", PEOPLE))
    page.get_by_label("Role of Größe").select_option("target")
    set_reading(page, "ignore", "X\ny")
    expect(page.get_by_label("Role of x")).to_have_value("ignored")
    page.get_by_label("Role of y").select_option("feature")
    page.get_by_label("Role of row_id").select_option("feature")
    expect(page.locator("[name=ignore]")).to_have_value("x")
    roles = {"row_id": "feature", "x": "ignored", "y": "feature", "z": "feature"}
    expect_roles(page, roles | {"Größe": "target"})

    set_reading(page, "encoding", "cp1252")
    expect_roles(page, roles | {"Größe".encode().decode("cp1252"): "target"})


def test_any_column_of_a_wide_table_can_get_a_role(page, server):
    names = [f"c{n}" for n in range(500)]
    rows = [[*row, "ab"[n % 2]] for n, row in enumerate(np.random.default_rng(0).random((12, 500)))]
    page.goto(server)
    upload(page, csv_text(",".join([*names, "class"]), rows))
    page.get_by_label("Role of class").select_option("target")
    page.get_by_label("Find a column").fill("c345")
    page.get_by_label("Role of c345").select_option("ignored")
    choose_kmeans(page, 2)
    used = result_of(page, "Find clusters")["used"]
    assert (used["target"], used["ignore"]) == ("class", ["c345"])


def test_the_best_of_a_comparison_shows_its_settings_and_leaves_none_behind(page, server, iris_csv):
    page.goto(server)
    press(page, "Customers")
    compare(page, "gower", "kmeans")
    assert result_of(page, "Cluster with the best")["used"]["scale"] == "none"
    expect(page.locator("#also")).to_contain_text("scale=none")

    upload(page, iris_csv)
    expect(page.locator("#file-note")).to_contain_text("150 rows")
    expect(page.locator("#also")).to_be_hidden()
    assert (
        result_of(page, "Find clusters")["used"]
        == from_api(server, "details=true", iris_csv)["used"]
    )


@pytest.mark.parametrize(
    ("last", "fix", "shown"),
    [
        ("oops,3,01/01/2024", "Read “oops” as missing", "1 missing"),
        ("oops,3,01/01/2024", "Leave out “x”", "41 rows"),
        ("40,3,01/02/2024", "Use date_order=dmy", "41 rows"),
    ],
)
def test_a_message_about_the_file_offers_its_fix(page, server, last, fix, shown):
    rows = [[n, n % 7, "01/01/2024"] for n in range(40)]
    page.goto(server)
    upload(page, csv_text("x,y,day", [*rows, [last]]))
    press(page, fix)
    expect(page.locator("#request")).to_contain_text(shown)
    expect(page.locator("#table-error")).to_be_hidden()


def test_a_field_that_a_message_names_comes_to_it_and_takes_enter(page, server):
    page.goto(server)
    upload(page, csv_text("x,y", [*([n, n % 7] for n in range(70)), [1, 2, 3]]))
    expect(page.locator("#table-error")).to_contain_text("ragged")
    page.locator("#fixes [name=footer]").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#file-note")).to_contain_text("70 rows")
    choose_kmeans(page, 500)
    page.keyboard.press("Enter")
    expect(page.locator("#error")).to_contain_text("k=500 is too many clusters")


@pytest.mark.parametrize("name", ["sparse.npz", "embeddings.npy"])
def test_vector_files(page, server, name):
    groups, file = np.arange(60) % 3, BytesIO()
    noise = np.random.default_rng(0).random((60, 150))
    vectors = (np.arange(150) // 50 == groups[:, None]) * noise
    page.goto(server)
    if name == "sparse.npz":
        sparse.save_npz(file, sparse.csr_array(vectors))
        upload(page, file.getvalue(), name)
    else:
        np.save(file, vectors)
        upload(page, file.getvalue(), name)
        press(page, "Read each row as an embedding")
    expect(page.locator("#columns")).to_contain_text("150 numbers")
    choose_kmeans(page, 3)
    result = result_of(page, "Find clusters")
    assert result["used"]["metric"] == "cosine"
    assert len(set(zip(result["labels"], groups, strict=True))) == 3
    expect_picture(page, "scatter")
