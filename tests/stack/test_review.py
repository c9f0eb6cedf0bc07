"""No ledger row is lost on its way to the review topic."""

import json
import random
import signal

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from harness import net, wait
from harness.topic import Topic


def events(numbers: range) -> list[dict]:
    """The odd ones are malformed, and so need a decision."""
    return [{"id": f"e{number}", "schema": "order", "output": "Sorry" if number % 2 else {}} for number in numbers]


def assert_all_reviewed(topic: Topic, review: Topic) -> None:
    """Every malformed event has a row that points at it, no other event has one, and repeated rows are the same."""
    expected = {}
    for message in topic.read():
        if (event := json.loads(message.value()))["output"] == "Sorry":
            expected[event["id"]] = {"topic": topic.name, "partition": message.partition(), "offset": message.offset()}

    written = [message.value() for message in review.read()]
    rows = [json.loads(row) for row in set(written)]
    print(f"{len(expected)} rows expected, {len(rows)} distinct of {len(written)} written")
    assert {row["id"]: row["kafka"] for row in rows} == expected
    assert len(rows) == len(expected)
    assert {row["outcome"] for row in rows} == {"malformed"}
    assert "accept" not in {row["decision"] for row in rows}


@pytest.mark.parametrize("commit_when", ["scraped", "counted"])
def test_kills_lose_no_row(kafka, stack, commit_when):
    rng = random.Random(1)
    topic, review = kafka.topic(), kafka.topic()
    address = net.free_address()
    stack.prometheus([address]).wait_discovered()
    settings = {"DRIFTWATCH_REVIEW_TOPIC": review.name, "DRIFTWATCH_COMMIT_WHEN": commit_when}
    # The linger keeps rows in the daemon for longer than it takes to commit, if commits did not wait for them.
    properties = ["-X", "session.timeout.ms=3000", "-X", "heartbeat.interval.ms=300", "-X", "linger.ms=1500"]
    daemon = stack.daemon(topic, *properties, address=address, env=settings)

    producer = topic.producer()
    sent = 0

    def offsets_after_more_events() -> int:
        nonlocal sent
        sent += topic.produce(events(range(sent, sent + 2 * rng.randint(20, 100))), producer=producer)
        return sum(offset or 0 for offset in topic.committed())

    for _ in range(5):
        # The worst moment: just after a commit, with newer rows still on their way.
        before = offsets_after_more_events()
        wait.until(lambda before=before: daemon.processed() and offsets_after_more_events() > before, "a commit")
        daemon.stop(signal.SIGKILL)
        daemon.start()

    topic.wait_committed()
    assert_all_reviewed(topic, review)


@pytest.mark.parametrize("obstacle", ["missing", "refusing"])
def test_consumption_pauses_while_the_review_topic_cannot_be_written(kafka, stack, obstacle):
    topic = kafka.topic()
    review = kafka.absent_topic() if obstacle == "missing" else kafka.topic(config={"max.message.bytes": "64"})
    daemon = stack.daemon(topic, env={"DRIFTWATCH_REVIEW_TOPIC": review.name})
    prometheus = stack.prometheus([daemon.address])
    topic.produce(events(range(60)))
    wait.until_equal(lambda: prometheus.value("driftwatch_review_blocked"), 1, "the blocked gauge")

    processed = daemon.processed()
    topic.produce(events(range(60, 120)))
    prometheus.wait_scraped(daemon.address, times=5)
    assert daemon.processed() == processed
    # In each partition, the first or the second event has a row.
    assert max(topic.committed()) <= 1
    assert net.status(f"{daemon.url}/healthz") == 200
    assert review.name in daemon.log()

    if obstacle == "missing":
        review.create()
    else:
        entry = ConfigEntry("max.message.bytes", "1000000", incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", review.name, incremental_configs=[entry])
        review.admin.incremental_alter_configs([resource])[resource].result(wait.PATIENCE)
    topic.wait_committed()
    assert_all_reviewed(topic, review)
    assert daemon.processed() == 120
    assert daemon.value("driftwatch_review_rows_total") == 60
    assert daemon.value("driftwatch_review_blocked") == 0
