"""A Kubernetes API server on loopback, with no nodes and no controllers, and Helm pointed at it."""

import json
import os
import secrets
import ssl
import subprocess
from contextlib import contextmanager

import httpx
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cashout_local.stack import conda_prefix
from cashout_local.stack.ports import HOST, free_port
from cashout_local.stack.process import Server
from tests.support.documented import ROOT

CHART = ROOT / "deploy/helm/cashout"


def program(name):
    return (
        conda_prefix(["kubernetes-server 1.34.*", "etcd 3.*", "kubernetes-helm 4.*"]) / "bin" / name
    )


class Etcd(Server):
    def __init__(self, directory):
        super().__init__(directory, "etcd")
        self.url = f"http://{HOST}:{free_port()}"

    def launch(self):
        peer = f"http://{HOST}:{free_port()}"
        flags = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        self._launch([program("etcd"), *flags], cwd=self.directory, env={})

    def is_ready(self):
        try:
            return httpx.get(f"{self.url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False


class ApiServer(Server):
    def __init__(self, directory, etcd):
        super().__init__(directory, "kube-apiserver")
        self._etcd = etcd
        self._port = free_port()
        self._url = f"https://{HOST}:{self._port}"
        self._token = secrets.token_hex()
        self._certificate = self.directory / "apiserver.crt"  # It writes this when it starts.
        self.kubeconfig = self.directory / "kubeconfig"

    def launch(self):
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (self.directory / "accounts.key").write_bytes(key)
        (self.directory / "tokens.csv").write_text(f"{self._token},test,test,system:masters\n")
        self._write_kubeconfig()
        flags = [
            f"--etcd-servers={self._etcd.url}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",  # The default refuses a loopback address.
            "--service-cluster-ip-range=10.0.0.0/24",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self._url}",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--disable-admission-plugins=ServiceAccount",  # No controller makes the accounts.
        ]
        self._launch([program("kube-apiserver"), *flags], cwd=self.directory, env={})

    def is_ready(self):
        try:
            return self.request("GET", "/readyz").is_success
        except (OSError, httpx.TransportError):
            return False

    def request(self, method, path, headers=(), **options):
        return httpx.request(
            method,
            self._url + path,
            headers={"Authorization": f"Bearer {self._token}", **dict(headers)},
            verify=ssl.create_default_context(cafile=self._certificate),
            trust_env=False,
            timeout=60,
            **options,
        )

    def apply(self, manifest):
        """Server-side apply, which refuses an unknown field. Returns the response."""
        version, metadata = manifest["apiVersion"], manifest["metadata"]
        collection = _collection(version, manifest["kind"], metadata.get("namespace"))
        return self.request(
            "PATCH",
            f"{collection}/{metadata['name']}?fieldManager=test&fieldValidation=Strict",
            headers={"Content-Type": "application/apply-patch+yaml"},
            content=json.dumps(manifest),
        )

    def objects(self, version, kind, namespace):
        """By name."""
        response = self.request("GET", _collection(version, kind, namespace)).raise_for_status()
        return {item["metadata"]["name"]: item for item in response.json()["items"]}

    def _write_kubeconfig(self):
        cluster = {"server": self._url, "certificate-authority": str(self._certificate)}
        config = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(yaml.safe_dump(config))
        self.kubeconfig.chmod(0o600)


def _collection(version, kind, namespace):
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}{scope}/{kind.lower()}s"


@contextmanager
def api_server(directory):
    with Etcd(directory) as etcd, ApiServer(directory, etcd) as server:
        yield server


class HelmError(Exception):
    pass


class Helm:
    """Takes nothing from the developer's environment, so it cannot reach a cluster of theirs."""

    def __init__(self, server, directory):
        self._kubeconfig = server.kubeconfig
        self._directory = directory

    def run(self, *arguments, values=()):
        """Later `values` override earlier ones. Returns the output."""
        command = [program("helm"), "--kubeconfig", self._kubeconfig, *arguments]
        for number, each in enumerate(values):
            file = self._directory / f"values-{number}.json"
            file.write_text(json.dumps(each))
            command += ["--values", file]
        environment = {"PATH": os.defpath, "HOME": str(self._directory)}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise HelmError(done.stderr + done.stdout)
        return done.stdout

    def render(self, *values, namespace="default", chart=CHART):
        """The manifests of a release named `book`."""
        text = self.run("template", "book", chart, "--namespace", namespace, values=values)
        return [manifest for manifest in yaml.safe_load_all(text) if manifest]
