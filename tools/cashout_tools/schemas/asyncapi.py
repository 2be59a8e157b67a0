"""The AsyncAPI document: topics, and what the engine does with each."""

from importlib.metadata import version
from inspect import getdoc

from cashout_contracts.base import Incoming, Model
from cashout_contracts.catalog import MESSAGES
from cashout_contracts.topics import DEFAULT_PREFIX, Topic
from cashout_tools.schemas.messages import Json, all_messages, component_schemas


def document() -> Json:
    payloads, schemas = component_schemas()
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Cashout",
            "version": version("cashout"),
            "description": (
                "Operations are the engine's: it receives what a sportsbook sends. "
                f"Addresses have the default CASHOUT_TOPIC_PREFIX, `{DEFAULT_PREFIX}`."
            ),
        },
        "defaultContentType": "application/json",
        "channels": {topic.value: _channel(topic) for topic in Topic},
        "operations": dict(map(_operation, MESSAGES)),
        "components": {
            "messages": {
                kind: _message(kind, model, payloads[model])
                for kind, model in all_messages().items()
            },
            "schemas": schemas,
        },
    }


def _channel(topic: Topic) -> Json:
    policy = "compact" if topic.compacted else "delete"
    return {
        "address": topic.named(),
        "messages": {
            kind: {"$ref": f"#/components/messages/{kind}"} for kind in MESSAGES.get(topic, ())
        },
        "bindings": {"kafka": {"topicConfiguration": {"cleanup.policy": [policy]}}},
    }


def _operation(topic: Topic) -> tuple[str, Json]:
    incoming = all(issubclass(model, Incoming) for model in MESSAGES[topic].values())
    action = "receive" if incoming else "send"
    return f"{action}-{topic}", {"action": action, "channel": {"$ref": f"#/channels/{topic}"}}


def _message(kind: str, model: type[Model], payload: Json) -> Json:
    message: Json = {"name": kind, "summary": getdoc(model), "payload": payload}
    if "correlation_id" in model.model_fields:
        message["correlationId"] = {"location": "$message.payload#/correlation_id"}
    return message
