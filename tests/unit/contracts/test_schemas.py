import json
import subprocess
import sys

import pytest
from jsonschema import Draft7Validator

from cashout_contracts.catalog import MESSAGES
from cashout_contracts.errors import InvalidMessageError
from cashout_contracts.parsing import parse
from cashout_contracts.topics import Topic
from cashout_tools.schemas import files
from tests.support.documented import ROOT, example, example_messages

SCHEMAS = ROOT / "contracts/schemas"
TOPIC_OF = {kind: topic for topic, models in MESSAGES.items() for kind in models}


def load(name):
    return json.loads((SCHEMAS / name).read_text("utf-8"))


def validators(kind):
    """A message's own schema, and its payload in the AsyncAPI document."""
    schema, components = load(f"{kind}.schema.json"), load("asyncapi.json")["components"]
    Draft7Validator.check_schema(schema)
    payload = {"allOf": [components["messages"][kind]["payload"]], "components": components}
    return Draft7Validator(schema), Draft7Validator(payload)


def test_the_committed_files_are_what_the_models_generate():
    assert files.drift(SCHEMAS) == []


def test_the_check_names_each_kind_of_drift_and_generating_mends_it(tmp_path):
    def run(*options):
        command = [sys.executable, "-m", "cashout_tools.schemas", "--dir", tmp_path, *options]
        return subprocess.run(command, capture_output=True, text=True)

    files.write(tmp_path)
    (tmp_path / "bet.settle.schema.json").rename(tmp_path / "bet.gone.schema.json")
    (tmp_path / "asyncapi.json").write_text("{}")

    checked = run("--check")
    assert checked.returncode == 1
    assert "bet.settle.schema.json: is missing" in checked.stderr
    assert "bet.gone.schema.json: describes no message" in checked.stderr
    assert "asyncapi.json: differs" in checked.stderr
    assert len(files.drift(tmp_path)) == 3
    assert run().returncode == run("--check").returncode == 0


def test_the_guide_has_an_example_of_every_message():
    assert {message["type"] for message in example_messages()} == set(TOPIC_OF)


@pytest.mark.parametrize("message", example_messages(), ids=lambda message: message["type"])
def test_an_example_fits_its_schema_as_written_and_as_the_model_writes_it(message):
    written = json.loads(parse(TOPIC_OF[message["type"]], json.dumps(message).encode()).to_json())
    assert message.keys() <= written.keys()
    for validator in validators(message["type"]):
        validator.validate(message)
        validator.validate(written)
        validator.validate(message | {"added_later": 1})
        assert not validator.is_valid(message | {"type": "another"})
        assert not validator.is_valid({k: v for k, v in message.items() if k != "type"})


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("bet.register", {"stake": "1,000.00"}),
        ("bet.register", {"stake": "-1.00"}),
        ("bet.register", {"stake": -1}),
        ("bet.register", {"bet_id": ""}),
        ("bet.register", {"legs": []}),
        ("bet.register", {"legs": [{"market_id": "m", "odds": "2"}]}),
        ("bet.settle", {"revision": 1.5}),
        ("cashout.commit", {"accept": "lower"}),
        ("cashout.commit", {"idempotency_key": "k" * 256}),
        ("market.updated", {"delay_seconds": -1}),
        ("cashout.result", {"status": "paid"}),
        ("cashout.committed", {"wallet_delta": "lots"}),
    ],
)
def test_the_schema_and_the_model_both_refuse_a_bad_message(kind, fault):
    message = example(kind, **fault)
    assert not any(validator.is_valid(message) for validator in validators(kind))
    with pytest.raises(InvalidMessageError):
        parse(TOPIC_OF[kind], json.dumps(message).encode())


def test_asyncapi_has_every_topic_with_its_messages_and_direction():
    document = load("asyncapi.json")
    assert {c["address"]: set(c["messages"]) for c in document["channels"].values()} == {
        topic.named(): set(MESSAGES.get(topic, ())) for topic in Topic
    }
    actions = {op["channel"]["$ref"]: op["action"] for op in document["operations"].values()}
    assert actions["#/channels/commands"] == "receive"
    assert actions["#/channels/events"] == "send"
