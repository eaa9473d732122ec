"""How the dashboard's own files are served."""

import re
from pathlib import Path

import pytest

STATIC = Path(__file__).parents[3] / "app" / "static"


@pytest.mark.parametrize(
    "path", ["/", "/static/js/main.js", "/static/icon.svg", "/static/plotly.min.js"]
)
def test_files_come_under_the_policy_and_are_revalidated(service, path):
    response = service.http.get(path)
    assert response.status_code == 200
    assert "script-src 'self';" in response.headers["content-security-policy"]
    assert response.headers["cache-control"] == "no-cache"
    assert (
        service.http.get(path, headers={"Accept-Encoding": "identity"}).content == response.content
    )

    assert (
        service.http.get(path, headers={"If-None-Match": response.headers["etag"]}).status_code
        == 304
    )
    earlier_release = {"If-None-Match": '"0"', "If-Modified-Since": "Fri, 01 Jan 2100 00:00:00 GMT"}
    assert service.http.get(path, headers=earlier_release).status_code == 200


@pytest.mark.parametrize("path", ["index.html", "", "js", "js/..%2Findex.html", "..%2Fmain.py"])
def test_nothing_else_is_served(service, path):
    response = service.http.get(f"/static/{path}")
    assert (response.status_code, response.json()["code"]) == (404, "not_found")


def test_no_script_parses_text_as_markup():
    parsing = re.compile(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|DOMParser|srcdoc")
    scripts = list(STATIC.rglob("*.js"))
    assert scripts
    assert [path.name for path in scripts if parsing.search(path.read_text())] == []
