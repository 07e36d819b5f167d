"""The `nearkin` command. Each command imports what it needs, so that `--help` is instant."""

import signal
import sys
from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Annotated

import typer
from pydantic import ValidationError

from api import VERSION, logs
from service.core.settings import Settings
from service.execution.kernel_cache import compiled_kernels

main = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can show local variables, which hold keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"Nearkin {VERSION}")
        raise typer.Exit


@main.callback()
def _nearkin(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """A clustering service: any metric under any algorithm, over HTTP."""


def _flag(name: str) -> Parameter:
    """A setting as a flag. It stays text, for `Settings` to parse as it parses the variable."""
    field = Settings.model_fields[name]
    default = f"; default {field.default}" if field.default else ""
    described = f"{' '.join(str(field.description).split())} [NEARKIN_{name.upper()}{default}]"
    option = typer.Option(help=described, metavar="VALUE")
    return Parameter(
        name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[str | None, option]
    )


def _with_settings(run: Callable[[Settings], None]) -> None:
    """Make `run` a command with a flag for every setting."""

    def command(**flags: str | None) -> None:
        given = {name: value for name, value in flags.items() if value is not None}
        try:
            settings = Settings(**given)  # type: ignore[arg-type]
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            hint = f"--{name.replace('_', '-')} or NEARKIN_{name.upper()}"
            raise typer.BadParameter(fault["msg"], param_hint=hint) from None
        logs.configure(settings.log_level)
        # Uvicorn raises the signal again after its clean shutdown, which is no failure.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        run(settings)

    names = sorted(Settings.model_fields, key=lambda name: name.startswith("max_"))
    flags = [_flag(name) for name in names]
    command.__signature__ = Signature(flags)  # type: ignore[attr-defined]
    command.__annotations__ = {flag.name: flag.annotation for flag in flags}
    main.command(run.__name__, help=run.__doc__)(command)


@_with_settings
def serve(settings: Settings) -> None:
    """Serve the API, the page and the docs."""
    from api.server import run_server

    with compiled_kernels():
        run_server(settings)


@_with_settings
def scheduler(settings: Settings) -> None:
    """Run the scheduler that joins API replicas to workers on other machines."""
    from service.execution.dask.commands import run_scheduler

    run_scheduler(settings)


@_with_settings
def worker(settings: Settings) -> None:
    """Compute for the scheduler at --scheduler."""
    from service.execution.dask.commands import run_worker

    with compiled_kernels():
        run_worker(settings)


@main.command("compile")
def compile_ahead() -> None:
    """Compile the kernels now, so that the first start doesn't have to."""
    with compiled_kernels():
        typer.echo("The kernels are compiled.")
