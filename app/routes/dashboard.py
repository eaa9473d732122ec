"""Serves the dashboard's files. Plotly's script comes from its Python package."""

import gzip
from functools import lru_cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI, Request, Response

from steadygraph.errors import NotFoundError

_STATIC = Path(__file__).parents[1] / "static"
# Stated here because the system's table may call a script plain text, which browsers refuse.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
# Plotly sets inline styles, and draws heat maps as data images.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    # Browsers ask every time, so that the scripts of two releases never meet.
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


def serve_dashboard(app: FastAPI) -> None:
    files = _static_files()

    @app.get("/", include_in_schema=False)
    def page(request: Request) -> Response:
        return _answer(request, _STATIC / "index.html")

    @app.get("/static/{name:path}", include_in_schema=False)
    def static_file(request: Request, name: str) -> Response:
        if name not in files:
            raise NotFoundError("The dashboard has no such file. It starts at /.")
        return _answer(request, files[name])


def _static_files() -> dict[str, Path]:
    """Requests are looked up in this table, so that no path is ever built from one."""
    plotly = find_spec("plotly")
    assert plotly is not None
    assert plotly.origin is not None
    return {
        path.relative_to(_STATIC).as_posix(): path
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES and path.suffix != ".html"
    } | {"plotly.min.js": Path(plotly.origin).parent / "package_data" / "plotly.min.js"}


@lru_cache(maxsize=256)
def _content(path: Path, _modified: int) -> tuple[str, bytes]:
    """The file's digest and its compressed bytes."""
    body = path.read_bytes()
    return blake2b(body, digest_size=12).hexdigest(), gzip.compress(body, 5, mtime=0)


def _answer(request: Request, path: Path) -> Response:
    digest, gzipped = _content(path, path.stat().st_mtime_ns)
    # From the bytes rather than the date, which images and package managers often fix.
    headers = _HEADERS | {"ETag": f'W/"{digest}"'}
    if digest in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    media_type = _MEDIA_TYPES[path.suffix]
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(gzipped, 200, headers | {"Content-Encoding": "gzip"}, media_type)
    return Response(path.read_bytes(), 200, headers, media_type)
