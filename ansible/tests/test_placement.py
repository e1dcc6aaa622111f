import pathlib
import random
import sys
import unittest

from ansible.errors import AnsibleFilterError

sys.path.insert(0, str(pathlib.Path(__file__).parents[1] / "roles/ramswap/filter_plugins"))
import placement  # noqa: E402

GIB = 1 << 30


class Cluster:
    """Stands in for the hosts' facts, and for what a run makes of a placement."""

    def __init__(self, **lendable):
        self.hosts, self.targets, self.clients = {}, [], []
        for name, gib in lendable.items():
            self.add_target(name, gib)

    def facts(self, name, fabric="InfiniBand"):
        ports = [{"guid": f"{name}-port", "fabric": fabric}]
        return self.hosts.setdefault(name, {"ramswap_host": {"ports": ports, "stored": []}})["ramswap_host"]

    def add_target(self, name, gib, fabric="InfiniBand"):
        self.facts(name, fabric)["target"] = {"name": name, "lendable_bytes": gib * GIB, "available_bytes": 9999 * GIB, "clients": []}
        self.targets.append(name)

    def want(self, name, size, copies=1):
        self.facts(name)
        self.hosts[name]["ramswap_wish"] = {"size": size, "copies": copies, "encrypt": True}
        self.clients = sorted({*self.clients, name})

    def plan(self, reached=None):
        return placement.place(self.hosts, self.targets, self.clients, reached or list(self.hosts))

    def run(self):
        plan = self.plan()
        for host, lends in plan["lends"].items():
            self.facts(host)["target"]["clients"] = [
                {"name": lend["name"], "ports": lend["ports"], "size_bytes": int(lend["size"].removesuffix("GiB")) * GIB} for lend in lends]
        for host, targets in plan["borrows"].items():
            self.facts(host)["stored"] = targets
        return {host: set(targets) for host, targets in plan["borrows"].items()}


class PlacementTest(unittest.TestCase):
    def refuses(self, pattern, work):
        with self.assertRaisesRegex(AnsibleFilterError, pattern):
            work()

    def test_clients_go_where_most_ram_is_free(self):
        cluster = Cluster(a=100, b=60, c=500)
        cluster.facts("c")["target"]["available_bytes"] = 10 * GIB
        for name, size in {"n1": "20GiB", "n2": "50GiB", "n3": "30GiB"}.items():
            cluster.want(name, size)
        self.assertEqual(cluster.run(), {"n2": {"a"}, "n3": {"b"}, "n1": {"a"}})

    def test_new_hosts_move_no_client_and_no_target_lends_too_much(self):
        for seed in range(200):
            draw, cluster, before = random.Random(seed), Cluster(a=400, b=300, c=350), {}
            for step in range(12):
                if draw.random() < 0.3:
                    cluster.add_target(f"{draw.choice('az')}{step}", draw.randint(1, 900))
                else:
                    name = draw.choice([f"n{step}", draw.choice(cluster.targets)])
                    if name not in cluster.clients:
                        cluster.want(name, f"{draw.randint(1, 24)}GiB", draw.randint(1, 2))
                after = cluster.run()
                self.assertEqual({host: after[host] for host in before}, before, seed)
                for host, targets in after.items():
                    self.assertEqual(len(targets - {host}), cluster.hosts[host]["ramswap_wish"]["copies"], seed)
                for host in cluster.targets:
                    target = cluster.facts(host)["target"]
                    self.assertLessEqual(sum(client["size_bytes"] for client in target["clients"]), target["lendable_bytes"], seed)
                self.assertFalse([lend for lends in cluster.plan()["lends"].values() for lend in lends if lend["differs"]], seed)
                before = after

    def test_a_further_copy_joins_the_live_swap(self):
        cluster = Cluster(a=10, b=20)
        cluster.want("n", "8GiB")
        cluster.run()
        cluster.want("n", "8 G", copies=2)
        plan = cluster.plan()
        self.assertEqual(plan["borrows"]["n"], ["b", "a"])
        self.assertEqual([plan["lends"][host][0]["differs"] for host in "ab"], [True, False])

    def test_a_client_that_was_added_by_hand_keeps_its_name_and_ports(self):
        cluster = Cluster(a=10, b=20)
        cluster.facts("a")["target"]["clients"] = [{"name": "old", "ports": ["spare", "n-port"], "size_bytes": GIB}]
        cluster.want("n", "2Gi")
        lend, = cluster.plan()["lends"]["a"]
        self.assertEqual((lend["name"], lend["ports"], lend["differs"]), ("old", ["spare", "n-port"], True))

    def test_only_a_shared_fabric_counts(self):
        cluster = Cluster(a=10)
        cluster.add_target("b", 99, "RoCE")
        cluster.want("n", "1GiB")
        self.assertEqual(cluster.plan()["borrows"]["n"], ["a"])
        cluster.facts("n")["ports"].append({"guid": "onboard", "fabric": "RoCE"})
        cluster.want("n", "1GiB", copies=2)
        self.assertEqual([lends[0]["ports"] for lends in cluster.plan()["lends"].values()], [["n-port"], ["onboard"]])

    def test_what_cannot_be_placed_is_refused(self):
        for pattern, size, copies in [
            ("ramswap_size is '16'", 16, 1), ("ramswap_size is '25%'", "25%", 1), ("ramswap_copies is '5'", "1GiB", 5),
            ("needs 3 targets", "1GiB", 3), ("needs 15360 MiB more on a, which has room for 10240", "15GiB", 2),
        ]:
            cluster = Cluster(a=10, b=20)
            cluster.want("n", size, copies)
            self.refuses(pattern, cluster.plan)

    def test_nothing_is_moved_or_removed_on_a_guess(self):
        cluster = Cluster(a=10, b=20, c=5)
        cluster.want("n", "1GiB", copies=2)
        cluster.run()
        self.refuses("the target b has failed or was left out", lambda: cluster.plan(reached=["a", "c", "n"]))
        cluster.want("n", "1GiB", copies=1)
        self.refuses("the role removes nothing", cluster.plan)
        cluster.targets.remove("b")
        self.refuses("n swaps to b, which is not among", cluster.plan)
        cluster.facts("c")["target"]["name"] = "a"
        self.refuses("both have the host name a", cluster.plan)
