"""What is extracted from a support message. Run this file to export the schema for driftwatch."""

import json
from typing import Literal

from pydantic import BaseModel, Field

SCHEMA, SCHEMA_VERSION = "ticket", 1
PROMPT_VERSION = 1
# Some servers enforce the schema without showing it to the model, so the prompt explains the keys.
PROMPT = """File the support message as JSON. "category" is billing, shipping, login or other.
"order_id" is null if the message has none. "evidence" repeats the sentence that states the problem, word for word."""
MAX_OUTPUT_TOKENS = 200


# With no defaults and no extra keys, the schema is fit for a provider's strict mode as it stands.
class Ticket(BaseModel, extra="forbid"):
    category: Literal["billing", "shipping", "login", "other"]
    order_id: str | None = Field(pattern=r"^[A-Z]-[0-9]{4}$")
    evidence: str


if __name__ == "__main__":
    print(json.dumps(Ticket.model_json_schema(), indent=2))
