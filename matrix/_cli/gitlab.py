"""A plan as a GitLab child pipeline."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from kernelmatrix._results.folder import JUNIT

_CACHE = ".kernelmatrix-cache"


def gitlab_pipeline(jobs: Sequence[Mapping[str, Any]], merge: str, report: str) -> str:
    """A child inherits nothing from its parent but variables, so those choose the image and the set-up."""
    pipeline: dict[str, Any] = {
        # Without a rule, GitLab leaves every job out when the parent is a merge request's pipeline.
        "workflow": {"rules": [{"if": '$CI_PIPELINE_SOURCE == "parent_pipeline"'}]},
        "stages": ["test", "merge"],
        "variables": {
            "KERNELMATRIX_IMAGE": "python:3.12",
            "KERNELMATRIX_SETUP": "pip install .",
            "KERNELMATRIX_CACHE": f"$CI_PROJECT_DIR/{_CACHE}",
        },
        "default": {"image": "$KERNELMATRIX_IMAGE", "before_script": ['eval "$KERNELMATRIX_SETUP"']},
    }
    for job in jobs:
        pipeline[job["name"]] = {
            "stage": "test",
            **({"tags": [job["target"]]} if job["device"] == "gpu" else {}),
            "script": [job["command"]],
            "cache": {"key": f"kernelmatrix-{job['name']}", "paths": [_CACHE], "when": "always"},
            "artifacts": {"paths": [job["out"]], "when": "always"},
        }
    # A later stage gets the artifacts of every job before it, where `needs` would stop at 50 jobs.
    pipeline["merge"] = {
        "stage": "merge",
        "when": "always",
        "script": [merge],
        "artifacts": {"paths": [report], "reports": {"junit": f"{report}/{JUNIT}"}, "when": "always"},
    }
    return yaml.safe_dump(pipeline, sort_keys=False, width=sys.maxsize)
