"""Three nodes over two shards, while nodes and databases fail. RUNFACTS names the binary."""

import json
import tempfile
import threading
import time
import unittest
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from databases import ClickHouse, Databases, Postgres, free_port, wait_for
from nodes import Node, Senders, runfacts
from workload import Workload


class Cluster(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.folder.chmod(0o755)
        self.databases = Databases(self.folder)
        self.addCleanup(self.databases.stop)
        self.databases.start()
        self.config = self.folder / "cluster.toml"
        self.config.write_text(self.databases.config("faults"))

    def start(self, more: str = "") -> None:
        """`{node}` in `more` is each node's number."""
        key = runfacts("key", "create", "--config", self.config, "--tenant", "default", "--role", "admin").strip()
        self.nodes = []
        for number in range(3):
            config = self.folder / f"{number}.toml"
            config.write_text(self.config.read_text() + more.format(node=number))
            self.nodes.append(Node(config, key))
            self.addCleanup(self.nodes[-1].kill)
        for node in self.nodes:
            node.wait_until_ready()

    def turn(self) -> str:
        """The epoch of the turn that is under way, if one is."""
        return self.databases.postgres.query("faults", "SELECT epoch FROM leases WHERE name = 'fold 0' AND expires > 0")

    def pause_in_its_turn(self) -> tuple[Node, str]:
        for attempt in range(300):
            node = self.nodes[attempt % len(self.nodes)]
            wait_for("a turn", lambda: bool(self.turn()))
            node.pause()
            turn, until = self.turn(), time.monotonic() + 4
            while turn and self.turn() == turn:
                if time.monotonic() > until:
                    return node, turn
            node.resume()
        self.fail("no node was caught in its turn")

    def restart(self, server: Postgres | ClickHouse, name: str, senders: Senders) -> None:
        deferred = senders.deferred
        server.kill()
        for node in self.nodes:
            wait_for(f"/readyz to name {name}", lambda node=node: name in node.call("/readyz")[1], 30)
            self.assertEqual([node.call(path)[0] for path in ("/readyz", "/healthz")], [503, 200])
            self.assertNotIn("127.0.0.1", node.call("/readyz")[1])
        wait_for("a refusal", lambda: senders.deferred > deferred)
        server.start()
        for node in self.nodes:
            node.wait_until_ready()
        senders.wait_for_more()

    def suffer(self, senders: Senders) -> None:
        self.addCleanup(setattr, senders, "is_abandoned", True)
        senders.wait_for_more()
        node, turn = self.pause_in_its_turn()
        node.kill()
        wait_for("another node to fold", lambda: self.turn() not in ("", turn), 60)
        node.start()
        node.wait_until_ready()

        node, turn = self.pause_in_its_turn()
        wait_for("another node to fold", lambda: self.turn() not in ("", turn), 60)
        senders.wait_for_more()
        node.resume()
        senders.wait_for_more()

        self.restart(self.databases.postgres, "PostgreSQL", senders)
        for shard in self.databases.shards:
            self.restart(shard, "ClickHouse", senders)

    def assert_totals(self, senders: Senders, truth: Mapping[str, int]) -> None:
        senders.join()
        self.assertEqual(senders.failures, [])
        waiting = "SELECT count(*) FROM changes WHERE key % 2 = 1"
        wait_for("the fold", lambda: self.databases.postgres.query("faults", waiting) == "0")
        for node in self.nodes:
            (total,) = node.get("/stats")["groups"]
            found = {name: total[name] for name in ("runs", "spans", "model_calls", "input_tokens", "output_tokens")}
            found["failed"] = total["status"].get("failed", 0)
            self.assertEqual(found, {name: truth[name] for name in found})
        audit = ["evidence", "audit", "--url", node.url, "--api-key", node.key]
        runfacts(*audit, "--key", node.get("/evidence/key")["key"])


class Faults(Cluster):
    def test_totals_and_evidence_are_exact_after_each_kind_of_fault(self) -> None:
        self.start()
        workload = Workload()
        senders = Senders(self.nodes, workload.requests(), rest=0.15)
        self.suffer(senders)
        workload.enough.set()
        self.assert_totals(senders, workload.totals)

        node, tasks = self.nodes[0], workload.totals["tasks"]
        sql = """SELECT (SELECT count(*) FROM runs WHERE task_succeeded) AS tasks, count(*) AS actions,
                 count(*) FILTER (WHERE effect = 'confirmed') AS confirmed FROM actions"""
        answer = node.call("/api/v1/sql", "application/json", json.dumps({"sql": sql}).encode(), timeout=120)[1]
        self.assertEqual(json.loads(answer).get("rows"), [[tasks] * 3], answer)
        # Folding an action again adds an entry only if its last one was stale.
        size = node.get("/evidence/checkpoint")["size"]
        again = json.dumps([workload.step(task, 2) for task in range(tasks)]).encode()
        self.assertEqual(node.call("/api/v1/events", "application/json", again, timeout=120)[0], 200)
        self.assertEqual(node.get("/evidence/checkpoint")["size"], size)
        for shard in self.databases.shards:
            self.assertGreater(int(shard.query("SELECT count() FROM faults.summaries")), tasks // 2)
        print(f"\n{dict(workload.totals)}, {senders.deferred} requests deferred")

    def test_a_notice_is_not_lost_with_a_sender_that_stalls(self) -> None:
        notices, stalled, test = [], [], self

        class Receiver(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                sender = int(self.path[1:])
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if not stalled:
                    # This notice never arrives, and its sender does not learn so.
                    test.nodes[sender].pause()
                    stalled.append(sender)
                    return
                notices.extend(alert["id"] for alert in body["data"]["alerts"])
                self.send_response(204)
                self.end_headers()

        receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        self.addCleanup(receiver.server_close)
        url = f"http://127.0.0.1:{receiver.server_port}/{{node}}"
        hook = f'format = "webhook"\nurl = "{url}"\nsecret = "{"A" * 44}"\n'
        self.start(f'[alerts]\nevery = "1s"\n[alerts.receivers.hook]\n{hook}')

        def act_despite_denial(node: Node, agent: str) -> None:
            steps = [
                {"event_name": "agent.run.admitted", "agent": agent},
                {"event_name": "agent.action.decided", "action_id": agent, "decision": "deny"},
                {"event_name": "agent.action.started", "action_id": agent, "effect_class": "write"},
            ]
            body = json.dumps([step | {"run_id": agent} for step in steps]).encode()
            self.assertEqual(node.call("/api/v1/events", "application/json", body)[0], 200)

        act_despite_denial(self.nodes[0], "first")
        wait_for("the first alert", lambda: bool(stalled))
        act_despite_denial(self.nodes[stalled[0] - 1], "second")
        wait_for("another node to send both", lambda: len(notices) == 2)
        self.nodes[stalled[0]].resume()
        time.sleep(8)
        firing = sorted(alert["id"] for alert in self.nodes[stalled[0]].get("/alerts")["alerts"])
        self.assertEqual((sorted(notices), len(firing)), (firing, 2))

    def test_an_erasure_is_not_complete_while_a_standby_keeps_its_rows(self) -> None:
        primary, standby = self.databases.postgres, Postgres(self.folder / "standby", free_port())
        standby.folder.mkdir()
        copy = ["--pgdata=data", "--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast"]
        standby.run("pg_basebackup", "--dbname", primary.url, "--no-sync", *copy)
        with open(standby.folder / "data/postgresql.auto.conf", "a") as settings:
            settings.write("hot_standby_feedback = on\n")
        self.addCleanup(standby.kill)
        standby.start()
        wait_for("its feedback", lambda: bool(primary.query("faults", "SELECT xmin FROM pg_replication_slots")))
        standby.kill()

        self.start()
        node, run = self.nodes[0], {"event_name": "agent.run.admitted", "run_id": "r"}
        for path, body in [("events", run), ("erasures", {"run": "r"})]:
            self.assertEqual(node.call(f"/api/v1/{path}", "application/json", json.dumps(body).encode(), 60)[0], 200)
        wait_for("the cause", lambda: any("replication slot" in node.log.read_text() for node in self.nodes))
        self.assertEqual(node.get("/erasures/1")["state"], "hidden")
        primary.query("faults", "SELECT pg_drop_replication_slot('standby')")
        wait_for("the report", lambda: node.get("/erasures/1")["state"] == "complete")
