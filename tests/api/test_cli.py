import json
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from api.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture
def invoke(monkeypatch):
    """Run the command line up to where it would start serving, and return the settings too."""
    started = []
    monkeypatch.setattr("api.server.run_server", started.append)
    monkeypatch.setattr("api.logs.configure", lambda _: None)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("api.cli.compiled_kernels", nullcontext)
    return lambda *args, **env: (CliRunner().invoke(main, args, env=env), started)


def test_a_flag_beats_its_variable(invoke):
    _, [settings] = invoke("serve", "--port", "81", NEARKIN_PORT="82", NEARKIN_API_KEYS="a,b")
    assert (settings.port, settings.api_keys, settings.host) == (81, ["a", "b"], "127.0.0.1")


def test_a_bad_setting_is_named(invoke):
    result, started = invoke("serve", NEARKIN_MAX_CELLS="many")
    assert (result.exit_code, started) == (2, [])
    assert "--max-cells or NEARKIN_MAX_CELLS" in result.output


def test_the_variable_that_kubernetes_injects_is_no_port(invoke):
    _, [settings] = invoke("serve", NEARKIN_PORT="tcp://127.0.0.1:80")
    assert (settings.port, "port" in settings.model_fields_set) == (8000, False)


@pytest.mark.parametrize("accounts", ['{"a": ["secret"], "b": ["secret"]}', '{"a": []}', "secret"])
def test_bad_accounts_are_refused_without_showing_a_key(invoke, accounts):
    result, started = invoke("serve", NEARKIN_ACCOUNTS=accounts)
    assert (result.exit_code, started) == (2, [])
    assert "NEARKIN_ACCOUNTS" in result.output
    assert "secret" not in result.output


def test_a_new_key_is_printed_once(tmp_path, monkeypatch, capsys):
    from api.server import run_server
    from service.core.settings import Settings

    monkeypatch.setattr("uvicorn.Server.run", lambda server: setattr(server, "started", True))
    settings = Settings(host="0.0.0.0", data_dir=tmp_path)
    run_server(settings)
    key = (tmp_path / "api-key").read_text().strip()
    assert f"Bearer {key}" in capsys.readouterr().out
    run_server(settings)
    assert re.fullmatch(r"Requests need the API key in \S+api-key\.\n", capsys.readouterr().out)


@pytest.mark.slow
def test_a_server_logs_json_and_stops_cleanly(serving, tmp_path):
    with serving(tmp_path) as server:
        assert httpx.get(f"{server.url}/v1/jobs", timeout=60).status_code == 200
        cells = ["secret-cell", "other"]
        response = httpx.post(f"{server.url}/v1/distances", json=cells, timeout=60)
        assert response.status_code == 200
    assert server.process.returncode == 0
    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert response.headers["X-Request-ID"] in [line.get("request_id") for line in lines]
    assert "error" not in [line["level"] for line in lines]
    assert "secret" not in log


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_works_outside_the_checkout(serving, tmp_path, iris_csv, source):
    def uv(*args):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *args], cwd=tmp_path, check=True)

    if source == "wheel":
        uv("build", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    programs = tmp_path / "env" / "bin"
    uv("venv", "--python", sys.executable, "env")
    uv("pip", "install", "--python", programs / "python", "-c", ROOT / "constraints.txt", package)

    with serving(tmp_path, programs=programs) as server, httpx.Client(timeout=120) as http:
        assert "Compiling" in server.said
        result = http.post(
            f"{server.url}/v1/cluster?target=class&algorithm=kmeans&metric=view&k=3",
            files={"data": ("iris.csv", iris_csv)},
        ).json()
        assert result["scores"]["ari"] > 0.5
        page = http.get(server.url)
        assert "Nearkin" in page.text
        for asset in re.findall(r'(?:src|href)="([^"#:]+)"', page.text):
            assert http.get(page.url.join(asset)).status_code == 200, asset
