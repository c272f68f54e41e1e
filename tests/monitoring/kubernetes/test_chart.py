"""Installs the chart and reads back what the API server has stored."""

import json
import os
import re
import textwrap
import unittest
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from api_server import ApiServer

ROOT = Path(__file__).resolve().parents[3]
CHART = str(ROOT / "packaging/kubernetes/gputally")
IMAGE = "--set=image.repository=example.invalid/gputally"
EVERYTHING = {
    "image": {"tag": "1", "pullSecrets": [{"name": "pull"}]},
    "runtimeClassName": "",
    "port": 9400,
    "config": {"memory": {"fraction": 0.9}},
    "webConfigSecret": "web",
    "host": {"containerLogs": False, "passwd": False, "stateDirectory": "", "kernelLog": True},
    "nodeSelector": {"nvidia.com/gpu.present": "true"},
    "priorityClassName": "system-node-critical",
    "podLabels": {"team": "a"},
    "podAnnotations": {"note": "b"},
    "podMonitor": {
        "enabled": True,
        "labels": {"release": "prometheus"},
        "endpoint": {
            "scheme": "https",
            "relabelings": [{"action": "replace", "targetLabel": "site", "replacement": "x"}],
        },
    },
    "rules": {"enabled": True, "labels": {"release": "prometheus"}},
}


