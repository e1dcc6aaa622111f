"""Runs ramswap's commands for the role's modules."""

from __future__ import annotations

import json
from typing import Any


def output_of(module: Any, *argv: str, stdin: str | None = None) -> str:
    """Return what a command prints, or fail the task with ramswap's own words."""
    code, output, errors = module.run_command(list(argv), data=stdin, expand_user_and_vars=False)
    if code != 0:
        module.fail_json(msg=errors.strip(), rc=code)
    return str(output)


def ramswap(module: Any, *argv: str, stdin: str | None = None) -> dict[str, Any]:
    """Return a command's JSON document."""
    document: dict[str, Any] = json.loads(output_of(module, *argv, "--json", stdin=stdin))
    return document


def change(module: Any, *argv: str, stdin: str | None = None) -> bool:
    """Run a command that declares a state, pass on what it has left to do, and return whether it changed anything."""
    changes = ramswap(module, *argv, stdin=stdin)
    for note in changes["pending"] + changes["warnings"]:
        module.warn(f"{note['reason']}; {note['fix']}")
    return bool(changes["changed"])
