"""A JSON Schema for each message."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from cashout_contracts.base import Model
from cashout_contracts.catalog import MESSAGES

Json = dict[str, Any]


class _MessageSchemaGenerator(GenerateJsonSchema):
    # AsyncAPI's schemas extend this draft.
    schema_dialect = "http://json-schema.org/draft-07/schema#"

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        # `type` has a default in the model, but it is required in a Kafka record.
        if "const" in described["properties"].get("type", {}):
            del described["properties"]["type"]["default"]
            described["required"] = ["type", *described.get("required", ())]
        return described

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def all_messages() -> Mapping[str, type[Model]]:
    """Return every message by its `type`, once, however many topics carry it."""
    return {kind: model for models in MESSAGES.values() for kind, model in models.items()}


def standalone_schema(model: type[Model]) -> Json:
    """Return one message's schema, with no reference outside itself."""
    schema = model.model_json_schema(
        schema_generator=_MessageSchemaGenerator, ref_template="#/definitions/{model}"
    )
    if definitions := schema.pop("$defs", None):
        schema["definitions"] = definitions
    return {"$schema": _MessageSchemaGenerator.schema_dialect, **schema}


def component_schemas() -> tuple[Mapping[type[Model], Json], Json]:
    """Return a reference to each message's schema, and the components that they refer to."""
    models = all_messages().values()
    references, shared = models_json_schema(
        [(model, "validation") for model in models],
        schema_generator=_MessageSchemaGenerator,
        ref_template="#/components/schemas/{model}",
    )
    return {model: references[model, "validation"] for model in models}, shared["$defs"]
