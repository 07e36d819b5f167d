"""The app factory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from prometheus_client import CollectorRegistry

from api import VERSION, openapi, problems
from api.auth import Guard, keys_of
from api.observe import Observe
from api.prefix import UnderPrefix
from api.routes import catalog, datasets, jobs, models, operations, page, probes
from service.core.settings import Settings
from service.runtime import Runtime


def create_app(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.runtime = Runtime(settings)
        async with app.state.runtime:
            yield

    app = FastAPIOffline(
        title="Nearkin",
        version=VERSION,
        lifespan=lifespan,
        # `page` serves /docs, from the copy of Swagger UI that this mounts.
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.settings = settings
    app.state.registry = CollectorRegistry()
    # First, as routes are tried in order.
    app.router.routes[:0] = operations.routes
    app.include_router(datasets.router)
    app.include_router(models.router)
    app.include_router(jobs.router)
    app.include_router(catalog.router)
    app.include_router(probes.router)
    app.include_router(page.router)
    problems.install(app)
    app.openapi = cache(lambda: openapi.build(app))  # type: ignore[method-assign]
    app.add_middleware(Guard, owners=keys_of(settings), origins=settings.allowed_origins)
    if settings.allowed_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )
    if settings.root_path:
        app.add_middleware(UnderPrefix, prefix=settings.root_path)
    app.add_middleware(Observe, registry=app.state.registry)
    return app
