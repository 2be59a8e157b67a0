"""The OpenAPI document, and requests generated from it."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.customer import answered, bearer, refused
from tests.support.documented import ROOT

DOCUMENT = json.loads((ROOT / "contracts/schemas/openapi.json").read_text("utf-8"))
OPERATIONS = [(method, route) for route, item in DOCUMENT["paths"].items() for method in item]
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def test_the_gateway_serves_the_committed_document(http, gateway):
    assert answered(http.get(f"{gateway.url}/openapi.json")) == DOCUMENT


def test_what_the_document_does_not_have_is_a_problem_too(customer):
    refused(customer.get("/v1/wallet"), 404, "not_found")
    refused(customer.post("/v1/bets"), 405, "method_not_allowed")


@pytest.mark.parametrize(("method", "route"), OPERATIONS)
def test_generated_requests_get_documented_answers_and_no_500(sign_in, gateway, method, route):
    customer = sign_in(scope="operator support finance")
    operation = schemathesis.openapi.from_dict(DOCUMENT)[route][method]
    cases = st.one_of(
        [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
    )
    bet = customer.place()

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(cases, st.booleans())
    def check(case, on_a_real_bet):
        # A made-up id stops at 404, before the rest of the request is used.
        if on_a_real_bet and "bet_id" in (case.path_parameters or {}):
            case.path_parameters["bet_id"] = bet["bet_id"]
        if isinstance(case.body, dict) and case.body.get("enabled") is False:
            case.body["enabled"] = True  # The engine is shared, and the scope may be `all`.
        case.call_and_validate(gateway.url, headers=bearer(customer.token), checks=CHECKS)

    check()
