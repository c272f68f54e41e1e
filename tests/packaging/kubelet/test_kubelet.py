"""The chart on a node with a real kubelet. Each test starts and ends with no workload."""

import atexit
import base64
import json
import signal
import sys
import unittest
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from cluster import IMAGE, Cluster, Page
from machine import eventually

CHART = str(Path(__file__).resolve().parents[3] / "packaging/kubernetes/gputally")
DEPLOY_LABEL = "nvidia.com/gpu.deploy.client"
TOOLKIT_READY = "/run/nvidia/validations/toolkit-ready"
RUNNING = "--for=jsonpath={.status.phase}=Running"
SUCCEEDED = "--for=jsonpath={.status.phase}=Succeeded"
INTERVAL = 5  # collect.interval's default, in seconds.
VALUES = {
    "image": {"repository": "localhost/gputally", "tag": "test", "pullPolicy": "Never"},
    "hostPort": 19835,
    "mig": {"enabled": True},
    # An emulated kubelet can take minutes to restart.
    "kubelet": {"validFor": "10m"},
    "config": {"owners": {"settle": "0s", "retain": "1h"}, "compat": {"dcgm": True}},
}


def note(text: str) -> None:
    print(f"\n  {text}", end=" ", file=sys.stderr, flush=True)


class KubeletTest(unittest.TestCase):
    cluster: Cluster

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        # unittest skips that when it is interrupted.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        atexit.register(stack.close)
        cls.cluster = cluster = Cluster(stack)
        cluster.create("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia")
        for namespace in ("gputally", "nlp"):
            cluster.create("v1", "Namespace", namespace)
        label = "pod-security.kubernetes.io/enforce=privileged"
        cluster.run("kubectl", "label", "namespace", "gputally", label)
        (cluster.server.directory / "values.json").write_text(json.dumps(VALUES))
        cls.install()
        # Read once, so every later upgrade must keep it.
        secret = cluster.get("-ngputally", "secret/gputally-token")
        cluster.token = base64.b64decode(secret["data"]["token"]).decode()

    @classmethod
    def install(cls, *values: str, wait: bool = True) -> None:
        release = ("gputally", CHART, "--namespace=gputally", "--values=values.json")
        cls.cluster.run("helm", "upgrade", "--install", *release, *values)
        if wait:
            cls.wait_for_exporter()

    @classmethod
    def wait_for_exporter(cls) -> None:
        def rolled_out() -> bool:
            daemons = cls.cluster.get("-ngputally", "daemonset/gputally")
            status = daemons["status"]
            counts = (status.get("updatedNumberScheduled"), status["numberReady"])
            current = status.get("observedGeneration") == daemons["metadata"]["generation"]
            return current and counts == (1, 1) and len(cls.exporters()) == 1

        eventually("the exporter is rolled out", rolled_out)
        cls.wait_for(1, "source_up", source="job_map")
        cls.wait_for(1, "gpu_up", gpu="4")

    @classmethod
    def exporters(cls) -> list[Any]:
        return list(cls.cluster.get("-ngputally", "pods")["items"])

    @classmethod
    def wait_for(cls, value: float | None, name: str, **labels: str) -> None:
        def holds() -> bool:
            page = cls.cluster.scrape()
            return bool(page.select("driver_up")) and page.value(name, **labels) == value

        try:
            eventually(f"{name} {labels} is {value}", holds)
        except AssertionError as error:
            logs = cls.cluster.node.attempt("tail -n 20 /var/log/containers/*_gputally_*").stdout
            found = cls.cluster.scrape().select(name)
            raise AssertionError(f"{error}\n{found}\n{logs}") from None

    def start_pod(self, name: str, resource: str = "", claim: str = "") -> None:
        """Its one process runs as uid 1234, and ends well on SIGTERM."""
        container: dict[str, Any] = {
            "name": "main",
            "image": IMAGE,
            "imagePullPolicy": "Never",
            "command": ["sh", "-c", "trap 'exit 0' TERM; sleep infinity & wait", f"pod-{name}"],
            "securityContext": {"runAsUser": 1234},
            "resources": {"limits": {f"nvidia.com/{resource}": 1}} if resource else {},
        }
        spec: dict[str, Any] = {
            "containers": [container],
            "restartPolicy": "Never",
            # Setting up a network is most of the work of starting a pod.
            "hostNetwork": True,
            "automountServiceAccountToken": False,
        }
        if claim:
            container["resources"] = {"claims": [{"name": "gpu"}]}
            spec["resourceClaims"] = [{"name": "gpu", "resourceClaimName": claim}]
        self.cluster.create("v1", "Pod", name, "nlp", spec=spec)
        self.addCleanup(self.cluster.run, "kubectl", "delete", "-nnlp", "pod", name)

    def pid(self, pod: str) -> int:
        self.cluster.run("kubectl", "wait", "-nnlp", f"pod/{pod}", "--timeout=5m", RUNNING)
        find = f"pgrep -f '^sh .* pod-{pod}$'"
        return int(eventually(f"{pod} runs", lambda: self.cluster.node.attempt(find).stdout))

    def given(self, pod: str) -> dict[str, str]:
        """Waits until the pod is an owner, and returns its labels."""
        self.wait_for(1, "owner_allocated", pod=pod)
        ((labels, _),) = self.cluster.scrape().select("owner_allocated", pod=pod)
        self.assertEqual((labels["namespace"], labels["container"]), ("nlp", "main"))
        return labels

    def work(self, pod: str) -> None:
        process = f"{self.given(pod)['gpu']} {self.pid(pod)}"
        self.cluster.script_gpus(f"work {process}")
        self.addCleanup(self.cluster.script_gpus, f"stop {process}")
        self.wait_for(1, "owner_processes", pod=pod)

    def held(self, pod: str, page: Page | None = None) -> float:
        value = (page or self.cluster.scrape()).value("owner_held_seconds_total", pod=pod)
        assert value is not None, f"{pod} has no held time"
        return value

    def after(self, seconds: float) -> Page:
        """The first page on which the exporter has watched the GPUs for that much longer."""

        def observed(page: Page) -> float:
            return page.value("gpu_observed_seconds_total", gpu="0") or 0

        start = eventually("the exporter answers", lambda: observed(self.cluster.scrape()))
        pages = eventually(
            f"{seconds} s are observed",
            lambda: [page for page in [self.cluster.scrape()] if observed(page) >= start + seconds],
        )
        return pages[0]

    def assert_no_longer_billed(self, *pods: str) -> None:
        for pod in pods:
            self.wait_for(None, "owner_allocated", pod=pod)
        # The end of an allocation is billed by the report after the one that finds it ended.
        first, last = self.after(INTERVAL), self.after(2 * INTERVAL)
        for pod in pods:
            self.assertEqual(self.held(pod, last), self.held(pod, first))

    def assert_dcgm_loads(self, page: Page, loads: dict[str, int]) -> None:
        with self.subTest("compat.dcgm"):
            labels = {"namespace": "nlp", "container": "main", "Hostname": "node7"}
            found = {pod: page.value("DCGM_FI_DEV_GPU_UTIL", pod=pod, **labels) for pod in loads}
            self.assertEqual(found, loads)

    def assert_names_need_the_token(self, pod: str) -> None:
        with self.subTest("names"):
            page = self.cluster.scrape()
            self.assertEqual(page.value("names_withheld"), 0)
            self.assertEqual(page.value("owner_allocated", pod=pod), 1)
            for token in ("", "wrong"):
                text = self.cluster.ask("/metrics", token)
                self.assertEqual(Page(text).value("names_withheld"), 1)
                self.assertTrue(Page(text).select("DCGM_FI_DEV_GPU_UTIL"))
                self.assertNotRegex(text, f'"({pod}|nlp)"')

    def lifetime(self, pod: str) -> float:
        """By the kubelet's own record: from when it took the pod until it saw that it had ended."""
        status = self.cluster.get("-nnlp", "pod", pod)["status"]
        (ready,) = (each for each in status["conditions"] if each["type"] == "ContainersReady")
        start, end = map(datetime.fromisoformat, (status["startTime"], ready["lastTransitionTime"]))
        return (end - start).total_seconds()

    def wait_for_renewal(self) -> None:
        def job_map() -> str:
            files = "/var/lib/kubelet/pods/*/volumes/*/job-map/job-map/*"
            return self.cluster.node.attempt(f"cat {files}").stdout

        before = job_map()
        eventually("the job map is renewed", lambda: job_map() not in ("", before))

    def given_by_the_kubelet(self, pod: str) -> str:
        """From the kubelet's checkpoint, which gputally does not read."""
        path = "/var/lib/kubelet/device-plugins/kubelet_internal_checkpoint"
        entries = json.loads(self.cluster.node.run(f"cat {path}"))["Data"]["PodDeviceEntries"]
        uid = self.cluster.get("-nnlp", "pod", pod)["metadata"]["uid"]
        ((ids,),) = (entry["DeviceIDs"].values() for entry in entries if entry["PodUID"] == uid)
        return str(ids[0])

    def test_the_daemon_has_no_privilege_and_the_sidecar_only_uid_0(self) -> None:
        for command, uid in (("gputally serve", "19835"), ("gputally-kubelet", "0")):
            text = self.cluster.node.run(f"cat /proc/$(pgrep -f '^{command} ')/status")
            status = {line.split(":")[0]: line.split()[1:] for line in text.splitlines()}
            self.assertEqual(status["Uid"], [uid] * 4)
            self.assertEqual((status["CapPrm"], status["NoNewPrivs"]), (["0" * 16], ["1"]))
            note(f"{command}: {status['VmRSS'][0]} KiB resident")

    def test_a_working_pod_and_an_idle_one_are_billed_until_they_finish(self) -> None:
        pods = ("train", "idle")
        for pod in pods:
            self.start_pod(pod, "gpu")
        for pod in pods:
            labels = self.given(pod)
            self.assertEqual(labels["user"], "unknown")
            self.assertEqual(labels["uuid"], self.given_by_the_kubelet(pod))
        self.after(INTERVAL)
        self.work("train")
        page = self.after(4 * INTERVAL)

        # The grant and the process are one owner, which has kept the time from before the process.
        labels = self.given("train")
        self.assertEqual(labels["user"], "1234")
        busy = page.value("owner_busy_seconds_total", pod="train") or 0
        self.assertGreater(busy, 3 * INTERVAL)
        self.assertGreater(self.held("train", page), busy + INTERVAL / 2)
        self.assertEqual(page.value("owner_busy_seconds_total", pod="idle"), 0)
        self.assertEqual(page.value("owner_processes", pod="idle"), 0)
        self.assert_dcgm_loads(page, {"train": 100, "idle": 0})
        self.assert_names_need_the_token("train")

        # The pods finish and are not deleted.
        self.cluster.script_gpus(f"stop {labels['gpu']} {self.pid('train')}")
        self.cluster.node.run(f"kill {self.pid('train')} {self.pid('idle')}")
        for pod in pods:
            self.cluster.run("kubectl", "wait", "-nnlp", f"pod/{pod}", "--timeout=5m", SUCCEEDED)
        self.assert_no_longer_billed(*pods)
        for pod in pods:
            lived, held = self.lifetime(pod), self.held(pod)
            note(f"{pod}: held {held:.1f} s; the kubelet had it for {lived:.0f} s")
            self.assertAlmostEqual(held, lived, delta=2 * INTERVAL)

    def test_two_pods_that_share_a_gpu_split_the_held_time_and_keep_their_own_load(self) -> None:
        for pod in ("slice-idle", "slice-busy"):
            self.start_pod(pod, "gpu.shared")
        self.assertEqual(self.given("slice-idle")["uuid"], self.cluster.fake["gpus"][2])
        self.work("slice-busy")
        first, last = self.after(INTERVAL), self.after(4 * INTERVAL)

        def growth(name: str, **labels: str) -> float:
            return (last.value(name, **labels) or 0) - (first.value(name, **labels) or 0)

        elapsed = growth("gpu_observed_seconds_total", gpu="2")
        for pod, share in (("slice-idle", 0), ("slice-busy", 1)):
            held = growth("owner_held_seconds_total", pod=pod)
            busy = growth("owner_busy_seconds_total", pod=pod)
            note(f"{pod}: held {held:.1f} s and busy {busy:.1f} s of {elapsed:.1f} s")
            self.assertAlmostEqual(held, elapsed / 2, delta=1)
            self.assertAlmostEqual(busy, elapsed * share, delta=1)
        self.assert_dcgm_loads(last, {"slice-idle": 0, "slice-busy": 100})

    def test_a_mig_instance_is_held(self) -> None:
        self.start_pod("mig", "mig-3g.40gb")
        labels = self.given("mig")
        self.assertEqual((labels["gpu"], labels["mig_instance"]), ("4", "2"))

    def test_a_gpu_from_dra_is_held_and_a_mig_instance_from_dra_is_logged(self) -> None:
        version, instance = "resource.k8s.io/v1", "gpu-5-mig-3g40gb-9-4"
        devices = ("gpu-2", instance)
        self.cluster.create(version, "DeviceClass", "any", spec={})
        offer = {
            "driver": "gpu.nvidia.com",
            "nodeName": "node7",
            "pool": {"name": "node7", "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": d, "attributes": {"id": {"string": d}}} for d in devices],
        }
        self.cluster.create(version, "ResourceSlice", "node7", spec=offer)
        for pod, device in zip(("dra", "dra-mig"), devices, strict=True):
            only = {"cel": {"expression": f"device.attributes['gpu.nvidia.com'].id == '{device}'"}}
            request = {"name": "gpu", "exactly": {"deviceClassName": "any", "selectors": [only]}}
            spec = {"devices": {"requests": [request]}}
            self.cluster.create(version, "ResourceClaim", device, "nlp", spec=spec)
            self.start_pod(pod, claim=device)
        # The fake GPU with minor 2 has index 3.
        self.assertEqual(self.given("dra")["uuid"], self.cluster.fake["gpus"][3])
        search = f"grep 'nlp/dra-mig .*{instance}' /var/log/containers/*_gputally_kubelet-*"
        eventually("the instance is logged", lambda: self.cluster.node.attempt(search).stdout)
        page = self.after(2 * INTERVAL)
        self.assertEqual(page.select("owner_allocated", pod="dra-mig"), [])
        self.assertEqual(page.value("source_up", source="job_map"), 0)

    def test_a_restarted_kubelet_or_sidecar_loses_nothing_and_lets_a_finished_pod_go(self) -> None:
        """The kubelet comes back listing finished pods too, as those before 1.34 do."""
        self.start_pod("steady", "gpu")
        gpu, pid = self.given("steady")["gpu"], self.pid("steady")
        first = self.after(INTERVAL)
        gate = "--feature-gates=KubeletPodResourcesListUseActivePods=false"
        for restart in (
            f"echo FLAGS={gate} >/check/kubelet.env; systemctl restart kubelet",
            "pkill -KILL -f '^gputally-kubelet '",
        ):
            self.cluster.node.run(restart)
            self.wait_for_renewal()
        last = self.after(2 * INTERVAL)
        before, after = (p.value("gpu_observed_seconds_total", gpu=gpu) or 0 for p in (first, last))
        held = self.held("steady", last) - self.held("steady", first)
        note(f"held {held:.1f} s of {after - before:.1f} s")
        self.assertAlmostEqual(held, after - before, delta=1)

        self.cluster.node.run(f"kill {pid}")
        self.cluster.run("kubectl", "wait", "-nnlp", "pod/steady", "--timeout=5m", SUCCEEDED)
        self.assert_no_longer_billed("steady")
        self.assertEqual(self.cluster.scrape().value("source_up", source="job_map"), 1)

    def test_a_dead_sidecar_or_kubelet_stops_the_billing_and_says_so(self) -> None:
        valid_for = 20
        self.install(f"--set=kubelet.validFor={valid_for}s")
        self.addCleanup(self.install)
        self.start_pod("orphan", "gpu")
        self.pid("orphan")
        # The kubelet would restart a sidecar that was killed.
        signal_sidecar = "pkill -{} -f '^gputally-kubelet '".format
        for stop, start in (
            (signal_sidecar("STOP"), signal_sidecar("CONT")),
            ("systemctl stop kubelet", "systemctl start kubelet"),
        ):
            self.given("orphan")
            self.cluster.node.run(stop)
            try:
                before = self.held("orphan")
                self.wait_for(0, "source_up", source="job_map")
                self.assert_no_longer_billed("orphan")
                billed = self.held("orphan") - before
            finally:
                self.cluster.node.run(start)
            note(f"{stop}: billed {billed:.1f} s more")
            self.assertAlmostEqual(billed, 0, delta=2 * INTERVAL)
            self.wait_for(1, "source_up", source="job_map")
        self.given("orphan")

    def test_a_fault_survives_a_rollout(self) -> None:
        eventually("the node is fit", lambda: self.cluster.ask("/-/check").startswith("fit"))
        self.cluster.script_gpus("xid 1 48")
        verdict = "unfit: GPU 1: xid 48"
        eventually(verdict, lambda: self.cluster.ask("/-/check").startswith(verdict))
        (old,) = self.exporters()
        self.install("--set=podAnnotations.rollout=again")
        (new,) = self.exporters()
        self.assertNotEqual(new["metadata"]["uid"], old["metadata"]["uid"])
        eventually(verdict, lambda: self.cluster.ask("/-/check").startswith(verdict))
        inside = "nsenter --all --setuid 19835 --target $(pgrep -f '^gputally serve ')"
        self.cluster.node.run(f"{inside} /opt/gputally/bin/gputally clear-fault 1")
        eventually("the node is fit", lambda: self.cluster.ask("/-/check").startswith("fit"))

    def test_it_leaves_for_a_driver_upgrade_and_comes_back(self) -> None:
        def label(value: str) -> None:
            self.cluster.run("kubectl", "label", "--overwrite", "node/node7", value)

        def waits_for_the_toolkit() -> str:
            logs = "/var/log/containers/*_gputally_wait-for-toolkit-*"
            return self.cluster.node.attempt(f"grep waiting {logs}").stdout

        for operator in ("false", "true"):
            label(f"{DEPLOY_LABEL}=paused-for-driver-upgrade")
            eventually("the pod has left", lambda: not self.exporters())
            self.assertEqual(self.cluster.node.attempt("pgrep gputally").stdout, "")
            self.install(f"--set=gpuOperator.enabled={operator}", wait=False)
            label(f"{DEPLOY_LABEL}=true")
            if operator == "true":
                eventually("the pod waits", waits_for_the_toolkit)
                self.assertEqual(self.cluster.node.attempt("pgrep gputally").stdout, "")
                self.cluster.node.run(f"touch {TOOLKIT_READY}")
            self.wait_for_exporter()
