#!/usr/bin/python3
"""Starts Soft-RoCE if asked, and sets the fact ramswap_host: all that the placement needs to know of a host."""

from __future__ import annotations

import os
import socket
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.ramswap import ramswap

MIB = 1 << 20


def installed_version(module: Any, program: str) -> str:
    _, output, _ = module.run_command(["dpkg-query", "--show", "--showformat", "${db:Status-Status} ${Version}", program],
                                      expand_user_and_vars=False)
    status, _, version = str(output).partition(" ")
    return version if status == "installed" else ""


def package_to_install(module: Any, program: str, architecture: str) -> list[str]:
    """Return the offered file, unless its version or a later one is installed."""
    files = [path for path in module.params["offered"]
             if os.path.basename(path).startswith(program + "_") and path.endswith(f"_{architecture}.deb")]
    if len(files) != 1:
        module.fail_json(msg=f"ramswap_packages has {len(files)} packages of {program} for {architecture}, and needs one; "
                             f"build it with `make deb ARCH={architecture}`")
    offered = os.path.basename(files[0]).split("_")[1]
    is_older = module.run_command(["dpkg", "--compare-versions", installed_version(module, program), "lt", offered])[0] == 0
    return files if is_older else []


def memory(field: str) -> int:
    with open("/proc/meminfo") as meminfo:
        return next(int(line.split()[1]) * 1024 for line in meminfo if line.startswith(field + ":"))


def describe_target(module: Any, installed: bool) -> dict[str, Any]:
    target: dict[str, Any] = {"name": socket.gethostname().split(".")[0], "available_bytes": memory("MemAvailable")}
    if installed:
        declared = ramswap(module, "ramswap-target", "check")
        return {**target, "lendable_bytes": declared["lendable_bytes"], "clients": declared["clients"]}
    # These are the defaults of `reserve`.
    return {**target, "lendable_bytes": memory("MemTotal") - max(memory("MemTotal") // 10, 512 * MIB), "clients": []}


def start_soft_roce(module: Any, program: str, interface: str) -> bool:
    if not module.check_mode:
        return bool(ramswap(module, program, "init", "--soft-roce", interface)["changed"])
    return f" on {interface} " not in module.run_command([program, "id"])[1]


def main() -> None:
    module = AnsibleModule(supports_check_mode=True, argument_spec={
        "programs": {"type": "list", "elements": "str", "required": True},
        "offered": {"type": "list", "elements": "str", "required": True},
        "soft_roce": {"type": "str", "default": ""},
    })
    programs, interface = module.params["programs"], module.params["soft_roce"]
    architecture = module.run_command(["dpkg", "--print-architecture"], check_rc=True)[1].strip()
    to_install = [path for program in programs for path in package_to_install(module, program, architecture)]
    host: dict[str, Any] = {"to_install": to_install, "ports": None}
    changed = module.check_mode and bool(to_install)
    if to_install and not module.check_mode:  # the role installs them, and asks again
        module.exit_json(changed=False, ansible_facts={"ramswap_host": host})

    installed = [program for program in programs if installed_version(module, program)]
    for program in installed if interface else []:
        changed = start_soft_roce(module, program, interface) or changed
    # In check mode the ports stay unknown until the changes above have been made.
    if installed and not (module.check_mode and changed and module.run_command([installed[0], "id"])[0] != 0):
        host["ports"] = ramswap(module, installed[0], "id")["ports"]
    if "ramswap-target" in programs:
        host["target"] = describe_target(module, "ramswap-target" in installed)
    if "ramswap-client" in programs:
        stored = ramswap(module, "ramswap-client", "check")["targets"] if "ramswap-client" in installed else []
        host["stored"] = [target["name"] for target in stored]
    module.exit_json(changed=changed, ansible_facts={"ramswap_host": host})


if __name__ == "__main__":
    main()
