"""Publish one event for each extraction."""

import atexit
import json
import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from pydantic import ValidationError
from ticket import MAX_OUTPUT_TOKENS, PROMPT_VERSION, SCHEMA, SCHEMA_VERSION

TOPIC = os.environ.get("KAFKA_TOPIC", "extraction-results")
producer = Producer({"bootstrap.servers": os.environ.get("KAFKA_BROKERS", "localhost:9092")})
log = logging.getLogger(__name__)


@contextmanager
def reported(source_text: str) -> Iterator[dict[str, Any]]:
    """Yield an event to fill in, and publish it when the block ends."""
    event: dict[str, Any] = {
        "id": str(uuid.uuid4()),
        "schema": SCHEMA,
        "schema_version": SCHEMA_VERSION,
        "prompt_version": PROMPT_VERSION,
        "max_output_tokens": MAX_OUTPUT_TOKENS,
        "source_text": source_text,
    }
    started = time.monotonic()
    try:
        yield event
    except Exception as error:
        event["error"] = type(error).__name__
        raise
    finally:
        publish({**event, "latency_ms": round(1000 * (time.monotonic() - started))})


def publish(event: dict[str, Any]) -> None:
    try:
        producer.produce(TOPIC, json.dumps(event), on_delivery=warn_if_lost)
    except (BufferError, KafkaException) as error:  # A monitor must not stop the pipeline.
        log.warning("event not published: %s", error)
    producer.poll(0)


def rejection(error: ValidationError) -> dict[str, Any]:
    """The keys that report Pydantic's verdict, which can be stricter than the exported schema."""
    return {"valid": False, "errors": error.errors(include_url=False, include_context=False, include_input=False)}


def warn_if_lost(error: KafkaError | None, _message: Message) -> None:
    if error:
        log.warning("event not published: %s", error)


@atexit.register
def flush() -> None:
    if waiting := producer.flush(10):
        log.warning("%d events not published", waiting)
