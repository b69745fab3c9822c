"""The OpenAPI document, tried with tools that read it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.service.conftest import missing

NODE_MODULES = Path(__file__).parent / "typescript" / "node_modules"


def test_no_request_gets_a_500_or_an_undocumented_answer(client, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = [
        f"--checks={checks}",
        "--max-examples=8",
        "--seed=1",
        "--exclude-path=/v1/unlearn",  # each success rebuilds the model in a new process
        "--phases=fuzzing",
        "--no-color",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json", *options]
    result = subprocess.run(
        [*command, "--suppress-health-check=all"], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert client.metric("decisions_total") > 0


TYPESCRIPT = """
import createClient from "openapi-fetch";
import type { paths } from "./bandwood.js";

const { POST, GET } = createClient<paths>({ baseUrl: "URL" });
const { data } = await POST("/v1/recommend", { body: { context: { device: "phone", basket: 31.5 } } });
await POST("/v1/reward", { body: { decision: data!.id, item: data!.items[0].id } });
const stored = await GET("/v1/decisions/{id}", { params: { path: { id: data!.id } } });
console.log(JSON.stringify([stored.data!.request.context, Object.values(stored.data!.rewards)]));
await POST("/v1/events", { body: { events: [{ user: "u17", item: "p1", kind: "view" }] } });
await POST("/v1/recommend", { body: { user: 17, pin: { p1: 0 }, where: {}, fields: ["title"] } });
// @ts-expect-error
export const itemless = () => POST("/v1/events", { body: { events: [{ user: "u17" }] } });
// @ts-expect-error
export const wrong = () => POST("/v1/recommend", { body: { k: "five" } });
"""


def test_a_generated_typescript_client_compiles_and_sends_a_context(client, tmp_path):
    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    if not (NODE_MODULES / "openapi-typescript").exists() or not shutil.which("node"):
        missing("openapi-typescript (`npm install --no-package-lock` in tests/service/typescript)")
    (tmp_path / "node_modules").symlink_to(NODE_MODULES)
    (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").content)
    (tmp_path / "shop.mts").write_text(TYPESCRIPT.replace("URL", str(client.base_url)))
    run("node_modules/.bin/openapi-typescript", "openapi.json", "-o", "bandwood.d.ts")
    run("node_modules/.bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "shop.mts")
    assert json.loads(run("node", "shop.mjs")) == [{"device": "phone", "basket": 31.5}, [1]]
