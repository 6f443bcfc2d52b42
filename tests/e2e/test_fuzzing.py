"""Requests generated from our own OpenAPI document never get a 5xx. FUZZ_EXAMPLES sets how many."""

import os
import subprocess
import sys
from pathlib import Path

from tests.e2e.study import Study, customers

CONFIGURATION = """
[parameters]
"query.wait" = 0
"path.dataset_id" = "{dataset_id}"
"path.holdout_id" = "{dataset_id}"
"path.report_id" = "{report_id}"
"""


def test_schemathesis_finds_no_server_error(stack, client, tmp_path):
    study = Study(client).declare()
    study.judge(customers())
    ids = client.evaluation(study.model).model_dump(include={"dataset_id", "report_id"})
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION.format(**ids))
    options = {
        "--url": stack.url,
        "--header": f"Authorization: Bearer {stack.tokens['steward']}",
        "--checks": "not_a_server_error",
        "--phases": "fuzzing",
        "--max-examples": os.environ.get("FUZZ_EXAMPLES", "3"),
        "--seed": "1",
        "--suppress-health-check": "all",
        # An erasure would change every later report on the stack that the other tests share.
        "--exclude-name": "POST /v1/erasures",
        # Their bodies are exports, which cannot be generated.
        "--exclude-path-regex": "^/v1/audit/restore(/timestamps)?$",
    }
    document = Path(__file__).parents[2] / "contracts/openapi.json"
    command = [Path(sys.executable).with_name("schemathesis"), "run", document]
    command += [f"{name}={value}" for name, value in options.items()]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-6000:]
