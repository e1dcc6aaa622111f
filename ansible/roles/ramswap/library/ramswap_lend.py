#!/usr/bin/python3
"""Declares clients on a target, and returns the config that each of them needs."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.ramswap import change, output_of


def main() -> None:
    module = AnsibleModule(supports_check_mode=True, argument_spec={"clients": {"type": "list", "elements": "dict", "required": True}})
    changed: list[str] = []
    configs: dict[str, Any] = {}
    for client in module.params["clients"]:
        if module.check_mode:
            differs = client["differs"]
        else:
            differs = change(module, "ramswap-target", "add", client["name"], ",".join(client["ports"]), client["size"])
        if differs:
            changed.append(f"{client['name']}: {client['size']}")
        if module.check_mode and not client["declared"]:
            configs[client["host"]] = ""  # its secret has yet to be drawn
        else:
            flags = [] if client["encrypt"] else ["--encrypt=false"]
            configs[client["host"]] = output_of(module, "ramswap-target", "client-config", client["name"], *flags)
    module.exit_json(changed=bool(changed), configs=configs, diff={"prepared": "".join(line + "\n" for line in changed)})


if __name__ == "__main__":
    main()
