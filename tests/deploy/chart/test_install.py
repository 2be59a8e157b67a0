"""The chart against a real API server. It has no nodes, so no pod runs."""

import secrets

import pytest

from tests.deploy.chart.cluster import CHART, HelmError
from tests.deploy.chart.manifests import EVERY_OPTION, MINIMAL, container, pods
from tests.support.waiting import eventually

UNDOCUMENTED_OPTIONS = {
    "image": {"pullSecrets": ["registry"]},
    "files": {"postgres": {"configMap": "postgres-authority"}},
    "migrate": {"resources": {"limits": {"memory": "1Gi"}}},
    "listenAddress": "::",
    "serviceAccountName": "cashout",
    "podAnnotations": {"team": "payments"},
    "nodeSelector": {"pool": "payments"},
    "tolerations": [{"key": "payments", "operator": "Exists"}],
    "podSecurityContext": {"runAsUser": 1_000_000_000, "runAsGroup": None, "fsGroup": None},
}
off_and_on = pytest.mark.parametrize(
    "values", [[MINIMAL], [*EVERY_OPTION, UNDOCUMENTED_OPTIONS]], ids=["off", "on"]
)


@pytest.fixture(scope="module", autouse=True)
def _custom_kinds(cluster):
    """The operators' kinds, with no schema: the server checks only their metadata."""
    for api_version, kind in [
        ("keda.sh/v1alpha1", "ScaledObject"),
        ("monitoring.coreos.com/v1", "PodMonitor"),
        ("monitoring.coreos.com/v1", "PrometheusRule"),
    ]:
        (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
        schema = {"openAPIV3Schema": {"x-kubernetes-preserve-unknown-fields": True}}
        definition = {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        }
        cluster.apply(definition).raise_for_status()
        path = f"/apis/{api_version}/{plural}"
        eventually(lambda path=path: cluster.request("GET", path).is_success, path)


@pytest.fixture
def namespace(cluster):
    name = f"test{secrets.token_hex(4)}"
    metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    ).raise_for_status()
    return name


def as_pod(template, namespace):
    """Pod Security is enforced on pods, and there is no controller to make them."""
    metadata = template["metadata"] | {"name": container(template)["name"], "namespace": namespace}
    return template | {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}


@off_and_on
def test_the_chart_passes_lint(helm, values):
    assert "0 chart(s) failed" in helm.run("lint", "--strict", CHART, values=values)


@off_and_on
def test_every_object_is_valid_and_every_pod_is_restricted(helm, cluster, namespace, values):
    manifests = helm.render(*values, namespace=namespace)
    templates = pods(manifests)

    for manifest in [*manifests, *(as_pod(each, namespace) for each in templates.values())]:
        response = cluster.apply(manifest)
        assert response.status_code == 201, response.text
        assert "warning" not in response.headers
    assert set(cluster.objects("v1", "Pod", namespace)) == {
        "migrate",
        "quote",
        "commit",
        "notifier",
        "gateway",
    }


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"allowPrivilegeEscalation": True}, 'violates PodSecurity "restricted'),
        ({"runAsUser": 0}, 'violates PodSecurity "restricted'),
        ({"readOnlyRootFileSystem": True}, "readOnlyRootFileSystem: field not declared"),
    ],
)
def test_the_server_refuses_a_pod_that_is_spoilt(helm, cluster, namespace, change, refusal):
    template = pods(helm.render(MINIMAL))["commit"]
    container(template)["securityContext"] |= change

    response = cluster.apply(as_pod(template, namespace))

    assert response.is_error
    assert refusal in response.json()["message"]


def test_no_service_is_installed_until_the_migration_has_succeeded(helm, cluster, namespace):
    with pytest.raises(HelmError, match="pre-install"):  # With no node, the Job never ends.
        helm.run("install", "book", CHART, "-n", namespace, "--timeout=2s", values=[MINIMAL])

    assert list(cluster.objects("batch/v1", "Job", namespace)) == ["book-migrate"]
    assert cluster.objects("apps/v1", "Deployment", namespace) == {}


@off_and_on
def test_an_upgrade_in_two_steps_goes_migration_then_quote_then_the_rest(
    helm, cluster, namespace, values
):
    def helm_then_changed(action, *flags):
        before = cluster.objects("apps/v1", "Deployment", namespace)
        helm.run(action, "book", CHART, "-n", namespace, *flags, values=values)
        after = cluster.objects("apps/v1", "Deployment", namespace)
        return {name for name in after if after[name]["spec"] != before.get(name, {}).get("spec")}

    everything = helm_then_changed("install", "--no-hooks")
    first_step = "--set-string=migrate.imageTag=next,quote.imageTag=next"

    with pytest.raises(HelmError, match="pre-upgrade"):
        helm_then_changed("upgrade", first_step, "--timeout=2s")
    migration = cluster.objects("batch/v1", "Job", namespace)["book-migrate"]
    assert container(migration["spec"]["template"])["image"] == "your-registry/cashout:next"
    assert helm_then_changed("upgrade", first_step, "--no-hooks") == {"book-quote"}
    rest = helm_then_changed("upgrade", "--set-string=image.tag=next", "--no-hooks")
    assert rest == everything - {"book-quote"} == {"book-commit", "book-notifier", "book-gateway"}
