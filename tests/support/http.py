"""What the tests of the HTTP API share."""


def problem(response, status, code=None):
    """Check that `response` is this problem document, and return its detail."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert document["code"] == (code or document["code"])
    assert "Traceback" not in document["detail"]
    return document["detail"]


def two_rings(ids=None):
    """Two classes of six nodes as a JSON upload, a ring each, with one edge between them."""
    ids = [*(ids or []), *(f"n{number}" for number in range(12))][:12]
    splits = ["train", "train", "train", "val", "test", None]
    nodes = [
        {
            "id": node,
            "features": [at // 6 + at / 50, 1 - at // 6 + at % 3 / 10],
            "label": ("left", "right")[at // 6],
            "split": splits[at % 6],
        }
        for at, node in enumerate(ids)
    ]
    edges = [[ids[at], ids[at // 6 * 6 + (at + 1) % 6]] for at in range(12)]
    return {"nodes": nodes, "edges": [*edges, [ids[0], ids[6]]]}
