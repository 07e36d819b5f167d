"""The page at `/`, whose static files use the public API like any other client, and `/docs`."""

from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "page"
# Browsers refuse a module of the wrong type, and some systems' own tables have .js wrong.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".csv": "text/csv",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@cache
def _files() -> dict[str, Path]:
    """Only a name in here is served, so no path can lead out of the folder."""
    paths = (path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path for path in paths}


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/page/{name:path}")
def page_file(name: str) -> Response:
    if (path := _files().get(name)) is None:
        raise HTTPException(404)
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])


@router.get("/docs")
def docs() -> Response:
    """Without the page's policy, under which Swagger UI can't run."""
    return Response(_files()["docs.html"].read_bytes(), media_type="text/html")
