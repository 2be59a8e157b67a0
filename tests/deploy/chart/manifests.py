"""The values in docs/kubernetes.md, and ways to read what the chart renders from them."""

import re

import yaml

from tests.support.documented import code_blocks

EVERY_OPTION = [yaml.safe_load(block) for block in code_blocks("yaml", "kubernetes.md")]
MINIMAL = EVERY_OPTION[0]


def of_kind(manifests, kind):
    """By name, less the release's."""
    return {
        manifest["metadata"]["name"].removeprefix("book-"): manifest
        for manifest in manifests
        if manifest["kind"] == kind
    }


def pods(manifests):
    """The pod template of each service, and of `migrate`."""
    workloads = of_kind(manifests, "Deployment") | of_kind(manifests, "Job")
    return {name: workload["spec"]["template"] for name, workload in workloads.items()}


def container(pod):
    [only] = pod["spec"]["containers"]
    return only


def environment(pod, secrets):
    """The variables that a kubelet would give it. `secrets` holds each Secret's keys by name."""
    variables = {}
    for variable in container(pod)["env"]:
        if "value" in variable:
            value = re.sub(
                r"\$\$|\$\((\w+)\)",
                lambda found: variables.get(found[1], found[0]) if found[1] else "$",
                variable["value"],
            )
        else:
            reference = variable["valueFrom"]["secretKeyRef"]
            value = secrets[reference["name"]][reference["key"]]
        variables[variable["name"]] = value
    return variables
