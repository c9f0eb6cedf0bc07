"""Extract a ticket from each line of standard input with Instructor, and report it to driftwatch."""

import os
import sys
from typing import Any

import instructor
from events import rejection, reported
from instructor.core import IncompleteOutputException, InstructorRetryException
from instructor.core.hooks import Hooks
from openai import APIError, OpenAI
from openai.types.chat import ChatCompletion, ChatCompletionMessageFunctionToolCall
from pydantic import ValidationError
from ticket import MAX_OUTPUT_TOKENS, PROMPT, Ticket

MODEL = os.environ["MODEL"]
client = instructor.from_openai(OpenAI())


def extract(text: str) -> Ticket | None:
    # Instructor overwrites each response's usage with the sum over all attempts, so copy it first.
    answers: list[ChatCompletion] = []
    hooks = Hooks()
    hooks.on("completion:response", lambda response: answers.append(response.model_copy(deep=True)))

    ticket = None
    with reported(text) as event:
        try:
            ticket = client.create(
                model=MODEL,
                messages=[{"role": "system", "content": PROMPT}, {"role": "user", "content": text}],
                max_completion_tokens=MAX_OUTPUT_TOKENS,
                response_model=Ticket,
                max_retries=2,
                hooks=hooks,
            )
            event["valid"] = True
        except IncompleteOutputException:
            pass  # Truncated, as the response's finish reason says.
        except InstructorRetryException as error:  # Wraps failed calls as well as bad answers.
            match error.__cause__:
                case APIError() as cause:
                    event.update(model=MODEL, error=str(cause))
                case ValidationError() as cause:
                    event.update(rejection(cause))
                case _:
                    event["valid"] = False
        if answers and "error" not in event:
            last = answers.pop()
            event["response"] = last.to_dict()
            # After a repair, driftwatch holds only an explicit count against the budget.
            event["output_tokens"] = last.usage and last.usage.completion_tokens
        if answers:
            event["repair"] = repair(answers)
    return ticket


def repair(discarded: list[ChatCompletion]) -> dict[str, Any]:
    """Each discarded answer led to one retry: one fewer than Instructor's count of attempts."""
    match discarded[0].choices[0].message.tool_calls:
        case [ChatCompletionMessageFunctionToolCall() as call, *_]:
            first_output: str | None = call.function.arguments
        case _:
            first_output = discarded[0].choices[0].message.content
    return {
        "retries": len(discarded),
        "first_output": first_output,
        "output_tokens": sum(answer.usage.completion_tokens for answer in discarded if answer.usage),
    }


if __name__ == "__main__":
    for line in sys.stdin:
        ticket = extract(line.strip())
        print(ticket.model_dump_json() if ticket else "null")
