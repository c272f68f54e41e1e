"""Installs the chart and reads back what the API server has stored."""

import base64
import json
import os
import re
import shutil
import textwrap
import unittest
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from api_server import ApiServer
from prometheus_scrape import scrape

ROOT = Path(__file__).resolve().parents[3]
CHART = str(ROOT / "packaging/kubernetes/gputally")
IMAGE = "--set=image.repository=example.invalid/gputally"
# Every value that release 0.1.0 had.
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
DIGEST = "sha256:" + "0123456789abcdef" * 4
ZONE = {"key": "zone", "operator": "In", "values": ["a"]}
NAMED = {"key": "metadata.name", "operator": "In", "values": ["node7"]}
PLATFORM = {
    "image": {"digest": DIGEST},
    "commonLabels": {"owner": "platform"},
    "gpuOperator": {"enabled": True},
    "mig": {"enabled": True},
    "kubelet": {"podResourcesDirectory": "/var/lib/k0s/kubelet/pod-resources"},
    "hostPort": 9835,
    "extraArgs": ["--log.level=debug"],
    "extraEnv": [{"name": "NVIDIA_DRIVER_CAPABILITIES", "value": "utility"}],
    "extraVolumes": [{"name": "sss", "hostPath": {"path": "/var/lib/sss/pipes"}}],
    "extraVolumeMounts": [{"name": "sss", "mountPath": "/var/lib/sss/pipes"}],
    "podSecurityContext": {"runAsUser": 1000680000, "fsGroup": None},
    "securityContext": {"seLinuxOptions": {"type": "spc_t"}},
    "serviceAccountName": "monitor",
    "helperResources": {"limits": {"memory": "32Mi"}},
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": [ZONE]}, {"matchFields": [NAMED]}]
            }
        }
    },
    "updateStrategy": {"type": "OnDelete"},
    "minReadySeconds": 20,
    "service": {"annotations": {"note": "c"}},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "rules": {"enabled": True, "teamLabel": "example.com/costCenter"},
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
            for kind in ("PodMonitor", "ServiceMonitor", "PrometheusRule"):
                run("kubectl", "create", "-f-", text=stand_in_definition(kind))
        run("kubectl", "wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
        (cls.server.directory / "everything.json").write_text(json.dumps(EVERYTHING))
        (cls.server.directory / "platform.json").write_text(json.dumps(PLATFORM))
        run("helm", "install", "platform", CHART, IMAGE, "--values=platform.json")
        run("helm", "install", "plain", CHART, IMAGE)
        run("helm", "install", "full", CHART, IMAGE, "--values=everything.json")

    def stored(self, kind: str, release: str) -> Any:
        return json.loads(self.server.run("kubectl", "get", kind, f"{release}-gputally", "-ojson"))

    def pod(self, release: str) -> Any:
        return self.stored("daemonset", release)["spec"]["template"]["spec"]

    def token(self, release: str) -> bytes:
        get = ("kubectl", "get", "secret", f"{release}-gputally-token", "-ojsonpath={.data.token}")
        return base64.b64decode(self.server.run(*get))

    def rendered(self, *values: str) -> Any:
        """The pod's template."""
        return self.rendered_object("daemonset", *values)["spec"]["template"]

    def rendered_object(self, template: str, *values: str) -> Any:
        only = f"--show-only=templates/{template}.yaml"
        manifest = self.server.run("helm", "template", CHART, IMAGE, only, *values)
        create = ("kubectl", "create", "--dry-run=server", "-ojson", "-f-")
        return json.loads(self.server.run(*create, text=manifest))

    def refusal(self, *values: str) -> str:
        outcome = self.server.attempt("helm", "template", CHART, IMAGE, *values)
        self.assertNotEqual(outcome.returncode, 0, values)
        return outcome.stderr

    def test_passes_helm_lint_and_has_no_unknown_field(self) -> None:
        for values in ([IMAGE], [IMAGE, "--values=everything.json"], [IMAGE, "-fplatform.json"]):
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
        stateless = "--set=host.stateDirectory=,kubelet.enabled=false"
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
        (init,), (daemon, _) = pod["initContainers"], pod["containers"]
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
        (init,), (daemon, _, copier) = full["initContainers"], full["containers"]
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
        for key in ("web.allow", r"web\.allow"):
            allow = f"--set=config.{key}={{10.0.0.0/8}}"
            self.assertNotIn("httpGet", self.server.run("helm", "template", CHART, IMAGE, allow))

    def test_rules_are_those_of_the_rule_files(self) -> None:
        head = "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {name: a}\n"
        groups = []
        for name in ("alerts.yml", "recording.yml", "kubernetes.yml"):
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

    def test_the_team_label_is_spelt_as_kube_state_metrics_spells_it(self) -> None:
        rules = json.dumps(self.stored("prometheusrule", "platform")["spec"])
        self.assertIn("kube_pod_labels{label_example_com_cost_center!=", rules)
        self.assertNotIn("label_team", rules)

    def test_prometheus_names_only_owners_as_pods_and_gives_dcgm_series_both_spellings(
        self,
    ) -> None:
        pods = self.stored("podmonitor", "full")["spec"]["podMetricsEndpoints"][0]
        service = self.stored("servicemonitor", "platform")["spec"]["endpoints"][0]
        self.assertEqual(pods["relabelings"][:-1], service["relabelings"])
        self.assertEqual(pods["metricRelabelings"], service["metricRelabelings"])
        owner = {"namespace": "nlp", "pod": "chat-0", "container": "main"}
        labels = ",".join(f'{name}="{value}"' for name, value in owner.items())
        page = f"""
            DCGM_FI_DEV_GPU_UTIL{{gpu="0",{labels}}} 1
            DCGM_FI_DEV_GPU_UTIL{{gpu="1"}} 0
            gputally_owner_processes{{gpu="2",{labels}}} 1
        """
        from_the_operator = {
            "__meta_kubernetes_pod_node_name": "node7",
            "job": "default/full-gputally",
            "namespace": "default",
            "pod": "full-gputally-abcde",
            "container": "gputally",
        }
        series = scrape(textwrap.dedent(page), from_the_operator, pods, '{gpu!=""}')
        target = {"instance": "node7", "job": "gputally", "site": "x"}
        exported = {f"exported_{name}": value for name, value in owner.items()}
        self.assertCountEqual(
            series,
            [
                {"__name__": "DCGM_FI_DEV_GPU_UTIL", "gpu": "0"} | target | owner | exported,
                {"__name__": "DCGM_FI_DEV_GPU_UTIL", "gpu": "1"} | target,
                {"__name__": "gputally_owner_processes", "gpu": "2"} | target | owner,
            ],
        )

    def test_the_monitors_send_the_token_that_only_the_daemon_mounts(self) -> None:
        for release, kind, endpoints in (
            ("full", "podmonitor", "podMetricsEndpoints"),
            ("platform", "servicemonitor", "endpoints"),
        ):
            (endpoint,) = self.stored(kind, release)["spec"][endpoints]
            credentials = {"name": f"{release}-gputally-token", "key": "token"}
            self.assertEqual(
                endpoint["authorization"], {"type": "Bearer", "credentials": credentials}
            )
            self.assertRegex(self.token(release), rb"^[A-Za-z0-9]{40}$")
            pod = self.pod(release)
            (secret,) = (each["secret"] for each in pod["volumes"] if each["name"] == "token")
            self.assertEqual(secret["secretName"], credentials["name"])
            # The platform has no fsGroup, so the file is root's.
            self.assertEqual(secret["defaultMode"], 0o444)
            daemon, *others = pod["containers"] + pod["initContainers"]
            mount = {"name": "token", "mountPath": "/etc/gputally-token", "readOnly": True}
            self.assertIn(mount, daemon["volumeMounts"])
            path = f"{mount['mountPath']}/{secret['items'][0]['path']}"
            self.assertIn(f"--web.token-file={path}", daemon["args"])
            self.assertNotIn("token", json.dumps(others))
        self.assertNotEqual(self.token("full"), self.token("platform"))

    def test_an_upgrade_keeps_the_token_also_once_it_was_changed(self) -> None:
        upgrade = ("helm", "upgrade", "--install", "kept", CHART, IMAGE)
        self.server.run(*upgrade)
        first = self.token("kept")
        self.server.run(*upgrade, "--set=port=9400")
        self.assertEqual(self.token("kept"), first)
        patch = '--patch={"stringData": {"token": "changed"}}'
        self.server.run("kubectl", "patch", "secret", "kept-gputally-token", patch)
        self.server.run(*upgrade)
        self.assertEqual(self.token("kept"), b"changed")

    def test_the_token_may_be_the_users_own_or_none(self) -> None:
        template = ("helm", "template", CHART, IMAGE, "--set=podMonitor.enabled=true")
        own = self.server.run(*template, "--set=token.existingSecret=mine")
        self.assertEqual(own, self.server.run(*template, "--set=token.existingSecret=mine"))
        self.assertNotIn("kind: Secret", own)
        self.assertIn('secretName: "mine"', own)
        self.assertIn("name: mine", own)
        self.assertNotIn("token", self.server.run(*template, "--set=token.enabled=false"))

    def test_other_credentials_take_the_place_of_the_token(self) -> None:
        def endpoint(value: str) -> Any:
            values = f"--set=podMonitor.enabled=true,podMonitor.endpoint.{value}"
            return self.rendered_object("podmonitor", values)["spec"]["podMetricsEndpoints"][0]

        for value in ("basicAuth.username", "bearerTokenSecret"):
            given = endpoint(f"{value}.name=a,podMonitor.endpoint.{value}.key=b")
            self.assertNotIn("authorization", given)
        self.assertEqual(endpoint("authorization.type=Own")["authorization"], {"type": "Own"})
        # A certificate may be for a mesh's proxy, and so unknown to the daemon.
        self.assertIn("authorization", endpoint("tlsConfig.serverName=a"))

    def test_no_address_is_trusted_unless_config_lists_it(self) -> None:
        config = self.stored("configmap", "plain")["data"]["gputally.yaml"]
        self.assertEqual(config, "web.trusted: []\n")
        for key in ("web.trusted", r"web\.trusted"):
            listed = self.rendered_object("configmap", f"--set=config.{key}={{10.0.0.7}}")
            self.assertEqual(listed["data"]["gputally.yaml"].count("trusted"), 1)
            self.assertIn("10.0.0.7", listed["data"]["gputally.yaml"])

    def test_the_notes_say_who_gets_names(self) -> None:
        def notes(values: str) -> str:
            install = ("helm", "install", "--dry-run=client", "a", CHART, IMAGE, f"--set={values}")
            return self.server.run(*install).partition("NOTES:")[2]

        plain = self.server.run("helm", "get", "notes", "plain")
        self.assertIn("get secret plain-gputally-token", plain)
        self.assertIn("config.web.trusted", notes("token.enabled=false"))
        allow = "config.web.allow={10.0.0.0/8}"
        self.assertIn("web.allow admits", notes(allow))
        self.assertNotIn("web.allow", plain + notes(f"{allow},config.owners.visibility=own"))

    def test_a_copy_of_its_folder_renders(self) -> None:
        copy = shutil.copytree(CHART, self.server.directory / "copy", symlinks=True)
        manifest = self.server.run("helm", "template", str(copy), IMAGE, "-feverything.json")
        self.assertIn("alert: GputallyExporterDown", manifest)

    def test_config_takes_every_released_key_in_each_spelling_and_no_other(self) -> None:
        released = (ROOT / "tests/e2e/released/0.1.0/every-key.yaml").read_text()
        shipped = (ROOT / "config/gputally.yaml").read_text()
        for text in (released, shipped, "owners.max_series: 5\nweb.config: {file: a}\npath:\n"):
            values = "kubelet: {enabled: false}\nconfig:\n" + textwrap.indent(text, "  ")
            self.server.run("helm", "template", CHART, IMAGE, "--values=-", text=values)
        for key, cause in (
            ("memroy.fraction", "'memroy'"),
            ("memory.fractoin", "'fractoin'"),
            (r"memory\.fractoin", "'memory.fractoin'"),
            ("web.config.flie", "'flie'"),
        ):
            self.assertIn(cause, self.refusal(f"--set=config.{key}=1"))

    def test_refuses_values_that_contradict_each_other(self) -> None:
        for values, remedy in (
            ("config.owners.job_map_dir=/a", "kubelet.enabled=false"),
            ("config.web.token_file=/a", "token.enabled=false"),
            ("token=null", "--reset-then-reuse-values"),
            ("gpuOperator.nri=true", "needs gpuOperator.enabled"),
            ("gpuOperator.dra=true", "needs gpuOperator.enabled"),
            ("podMonitor.enabled=true,serviceMonitor.enabled=true", "only one"),
            ("image.digest=latest", "digest"),
            ("kubelet=null,service=null", "--reset-then-reuse-values"),
        ):
            self.assertIn(remedy, self.refusal(f"--set={values}"))

    def test_only_the_sidecar_reaches_the_kubelet_and_only_it_writes_the_job_map(self) -> None:
        daemon, sidecar = self.pod("plain")["containers"]
        context = sidecar["securityContext"]
        self.assertEqual((context["runAsUser"], context["capabilities"]), (0, {"drop": ["ALL"]}))
        daemons, sidecars = (
            {mount["name"]: mount.get("readOnly", False) for mount in each["volumeMounts"]}
            for each in (daemon, sidecar)
        )
        self.assertEqual(sidecars, {"pod-resources": True, "job-map": False})
        self.assertNotIn("pod-resources", daemons)
        self.assertTrue(daemons["job-map"])
        without = json.dumps(self.rendered("--set=kubelet.enabled=false"))
        self.assertNotIn("job-map", without)
        self.assertNotIn("pod-resources", without)

    def test_a_platforms_values_reach_the_pod(self) -> None:
        daemons = self.stored("daemonset", "platform")["spec"]
        self.assertEqual(daemons["updateStrategy"], {"type": "OnDelete"})
        self.assertEqual(daemons["minReadySeconds"], 20)
        self.assertEqual(daemons["template"]["metadata"]["labels"]["owner"], "platform")
        pod = self.pod("platform")
        (daemon, sidecar), (_, chown) = pod["containers"], pod["initContainers"]
        for container in pod["containers"] + pod["initContainers"]:
            self.assertEqual(container["image"], f"example.invalid/gputally@{DIGEST}")
        self.assertEqual(pod["serviceAccountName"], "monitor")
        self.assertNotIn("fsGroup", pod["securityContext"])
        self.assertEqual(chown["command"][1], "1000680000:19835")
        self.assertEqual(daemon["securityContext"]["seLinuxOptions"], {"type": "spc_t"})
        self.assertEqual(sidecar["resources"]["limits"], {"memory": "32Mi"})
        self.assertEqual(daemon["args"][-1], "--log.level=debug")
        self.assertEqual(
            [each["value"] for each in daemon["env"] if "CAPABILITIES" in each["name"]], ["utility"]
        )
        self.assertEqual(daemon["volumeMounts"][-1]["name"], "sss")
        paths = {each["name"]: each.get("hostPath", {}).get("path") for each in pod["volumes"]}
        self.assertEqual(paths["sss"], "/var/lib/sss/pipes")
        self.assertEqual(paths["pod-resources"], "/var/lib/k0s/kubelet/pod-resources")
        (port,) = daemon["ports"]
        self.assertEqual((port["hostIP"], port["hostPort"]), ("127.0.0.1", 9835))

    def test_the_service_monitor_finds_the_service_and_that_the_pod_of_its_node(self) -> None:
        service = self.stored("service", "platform")
        wanted = self.stored("servicemonitor", "platform")["spec"]["selector"]["matchLabels"]
        self.assertLessEqual(wanted.items(), service["metadata"]["labels"].items())
        labels = self.stored("daemonset", "platform")["spec"]["template"]["metadata"]["labels"]
        self.assertLessEqual(service["spec"]["selector"].items(), labels.items())
        self.assertEqual(service["spec"]["internalTrafficPolicy"], "Local")
        self.assertEqual(service["metadata"]["annotations"]["note"], "c")

    def test_each_of_the_users_affinity_terms_also_avoids_a_paused_node(self) -> None:
        pod = self.pod("platform")
        self.assertEqual(pod["nodeSelector"], {"nvidia.com/gpu.deploy.client": "true"})
        required = "requiredDuringSchedulingIgnoredDuringExecution"
        (own,) = self.pod("plain")["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"]
        self.assertIn("paused-for-driver-upgrade", own["matchExpressions"][0]["values"])
        self.assertEqual(
            pod["affinity"]["nodeAffinity"][required]["nodeSelectorTerms"],
            [
                {"matchExpressions": [ZONE, *own["matchExpressions"]]},
                own | {"matchFields": [NAMED]},
            ],
        )
        staying = self.rendered("--set=gpuOperator.leaveWhilePaused=false")
        self.assertEqual(staying["spec"]["affinity"], {})

    def test_mig_needs_a_capability_from_the_runtime_and_none_in_nri_mode(self) -> None:
        daemon = self.pod("platform")["containers"][0]
        self.assertIn({"name": "NVIDIA_MIG_MONITOR_DEVICES", "value": "all"}, daemon["env"])
        capabilities = daemon["securityContext"]["capabilities"]
        self.assertEqual(capabilities, {"drop": ["ALL"], "add": ["SYS_ADMIN"]})
        self.assertNotIn("SYS_ADMIN", json.dumps(self.pod("plain")))
        nri = self.rendered("--values=platform.json", "--set=gpuOperator.nri=true")
        self.assertEqual(
            nri["metadata"]["annotations"][f"nvidia.cdi.k8s.io/container.{daemon['name']}"],
            "management.nvidia.com/gpu=all",
        )
        self.assertNotIn("runtimeClassName", nri["spec"])
        self.assertNotIn("SYS_ADMIN", json.dumps(nri))
        dra = self.rendered("--values=platform.json", "--set=gpuOperator.dra=true")["spec"]
        self.assertEqual(dra["nodeSelector"], {"nvidia.com/gpu.deploy.dra-validator": "true"})
        self.assertEqual(dra["containers"][0]["resources"]["claims"], [{"name": "gpus"}])
        self.assertNotIn("wait-for-toolkit", json.dumps(dra))

    def test_the_notes_name_what_these_values_need(self) -> None:
        for release, needs in (
            ("plain", ("enforce=privileged", "RuntimeClass nvidia", "nodeSelector", "mig.enabled")),
            ("platform", ("gpu.deploy.client=true", "k0s", "pods=[example.com/costCenter]")),
        ):
            notes = self.server.run("helm", "get", "notes", release)
            for need in needs:
                self.assertIn(need, notes)
