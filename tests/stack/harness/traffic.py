"""Steady traffic in which a lost event cannot hide behind one that was counted twice."""

import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException

from harness import wait
from harness.prometheus import Prometheus
from harness.topic import Topic

# Each cell is a cohort, so daemons need room for them.
DAEMON_ENV = {"DRIFTWATCH_LIMITS__COHORTS_PER_VERSION": "100000"}
_TICKS_PER_SECOND = 10
_LONGEST_RUN = 900


class Cell(NamedTuple):
    """The few events that one partition gets in one second."""

    phase: int
    second: int
    partition: int


class Traffic:
    """Produces inside a `with` block. A test may advance `phase` to tell before from after."""

    def __init__(self, topic: Topic) -> None:
        self.phase = 0
        self.rate = _TICKS_PER_SECOND * len(topic.partitions)
        self.produced: Counter[Cell] = Counter()
        self._topic = topic
        self._done = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self._run = self._thread.submit(self._produce)
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.shutdown()
        self._run.result()

    def _produce(self) -> None:
        producer = self._topic.producer()
        reports: list[KafkaError | None] = []
        start = time.monotonic()
        for tick in range(_LONGEST_RUN * _TICKS_PER_SECOND):
            if self._done.wait(start + tick / _TICKS_PER_SECOND - time.monotonic()):
                break
            for partition in self._topic.partitions:
                cell = Cell(self.phase, tick // _TICKS_PER_SECOND, partition)
                event = json.dumps({"schema": "cells", "segment": "/".join(map(str, cell)), "valid": True})
                producer.produce(
                    self._topic.name, event, partition=partition, on_delivery=lambda error, _: reports.append(error)
                )
                self.produced[cell] += 1
            producer.poll(0)
        if producer.flush(wait.PATIENCE):
            raise TimeoutError("the traffic was not acknowledged")
        if error := next((report for report in reports if report is not None), None):
            raise KafkaException(error)


def stored(prometheus: Prometheus) -> Counter[Cell]:
    """The events of each cell that Prometheus can compute from its raw samples."""
    grown = prometheus.increases('extraction_results_total{schema="cells"}')
    return Counter({Cell(*map(int, dict(key)["segment"].split("/"))): round(value) for key, value in grown.items()})
