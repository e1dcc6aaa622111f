"""Decides which targets lend to which clients. It goes by what the hosts have declared already, so a client never moves."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Callable, Mapping, NoReturn

from ansible.errors import AnsibleFilterError

MIB = 1 << 20
MOST_COPIES = 4
# A target rounds a size down to whole pages, of which these are the largest.
LARGEST_PAGE = 64 << 10


def refuse(reason: str) -> NoReturn:
    raise AnsibleFilterError(reason)


@dataclass
class Target:
    host: str
    # name is what its clients call it.
    name: str
    # fabrics is None in check mode, until the host has its packages.
    fabrics: set[str] | None
    clients: list[dict[str, Any]]
    # room is what it can still lend.
    room: int


@dataclass
class Client:
    host: str
    size: str
    size_bytes: int
    copies: int
    encrypt: bool
    ports: list[dict[str, Any]] | None
    stored: list[str]
    targets: list[Target] = field(default_factory=list)

    def declaration_at(self, target: Target) -> dict[str, Any] | None:
        """Find it by its name, or else by a port, since it may have been added by hand under another."""
        guids = {port["guid"] for port in self.ports or []}
        matches = [declared for declared in target.clients if declared["name"] == self.host]
        matches += [declared for declared in target.clients if guids & set(declared["ports"])]
        return matches[0] if matches else None

    def ports_to(self, target: Target) -> list[str]:
        """A host with InfiniBand often has an Ethernet card too, which faces another network."""
        for fabric in ("InfiniBand", "RoCE"):
            guids = [port["guid"] for port in self.ports or [] if port["fabric"] == fabric]
            if guids and (target.fabrics is None or fabric in target.fabrics):
                return list(dict.fromkeys(guids))
        return []

    def can_use(self, target: Target) -> bool:
        return target.host != self.host and target not in self.targets and (self.ports is None or bool(self.ports_to(target)))


def read_target(host: str, facts: Mapping[str, Any]) -> Target:
    target = facts["target"]
    undeclared = target["lendable_bytes"] - sum(client["size_bytes"] for client in target["clients"])
    # A disk needs 1.6% more for its page tables, and leaves 64 MiB to spare.
    free = int((target["available_bytes"] - 64 * MIB) / 1.016)
    fabrics = None if facts["ports"] is None else {port["fabric"] for port in facts["ports"]}
    return Target(host, target["name"], fabrics, list(target["clients"]), min(undeclared, free))


def read_client(host: str, facts: Mapping[str, Any], wish: Mapping[str, Any]) -> Client:
    size, copies = str(wish["size"]).strip(), str(wish["copies"]).strip()
    match = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,12})?) ?([kmgt])i?b?", size.lower())
    if match is None:
        refuse(f"{host}: ramswap_size is {size!r}; give it an amount with a unit, such as 16GiB")
    if copies not in [str(count) for count in range(1, MOST_COPIES + 1)]:
        refuse(f"{host}: ramswap_copies is {copies!r}; give it a number from 1 to {MOST_COPIES}")
    size_bytes = int(Decimal(match[1]) * 1024 ** ("kmgt".index(match[2]) + 1))
    return Client(host, size, size_bytes, int(copies), str(wish["encrypt"]) == "True", facts["ports"], list(facts["stored"]))


def keep(client: Client, targets: list[Target]) -> None:
    """Give a client the targets that it has, with those that it has stored first, since a new copy joins their swap."""
    for name in client.stored:
        if all(target.name != name for target in targets):
            refuse(f"{client.host} swaps to {name}, which is not among ramswap_targets; add it there, or move the client by hand")
    own = [target for target in targets if target.name in client.stored or client.declaration_at(target)]
    client.targets = sorted(own, key=lambda target: target.name not in client.stored)
    if len(own) > client.copies:
        refuse(f"{client.host} is on {' and '.join(target.host for target in own)}, and ramswap_copies is {client.copies}; "
               "the role removes nothing, so raise that, or run `ramswap-client remove` there and `ramswap-target remove` on that target")
    for target in own:
        declared = client.declaration_at(target)
        # A shrink frees its RAM only later, so no other client may count on it.
        growth = client.size_bytes - (declared["size_bytes"] if declared else 0)
        if growth >= LARGEST_PAGE:
            take(client, target, growth)


def take(client: Client, target: Target, amount: int) -> None:
    if amount > target.room:
        refuse(f"{client.host} needs {amount // MIB} MiB more on {target.host}, which has room for {max(target.room, 0) // MIB} MiB; "
               "lower ramswap_size, or add a target")
    target.room -= amount


def spread(client: Client, targets: list[Target]) -> None:
    while len(client.targets) < client.copies:
        candidates = [target for target in targets if client.can_use(target)]
        if not candidates:
            refuse(f"{client.host} needs {client.copies} targets, and only {len(client.targets)} other hosts on its fabric are targets; "
                   "lower ramswap_copies, or add a target")
        roomiest = max(candidates, key=lambda target: target.room)
        take(client, roomiest, client.size_bytes)
        client.targets.append(roomiest)


def lending(client: Client, target: Target) -> dict[str, Any]:
    declared, ports = client.declaration_at(target), client.ports_to(target)
    if declared and set(ports) & set(declared["ports"]):  # a card that is out for the moment stays declared
        ports = list(dict.fromkeys([*declared["ports"], *ports]))
    differs = not declared or not 0 <= client.size_bytes - declared["size_bytes"] < LARGEST_PAGE or ports != list(declared["ports"])
    return {"host": client.host, "name": declared["name"] if declared else client.host, "ports": ports, "size": client.size,
            "encrypt": client.encrypt, "declared": bool(declared), "differs": differs}


def place(hostvars: Mapping[str, Any], target_hosts: list[str], client_hosts: list[str], reached: list[str]) -> dict[str, Any]:
    """Return what each target lends, and whom each client borrows from."""
    for host in target_hosts:
        if host not in reached:
            refuse(f"the target {host} has failed or was left out, so its clients are unknown and could be placed twice; "
                   "every run needs all targets, as with `--limit node1,ramswap_targets`")
    targets = [read_target(host, hostvars[host]["ramswap_host"]) for host in sorted(target_hosts)]
    for name in {target.name for target in targets}:
        if len(twins := [target.host for target in targets if target.name == name]) > 1:
            refuse(f"{' and '.join(twins)} both have the host name {name}, by which a client knows a target; rename one")
    clients = [read_client(host, hostvars[host]["ramswap_host"], hostvars[host]["ramswap_wish"]) for host in sorted(client_hosts)]
    for client in clients:
        keep(client, targets)
    for client in sorted(clients, key=lambda client: -client.size_bytes):
        spread(client, targets)
    return {
        "lends": {target.host: [lending(client, target) for client in clients if target in client.targets] for target in targets},
        "borrows": {client.host: [target.host for target in client.targets] for client in clients},
    }


def configs(hostvars: Mapping[str, Any], client: str, target_hosts: list[str]) -> list[dict[str, str]]:
    """Collect what the targets have printed for one client."""
    for host in target_hosts:
        if "configs" not in hostvars[host].get("ramswap_lent", {}):
            refuse(f"the target {host} has failed, so {client} is left as it is")
    return [{"name": hostvars[host]["ramswap_host"]["target"]["name"], "config": hostvars[host]["ramswap_lent"]["configs"][client]}
            for host in target_hosts]


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"ramswap_place": place, "ramswap_configs": configs}
