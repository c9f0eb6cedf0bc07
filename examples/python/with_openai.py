"""Extract a ticket from each line of standard input with the OpenAI SDK, and report it to driftwatch."""

import os
import sys

from events import rejection, reported
from openai import APIError, OpenAI
from pydantic import ValidationError
from ticket import MAX_OUTPUT_TOKENS, PROMPT, SCHEMA, Ticket

MODEL = os.environ["MODEL"]
client = OpenAI()


def extract(text: str) -> Ticket | None:
    with reported(text) as event:
        try:
            # Not parse(): when validation fails, its exception does not carry the response.
            response = client.chat.completions.create(
                model=MODEL,
                messages=[{"role": "system", "content": PROMPT}, {"role": "user", "content": text}],
                max_completion_tokens=MAX_OUTPUT_TOKENS,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": SCHEMA, "strict": True, "schema": Ticket.model_json_schema()},
                },
            )
            event["response"] = response.to_dict()
            if not response.choices:  # Some gateways answer an error with status 200.
                return None
            ticket = Ticket.model_validate_json(response.choices[0].message.content or "")
            event["valid"] = True
            return ticket
        except ValidationError as error:
            event.update(rejection(error))
        except APIError as error:
            event.update(model=MODEL, error=str(error))
        return None


if __name__ == "__main__":
    for line in sys.stdin:
        ticket = extract(line.strip())
        print(ticket.model_dump_json() if ticket else "null")
