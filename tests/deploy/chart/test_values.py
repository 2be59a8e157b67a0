"""What the chart makes of its values, and which it refuses."""

import re
from collections import defaultdict
from importlib import import_module, metadata

import pytest
import yaml

from cashout_local.stack.service import CORE_SERVICES
from cashout_tools.commands.services import ServiceName
from tests.deploy.chart.cluster import CHART, HelmError
from tests.deploy.chart.manifests import (
    EVERY_OPTION,
    MINIMAL,
    container,
    environment,
    of_kind,
    pods,
)
from tests.support.documented import ROOT
from tests.support.operator import operate

ANY_SECRET = defaultdict(lambda: defaultdict(str))
REFERENCE = {"secret": "cashout", "key": "a-key"}
SECRET_SETTINGS = {
    f"CASHOUT_{name.upper()}"
    for service in ServiceName
    for name, field in import_module(f"cashout_{service}.app").Settings.model_fields.items()
    if "SecretStr" in str(field.annotation)
}


@pytest.fixture(scope="module")
def everything(helm):
    return helm.render(*EVERY_OPTION)


def selected(manifests, labels):
    return {
        name
        for name, pod in pods(manifests).items()
        if labels.items() <= pod["metadata"]["labels"].items()
    }


def test_with_no_tag_every_image_has_the_engines_version(helm):
    manifests = helm.render(MINIMAL, {"image": {"tag": ""}})

    images = {container(pod)["image"] for pod in pods(manifests).values()}
    assert images == {f"your-registry/cashout:{metadata.version('cashout')}"}


def test_by_default_it_needs_no_operator_and_makes_no_secret(helm):
    kinds = {manifest["kind"] for manifest in helm.render(MINIMAL)}

    assert kinds == {"Job", "Deployment", "PodDisruptionBudget", "Service"}


def test_pods_run_as_the_images_user_on_a_read_only_file_system(everything):
    [user] = re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    for pod in pods(everything).values():
        assert pod["spec"]["securityContext"]["runAsUser"] == int(user)
        assert container(pod)["securityContext"]["readOnlyRootFilesystem"] is True
        assert pod["spec"]["automountServiceAccountToken"] is False
        assert pod["spec"]["enableServiceLinks"] is False


def test_each_selector_finds_only_its_own_pods(everything):
    for name in CORE_SERVICES:
        budget = of_kind(everything, "PodDisruptionBudget")[name]
        assert selected(everything, budget["spec"]["selector"]["matchLabels"]) == {name}
    service = of_kind(everything, "Service")["gateway"]
    assert selected(everything, service["spec"]["selector"]) == {"gateway"}


def test_every_service_is_scraped_under_a_job_that_the_alerts_match(everything):
    monitor = of_kind(everything, "PodMonitor")["book"]["spec"]

    assert selected(everything, monitor["selector"]["matchLabels"]) >= set(CORE_SERVICES)
    for name in CORE_SERVICES:
        labels = pods(everything)[name]["metadata"]["labels"]
        assert labels[monitor["jobLabel"]] == f"cashout-{name}"


def test_a_packaged_chart_carries_the_rules_of_plain_prometheus(helm, tmp_path):
    helm.run("package", CHART, "--destination", tmp_path)
    [package] = tmp_path.iterdir()

    manifests = helm.render(*EVERY_OPTION, {"prometheus": {"docsUrl": ""}}, chart=package)
    rule = of_kind(manifests, "PrometheusRule")["book"]

    assert rule["spec"] == yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())
    assert rule["metadata"]["labels"] == {"release": "monitoring"}


def test_the_alerts_link_to_the_docs_as_the_command_makes_them(helm):
    url = "https://git.book.example/cashout/docs/"

    manifests = helm.render(*EVERY_OPTION, {"prometheus": {"docsUrl": url}})

    printed = operate({}, "print", "alerts.yml", "--docs-url", url).stdout
    assert of_kind(manifests, "PrometheusRule")["book"]["spec"] == yaml.safe_load(printed)


def test_a_deployment_leaves_its_replicas_to_keda_only_if_keda_scales_it(everything):
    scaled = {
        each["spec"]["scaleTargetRef"]["name"]: (
            each["spec"]["minReplicaCount"],
            each["spec"]["maxReplicaCount"],
        )
        for each in of_kind(everything, "ScaledObject").values()
    }
    fixed = {
        name: each["spec"]["replicas"]
        for name, each in of_kind(everything, "Deployment").items()
        if "replicas" in each["spec"]
    }

    assert scaled == {"book-quote": (2, 6), "book-commit": (2, 4), "book-notifier": (2, 6)}
    assert fixed == {"gateway": 2}


