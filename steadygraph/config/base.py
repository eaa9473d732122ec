"""What all configuration and wire types share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Strict(BaseModel):
    """Input from a user: unknown fields, wrong types and non-finite numbers are refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, frozen=True)


def documented(description: str, example: Any, default: Any = ..., **constraints: Any) -> Any:
    """A field with the description and example that the OpenAPI document requires."""
    return Field(default, description=description, examples=[example], **constraints)
