#!/usr/bin/python3
"""Stores targets on a client, each further one as a copy of the first, and waits for the swap."""

from __future__ import annotations

import pathlib
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.ramswap import change, ramswap


def would_change(module: Any, targets: list[dict[str, str]]) -> bool:
    for target in targets:
        stored = pathlib.Path("/etc/ramswap/client.d", target["name"] + ".toml")
        if not stored.exists() or stored.read_text().strip() != target["config"].strip():
            return True
    mirrors = {target["name"]: target["mirror"] for target in ramswap(module, "ramswap-client", "check")["targets"]}
    return len(targets) > 1 and not all(mirrors.get(target["name"]) for target in targets)


def main() -> None:
    module = AnsibleModule(supports_check_mode=True, argument_spec={
        "targets": {"type": "list", "elements": "dict", "required": True, "options": {
            "name": {"type": "str", "required": True},
            "config": {"type": "str", "required": True, "no_log": True},  # it has the client's secret
        }},
        "timeout": {"type": "int", "required": True},
    })
    targets = module.params["targets"]
    if module.check_mode:
        module.exit_json(changed=would_change(module, targets))
    changed = False
    for target in targets:
        place = [] if target is targets[0] else ["--copy-of", targets[0]["name"]]
        argv = ["ramswap-client", "add", "--timeout", str(module.params["timeout"]), *place, "-"]
        # run_command ends the text with a line break of its own.
        changed |= change(module, *argv, stdin=target["config"].strip())
    module.exit_json(changed=changed)


if __name__ == "__main__":
    main()