def test_a_service_with_no_replicas_is_left_out(helm):
    manifests = helm.render(
        *EVERY_OPTION, {"notifier": {"replicas": 0}, "gateway": {"replicas": 0}}
    )

    names = {manifest["metadata"]["name"] for manifest in manifests}

    assert names == {"book", "book-migrate", "book-quote", "book-commit"}


@pytest.mark.parametrize("name", [*CORE_SERVICES, "migrate"])
def test_a_pods_own_secrets_and_files_reach_no_other_pod(helm, name):
    own = {
        "env": {"CASHOUT_DATABASE_URL": {"secret": "its-role", "key": "uri"}},
        "files": {"kafka": {"secret": "its-certificate"}},
    }
    shared = {"files": {"kafka": {"configMap": "authority"}}}

    for other, pod in pods(helm.render(MINIMAL, shared, {name: own})).items():
        text = yaml.safe_dump(pod)
        assert ["its-role" in text, "its-certificate" in text] == [other == name] * 2
        assert ["database-url" in text, "authority" in text] == [other != name] * 2


def test_a_value_reaches_the_process_as_it_was_written(helm):
    text = {"DOLLARS": "a$$b $(CASHOUT_MARGIN) $", "QUOTES": "\"a\": 'b' #\n{{ c }}", "NO": "é"}
    others = {"MILLION": 1_000_000, "ZERO": 0, "SHARE": 0.05, "OFF": False}

    pod = pods(helm.render(MINIMAL, {"env": text | others}))["quote"]

    written = text | {"MILLION": "1000000", "ZERO": "0", "SHARE": "0.05", "OFF": "false"}
    assert environment(pod, ANY_SECRET).items() >= written.items()


@pytest.mark.parametrize("empty", ["", None])
def test_an_empty_value_unsets_a_shared_one(helm, empty):
    templates = pods(helm.render(MINIMAL, {"notifier": {"env": {"CASHOUT_OFFER_KEYS": empty}}}))

    assert "CASHOUT_OFFER_KEYS" not in environment(templates["notifier"], ANY_SECRET)
    assert "CASHOUT_OFFER_KEYS" in environment(templates["quote"], ANY_SECRET)


@pytest.mark.parametrize("variable", sorted(SECRET_SETTINGS))
def test_a_secret_given_as_text_is_refused_and_not_shown(helm, variable):
    with pytest.raises(HelmError, match=f"{variable} is a secret") as refusal:
        helm.render(MINIMAL, {"commit": {"env": {variable: "hunter2"}}})

    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {"repository": ""}}, "set image.repository: no image is published"),
        ({"image": {"tag": 1.10}}, "/image/tag.*want string"),
        ({"commit": None}, "missing property 'commit'"),
        ({"prometheus": {"docsUrl": "wiki/docs"}}, "/prometheus/docsUrl.*does not match"),
        ({"replicaCount": 3}, "'replicaCount' not allowed"),
        ({"commit": {"replica": 3}}, "/commit.*'replica' not allowed"),
        ({"commit": {"replicas": -1}}, "/commit/replicas.*minimum"),
        ({"gateway": {"maxReplicas": 3}}, "maxReplicas"),
        ({"keda": {"enabled": "false"}}, "/keda/enabled.*want boolean"),
        ({"podSecurityContext": {"runAsUser": 0}}, "/runAsUser.*minimum"),
        ({"env": [{"name": "A", "value": "b"}]}, "/env.*want object"),
        ({"env": {"margin": 0.05}}, "'margin' does not match"),
        ({"env": {"CASHOUT_CORS_ORIGINS": ["a", "b"]}}, "/CASHOUT_CORS_ORIGINS.*got array"),
        ({"env": {"CASHOUT_JWT_KEY": {"secret": "a"}}}, "/CASHOUT_JWT_KEY.*missing property 'key'"),
        ({"env": {"CASHOUT_DATABASE_URL": ""}}, "set env.CASHOUT_DATABASE_URL"),
        ({"files": {"ca": {"secret": "a", "configMap": "b"}}}, "/files/ca.*maxProperties"),
        ({"keda": {"enabled": True}, "quote": {"replicas": 7}}, "quote.maxReplicas is below"),
        (
            {"keda": {"enabled": True}, "env": {"CASHOUT_TOPIC_PREFIX": REFERENCE}},
            "keda.enabled needs CASHOUT_TOPIC_PREFIX as text",
        ),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, values, message):
    with pytest.raises(HelmError, match=message):
        helm.render(MINIMAL, values)
