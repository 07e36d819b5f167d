import pytest

from service.core.errors import UnusableError
from service.intake.negotiation import NotAcceptableError, choose_format

OFFERED = ("json", "csv", "npy", "svg", "png")


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", "json"),
        ("*/*", "json"),
        ("Text/CSV; charset=utf-8", "csv"),
        ("text/csv, */*", "csv"),
        ("application/json, text/plain, */*", "json"),
        ("text/csv;q=0.2, application/x-npy;q=0.9", "npy"),
        ("image/*", "svg"),
        ("image/*, image/svg+xml;q=0", "png"),
        ("text/html, *; q=.2, */*; q=.2", "json"),
    ],
)
def test_accept(accept, expected):
    assert choose_format(None, accept, OFFERED) == expected


def test_the_option_wins():
    assert choose_format("npy", "text/csv", OFFERED) == "npy"


def test_refusals_list_what_there_is():
    with pytest.raises(UnusableError, match="json, csv"):
        choose_format("html", "", OFFERED)
    with pytest.raises(NotAcceptableError, match="application/json, text/csv"):
        choose_format(None, "application/xml", OFFERED)