def stand_in_definition(kind: str) -> str:
    """The Prometheus Operator's kind, with no schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return json.dumps(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.monitoring.coreos.com"},
            "spec": {
                "group": "monitoring.coreos.com",
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
            },
        }
    )


class ChartTest(unittest.TestCase):
    server: ApiServer

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.server = ApiServer(stack)
        run = cls.server.run
        if definitions := os.environ.get("GPUTALLY_TEST_OPERATOR_CRDS"):
            run("kubectl", "create", "-f", os.path.abspath(definitions))
        else:
            for kind in ("PodMonitor", "PrometheusRule"):
                run("kubectl", "create", "-f-", text=stand_in_definition(kind))
        run("kubectl", "wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        (cls.server.directory / "everything.json").write_text(json.dumps(EVERYTHING))
        run("helm", "install", "plain", CHART, IMAGE)
        run("helm", "install", "full", CHART, IMAGE, "--values=everything.json")

    def stored(self, kind: str, release: str) -> Any:
        return json.loads(self.server.run("kubectl", "get", kind, f"{release}-gputally", "-ojson"))

    def pod(self, release: str) -> Any:
        return self.stored("daemonset", release)["spec"]["template"]["spec"]

    def test_passes_helm_lint_and_has_no_unknown_field(self) -> None:
        for values in ([IMAGE], [IMAGE, "--values=everything.json"]):
            self.server.run("helm", "lint", "--strict", CHART, *values)
            manifest = self.server.run("helm", "template", CHART, *values)
            self.server.run(
                "kubectl", "create", "--dry-run=server", "--validate=strict", "-f-", text=manifest
            )

    def test_has_the_version_of_the_program(self) -> None:
        version = re.findall(r"gputally VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
        image = self.pod("plain")["containers"][0]["image"]
        self.assertEqual(image, f"example.invalid/gputally:{version}")

    def test_names_a_missing_or_misspelt_value(self) -> None:
        for values, cause in (([], "image.repository"), ([IMAGE, "--set=rule.on=true"], "'rule'")):
            outcome = self.server.attempt("helm", "template", CHART, *values)
            self.assertNotEqual(outcome.returncode, 0)
            self.assertIn(cause, outcome.stderr)

    def test_the_daemon_breaks_the_restricted_standard_only_by_host_pids_and_paths(self) -> None:
        self.server.run("kubectl", "create", "namespace", "strict")
        label = "pod-security.kubernetes.io/warn=restricted"
        self.server.run("kubectl", "label", "namespace", "strict", label)
        stateless = "--set=host.stateDirectory="
        manifest = self.server.run(
            "helm", "template", CHART, IMAGE, stateless, "--namespace=strict"
        )
        warning = self.server.attempt("kubectl", "create", "-f-", text=manifest).stderr
        breaches = re.sub(r" \(.*?\)", "", warning.partition('latest": ')[2]).strip()
        self.assertEqual(breaches, "host namespaces, restricted volume types", warning)
        self.assertIn("host namespaces (hostPID=true)", warning)
        mounts = self.pod("plain")["containers"][0]["volumeMounts"]
        writable = [mount["name"] for mount in mounts if not mount.get("readOnly")]
        self.assertEqual(writable, ["run", "state"])

    def test_gives_the_daemon_a_host_directory_by_chown_alone(self) -> None:
        pod = self.pod("plain")
        (init,), (daemon,) = pod["initContainers"], pod["containers"]
        (volume,) = (volume for volume in pod["volumes"] if volume["name"] == "state")
        self.assertEqual(volume["hostPath"]["type"], "DirectoryOrCreate")
        mount = {"name": "state", "mountPath": "/var/lib/gputally"}
        self.assertEqual(init["volumeMounts"], [mount])
        self.assertIn(mount, daemon["volumeMounts"])
        owner = "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
        self.assertEqual(init["command"], ["chown", owner, mount["mountPath"]])
        context = init["securityContext"]
        self.assertEqual((context["runAsUser"], context["runAsNonRoot"]), (0, False))
        self.assertEqual(context["capabilities"], {"drop": ["ALL"], "add": ["CHOWN"]})
        self.assertNotIn("--state.directory=", daemon["args"])
        self.assertIn("--state.directory=", self.pod("full")["containers"][0]["args"])

    def test_refuses_to_chown_a_directory_that_is_not_its_own(self) -> None:
        value = "--set=host.stateDirectory=/var/lib"
        outcome = self.server.attempt("helm", "template", CHART, IMAGE, value)
        self.assertNotEqual(outcome.returncode, 0)
        self.assertIn("stateDirectory", outcome.stderr)

    def test_reads_the_kernel_log_only_on_request_and_through_another_container(self) -> None:
        plain, full = self.pod("plain"), self.pod("full")
        self.assertNotIn("privileged", json.dumps(plain))
        self.assertIn("--path.kmsg=", plain["containers"][0]["args"])
        (init,), (daemon, copier) = full["initContainers"], full["containers"]
        self.assertEqual(daemon["securityContext"], plain["containers"][0]["securityContext"])
        self.assertTrue(copier["securityContext"]["privileged"])
        self.assertIn("--path.kmsg=/run/kmsg/fifo", daemon["args"])
        for container in (init, copier):
            self.assertIn("/run/kmsg/fifo", container["command"][-1])
        for container in (daemon, copier):
            mount = {"name": "kmsg", "mountPath": "/run/kmsg", "readOnly": True}
            self.assertIn(mount, container["volumeMounts"])
        own = "--set=config.path.kmsg=/elsewhere"
        self.assertNotIn("--path.kmsg", self.server.run("helm", "template", CHART, IMAGE, own))

    def test_sees_every_gpu_and_asks_the_scheduler_for_none(self) -> None:
        pod = self.pod("plain")
        container = pod["containers"][0]
        self.assertEqual(pod["runtimeClassName"], "nvidia")
        self.assertIn({"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}, container["env"])
        self.assertNotIn("nvidia", json.dumps(container["resources"]))

    def test_probes_avoid_http_when_it_is_guarded(self) -> None:
        for probe in ("livenessProbe", "readinessProbe"):
            self.assertIn("httpGet", self.pod("plain")["containers"][0][probe])
            self.assertIn("exec", self.pod("full")["containers"][0][probe])
        allow = "--set=config.web.allow={10.0.0.0/8}"
        self.assertNotIn("httpGet", self.server.run("helm", "template", CHART, IMAGE, allow))

    def test_rules_are_those_of_the_rule_files(self) -> None:
        head = "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {name: a}\n"
        groups = []
        for name in ("alerts.yml", "recording.yml"):
            rules = textwrap.indent((ROOT / "packaging/prometheus" / name).read_text(), "  ")
            parsed = self.server.run(
                "kubectl",
                "create",
                "--dry-run=client",
                "-ojson",
                "-f-",
                text=f"{head}spec:\n{rules}",
            )
            groups += json.loads(parsed)["spec"]["groups"]
        self.assertEqual(self.stored("prometheusrule", "full")["spec"]["groups"], groups)

    def test_prometheus_leaves_none_of_the_exporters_pod_labels_on_the_target(self) -> None:
        endpoint = self.stored("podmonitor", "full")["spec"]["podMetricsEndpoints"][0]
        relabelings = json.dumps(endpoint["relabelings"]).replace("Label", "_label")
        from_the_operator = {
            "__meta_kubernetes_pod_node_name": "node7",
            "job": "default/full-gputally",
            "namespace": "default",
            "pod": "full-gputally-abcde",
            "container": "gputally",
        }
        job = {
            "job_name": "monitor",
            "static_configs": [{"targets": ["127.0.0.1:9400"], "labels": from_the_operator}],
            "relabel_configs": json.loads(relabelings),
        }
        (self.server.directory / "scrape.yml").write_text(json.dumps({"scrape_configs": [job]}))
        (target,) = json.loads(
            self.server.run(
                "promtool", "check", "service-discovery", "--timeout=5s", "scrape.yml", "monitor"
            )
        )
        labels = {name: value for name, value in target["labels"].items() if name[0] != "_"}
        self.assertEqual(labels, {"instance": "node7", "job": "gputally", "site": "x"})
