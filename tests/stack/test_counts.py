"""What Prometheus stores is what went into Kafka."""

import math
import random
from collections import Counter

import pytest

from harness import net, series, wait, workload

CODECS = ["gzip", "snappy", "lz4", "zstd"]
PRIVATE = "a-patients-name"
POISON = [None, b"", bytes(range(128, 256)), f'{{"schema": "{PRIVATE}'.encode(), f'{{"note": "{PRIVATE}"}}'.encode()]


def quantile(values: list[int], share: float) -> int:
    return sorted(values)[math.ceil(share * len(values)) - 1]


def with_tokens(tokens: int, model: str = "m") -> dict:
    return {"schema": "sizes", "model": model, "output": {}, "output_tokens": tokens}


def test_100_000_events_in_every_codec_among_poison(kafka, stack):
    workloads = [
        workload.generate("invoice", 15_000, "--seed=1"),
        workload.generate("invoice", 15_000, "--seed=2", "--envelope=openai"),
        workload.generate("triage", 35_000, "--seed=3"),
        workload.generate("triage", 34_800, "--seed=4", "--envelope=openai"),
        workload.generate("lease", 200, "--seed=5"),
    ]
    truth = sum((Counter(each.truth) for each in workloads), Counter())
    poison = POISON * 100
    messages = [event for each in workloads for event in each.events] + poison
    random.Random(1).shuffle(messages)

    topic = kafka.topic(partitions=12)
    daemon = stack.daemon(topic, "--schemas", workload.SCHEMAS)
    prometheus = stack.prometheus([daemon.address])
    for index, codec in enumerate(CODECS):
        topic.produce(messages[index :: len(CODECS)], producer=topic.producer({"compression.type": codec}))

    wait.until_equal(prometheus.counted, 100_000, "the stored results")
    topic.wait_committed()
    assert series.differences(prometheus.increases(workload.TRUTH_SELECTOR), truth) == []
    assert prometheus.counted('driftwatch_messages_total{result="processed"}') == 100_000
    rejected = prometheus.increases('driftwatch_messages_total{result!="processed"}')
    assert sum(rejected.values()) == len(poison)
    assert len(rejected) >= 3, "tombstones, broken JSON and a missing schema are different causes"
    assert "offset" in daemon.log()
    assert PRIVATE not in daemon.log() + net.get(f"{daemon.url}/metrics") + net.get(daemon.url)


def test_histogram_quantile_over_two_replicas_is_within_a_tenth(kafka, stack):
    rng = random.Random(1)
    cohorts = {}
    for step in range(25):
        size = round(20 * 5000 ** (step / 24))
        # Outputs of one size are the worst case for interpolation within a bucket.
        cohorts[f"all-{size}"] = [size] * 200
        cohorts[f"up-to-{size}"] = [rng.randint(max(20, size // 4), size) for _ in range(200)]
    events = [with_tokens(tokens, model) for model, sizes in cohorts.items() for tokens in sizes]

    topic = kafka.topic(partitions=2)
    replicas = [stack.daemon(topic, "-X", "heartbeat.interval.ms=500") for _ in range(2)]
    prometheus = stack.prometheus([each.address for each in replicas], interval=2)
    wait.until_equal(lambda: [each.value("driftwatch_assigned_partitions") for each in replicas], [1, 1], "partitions")
    topic.produce(events)
    wait.until_equal(prometheus.counted, len(events), "the stored results")
    assert [each.processed() for each in replicas] == [len(events) / 2] * 2

    errors = {}
    for share in (0.5, 0.9, 0.99):
        found = prometheus.query(f"histogram_quantile({share}, sum by (model, le) (extraction_output_tokens_bucket))")
        for model, sizes in cohorts.items():
            errors[model, share] = abs(found[series.labels({"model": model})] / quantile(sizes, share) - 1)
    print(f"worst error {max(errors.values()):.1%}")
    assert {case: error for case, error in errors.items() if error > 0.1} == {}


def test_the_summary_is_within_a_hundredth(kafka, stack):
    rng = random.Random(1)
    sizes = [round(rng.lognormvariate(7, 1.5)) + 1 for _ in range(20_000)]
    topic = kafka.topic()
    topic.produce(map(with_tokens, sizes))
    daemon = stack.daemon(topic)
    wait.until_equal(daemon.processed, len(sizes), "the events processed")

    p99 = daemon.value("extraction_output_tokens_recent", quantile="0.99")
    assert p99 == pytest.approx(quantile(sizes, 0.99), rel=0.01)


def test_the_summary_forgets_old_traffic(kafka, stack):
    topic = kafka.topic()
    producer = topic.producer()
    daemon = stack.daemon(topic, env={"DRIFTWATCH_RECENT_WINDOW": "5s"})

    def p99_after(events: list[dict]) -> float:
        topic.produce(events, producer=producer)
        return daemon.value("extraction_output_tokens_recent", quantile="0.99")

    wait.until_equal(lambda: p99_after([with_tokens(9000)] * 100), pytest.approx(9000, rel=0.01), "the p99")
    # Too few to outweigh the long outputs, were those kept.
    wait.until_equal(lambda: p99_after([with_tokens(50)]), pytest.approx(50, rel=0.01), "the p99")
