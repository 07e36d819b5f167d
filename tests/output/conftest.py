from xml.etree import ElementTree

import numpy as np
import pytest


@pytest.fixture(scope="session")
def words(client):
    """`words("cluster", data=rows)` is every piece of text in the SVG, which must be valid XML."""

    def words(operation, **body):
        response = client.post(f"/v1/{operation}", json=body | {"format": "svg"})
        assert response.status_code == 200, response.text
        root = ElementTree.fromstring(response.content)
        assert not root.findall(".//{*}script")
        return [node.text or "" for node in root.findall(".//{*}text")]

    return words


@pytest.fixture(scope="session")
def blobs():
    """Groups of 30, 20 and 10 rows in four columns, as options of a request."""
    classes = np.repeat([0, 1, 2], [30, 20, 10])
    centers = np.array([[9, 0, 0, 9], [0, 9, 0, 0], [0, 0, 9, 9]])
    rows = np.random.default_rng(0).normal(centers[classes])
    return {"data": rows.tolist(), "target": [f"kind {code}" for code in classes]}
