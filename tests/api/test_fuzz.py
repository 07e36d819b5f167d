"""Requests generated from the OpenAPI document, valid and not, never meet a fault."""

import json

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from api.openapi.examples import EXAMPLES
from schemas.registry import OPERATIONS

pytestmark = pytest.mark.slow

BOUNDED = settings(
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="module")
def schema(client):
    return schemathesis.openapi.from_dict(client.get("/openapi.json").json())


def send(client, case):
    kwargs = case.as_transport_kwargs(base_url="http://localhost")
    request = requests.Request(**kwargs).prepare()
    headers = [(name, value.encode("latin-1")) for name, value in request.headers.items()]
    return client.request(request.method, request.url, headers=headers, content=request.body)


def check(response, endpoint):
    assert response.status_code < 500, response.text
    assert str(response.status_code) in endpoint.definition.raw["responses"], response.text
    if response.is_error:
        assert response.headers["content-type"] == "application/problem+json"
        assert len(response.content) < 8000
    if "json" in response.headers.get("content-type", ""):
        json.loads(response.content, parse_constant=pytest.fail)


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_every_endpoint(client, schema, mode):
    for found in schema.get_all_operations():
        endpoint = found.ok()
        # Any text is a valid id, so without a query there is nothing to get wrong.
        if mode.is_negative and not len(endpoint.query):
            continue

        @settings(BOUNDED, max_examples=15)
        @given(endpoint.as_strategy(generation_mode=mode))
        def run(case):
            check(send(client, case), case.operation)

        run()


@pytest.mark.parametrize("name", [name for name in OPERATIONS if name != "predict"])
def test_a_good_request_with_a_few_things_changed(client, schema, name):
    """A wholly random request is refused at the door. These get as far as the computation."""
    endpoint, example = schema[f"/v1/{name}"]["POST"], EXAMPLES[name]
    cells = st.sampled_from([None, 0, -1, 1e308, -1e308, 5e-324, 2**63, True, "", "x", "=1", "<b>"])

    @settings(BOUNDED, max_examples=60)
    @given(endpoint.as_strategy(media_type="application/json"), st.data())
    def run(case, data):
        header, *rows = (list(row) for row in example.table)
        rows = rows[: data.draw(st.integers(1, 3 * len(rows)))]
        for cell in data.draw(st.lists(cells, max_size=3)):
            data.draw(st.sampled_from(rows))[data.draw(st.integers(0, len(header) - 1))] = cell
        generated = case.body if isinstance(case.body, dict) else {}
        changed = data.draw(st.permutations(sorted(generated)))[:2]
        body = example.options | {"data": {"columns": header, "rows": rows}}
        body |= {option: generated[option] for option in changed}
        check(client.post(endpoint.path, content=json.dumps(body)), endpoint)

    run()
