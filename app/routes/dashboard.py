"""Serves the dashboard's files. Plotly's script comes from its Python package."""

from importlib.util import find_spec
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_STATIC = Path(__file__).parents[1] / "static"
# Plotly sets inline styles, and draws through data and blob images.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'"
)


def serve_dashboard(app: FastAPI) -> None:
    plotly = find_spec("plotly")
    assert plotly is not None and plotly.origin is not None
    plotly_script = Path(plotly.origin).parent / "package_data" / "plotly.min.js"

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}
        return FileResponse(_STATIC / "index.html", headers=headers)

    @app.get("/static/plotly.min.js", include_in_schema=False)
    async def plotting_library() -> FileResponse:
        return FileResponse(plotly_script, headers={"Cache-Control": "max-age=86400"})

    app.mount("/static", StaticFiles(directory=_STATIC))
