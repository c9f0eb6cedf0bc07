"""The example producers, against real Kafka and a stand-in for the provider."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from harness import net, paths, provider, wait
from harness.daemon import driftwatch
from harness.provider import Answer

PYTHON = paths.ROOT / "examples/python"
MODEL = "stand-in-2026-01"


def ticket(category, order_id, evidence):
    return json.dumps({"category": category, "order_id": order_id, "evidence": evidence})


# Each document's first answer, and those that a producer which asks again would get.
SCRIPT = {
    "I was charged twice for A-1001.": [Answer(ticket("billing", "A-1001", "charged twice"), 21)],
    "My password is not accepted.": [Answer(ticket("login", None, "password is not accepted"), 22)],
    "Do you sell gift cards?": [Answer(ticket("other", None, "I want a refund"), 23)],
    "Parcel b2002 never came.": [
        Answer(ticket("shipping", "b2002", "never came"), 24),
        Answer(ticket("shipping", "B-2002", "never came"), 25),
    ],
    "Someone took over my account.": [Answer(ticket("security", None, "took over my account"), 26)],
    "The box was crushed.": [
        Answer("Sure, here is the ticket!", 7),
        Answer(ticket("damage", None, "crushed"), 27),
        Answer(ticket("shipping", None, "crushed"), 28),
    ],
    "A very long story.": [Answer('{"category": "other", "order_id": null, "evidence": "A ve', 200, "length")],
    "Something the model declines.": [Answer(tokens=9, refusal="I cannot help with that.")],
    "Something the provider rejects.": [Answer("The request is too large.", status=400)],
    "A retry that fails.": [Answer(ticket("refund", None, "retry"), 29), Answer("No more.", status=400)],
}


def run(*command, cwd=None, stdin="", env=None):
    # No proxy may come between a producer and the stand-in.
    environment = {**os.environ, "no_proxy": "127.0.0.1", **(env or {})}
    done = subprocess.run(command, cwd=cwd, input=stdin, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def typescript(tmp_path_factory):
    """A copy of the example, installed from its lock file and compiled."""
    directory = tmp_path_factory.mktemp("typescript")
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(paths.ROOT / "examples/typescript", directory, ignore=built, dirs_exist_ok=True)
    run("npm", "ci", "--prefer-offline", cwd=directory)
    run("npm", "run", "build", cwd=directory)
    return directory


@pytest.fixture
def watch(kafka, stack, tmp_path):
    """Export a schema, run a producer over the script, and return its results and the daemon that counted them."""

    def watch(export, produce):
        schema = tmp_path / "schemas/ticket/1.json"
        schema.parent.mkdir(parents=True)
        schema.write_text(run(*export))
        linted = driftwatch("lint", "--provider", "openai", schema)
        assert linted.returncode == 0, linted.stdout + linted.stderr

        topic = kafka.topic()
        daemon = stack.daemon(topic, "--schemas", tmp_path / "schemas")
        with provider.serve(SCRIPT) as url:
            settings = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "MODEL": MODEL}
            settings |= {"KAFKA_BROKERS": topic.brokers, "KAFKA_TOPIC": topic.name}
            printed = run(*produce, stdin="".join(f"{document}\n" for document in SCRIPT), env=settings)
        assert sum(topic.end_offsets()) == len(SCRIPT)
        wait.until_equal(daemon.processed, len(SCRIPT), "the events processed")
        return [json.loads(line) for line in printed.splitlines()], daemon

    return watch


def counts(daemon, metric, *labels):
    """A metric's values above zero, by these labels joined with spaces."""
    found = Counter()
    for series, value in daemon.metrics().items():
        if (pairs := dict(series))["__name__"] == metric:
            found[" ".join(pairs.get(label, "") for label in labels)] += value
    return dict(+found)


def assert_whole_events(daemon):
    cohorts = counts(daemon, "extraction_results_total", "schema", "schema_version", "model", "prompt_version")
    assert cohorts == {f"ticket 1 {MODEL} 1": len(SCRIPT)}
    assert daemon.value("extraction_latency_seconds_count") == len(SCRIPT)
    assert daemon.value("extraction_output_budget_ratio_count") == daemon.value("extraction_output_tokens_count")
    for metric in ("missing_schema", "event_anomalies", "validator_disagreements"):
        assert daemon.value(f"extraction_{metric}_total") == 0, metric


def assert_first_answers_counted(results, daemon):
    assert_whole_events(daemon)
    assert results == [json.loads(answers[0].text) for answers in list(SCRIPT.values())[:3]] + [None] * 7
    outcomes = counts(daemon, "extraction_results_total", "outcome")
    assert outcomes == {"valid": 3, "invalid": 3, "malformed": 1, "truncated": 1, "refused": 1, "error": 1}
    violations = counts(daemon, "extraction_field_violations_total", "field", "rule")
    assert violations == {"order_id pattern": 1, "category enum": 2}
    assert counts(daemon, "extraction_enum_other_total", "kind") == {"declared": 1, "unlisted": 2}
    assert daemon.value("extraction_field_values_total", field="order_id", state="null") == 4
    assert daemon.value("extraction_checks_total", check="evidence", result="fail") == 1
    assert daemon.value("extraction_repairs_total") == 0
    assert daemon.value("extraction_output_tokens_sum") == sum(answers[0].tokens for answers in SCRIPT.values())


def test_the_openai_producer_is_counted(watch):
    results, daemon = watch([sys.executable, PYTHON / "ticket.py"], [sys.executable, PYTHON / "with_openai.py"])
    assert_first_answers_counted(results, daemon)


def test_the_zod_producer_is_counted(watch, typescript):
    results, daemon = watch(["node", typescript / "dist/export-schema.js"], ["node", typescript / "dist/producer.js"])
    assert_first_answers_counted(results, daemon)


def test_the_zod_producer_extracts_with_kafka_away(typescript):
    document, [answer] = next(iter(SCRIPT.items()))
    with provider.serve(SCRIPT) as url:
        settings = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "unused", "MODEL": MODEL}
        settings |= {"KAFKA_BROKERS": net.free_address()}
        printed = run("node", typescript / "dist/producer.js", stdin=document, env=settings)
    assert json.loads(answer.text) in map(json.loads, printed.splitlines())


def test_the_instructor_producer_is_counted_with_its_repairs(watch):
    results, daemon = watch([sys.executable, PYTHON / "ticket.py"], [sys.executable, PYTHON / "with_instructor.py"])

    assert_whole_events(daemon)
    categories = [result and result["category"] for result in results]
    assert categories == ["billing", "login", "other", "shipping", None, "shipping", None, None, None, None]
    outcomes = counts(daemon, "extraction_results_total", "outcome")
    assert outcomes == {"valid": 5, "invalid": 1, "truncated": 1, "refused": 1, "error": 2}
    # Mended: the parcel and the box. Not: the account and the retry that fails.
    assert counts(daemon, "extraction_repairs_total", "result") == {"succeeded": 2, "failed": 2}
    assert daemon.value("extraction_repair_retries_total") == 1 + 2 + 2 + 1
    assert daemon.value("extraction_repair_wasted_tokens_total") == 24 + (7 + 27) + 2 * 26 + 29
    assert daemon.value("extraction_repair_fields_total", field="order_id", change="fixed") == 1
    # Each event's last call alone, not Instructor's sum.
    assert daemon.value("extraction_output_tokens_sum") == 21 + 22 + 23 + 25 + 26 + 28 + 200 + 9


def test_the_typescript_passes_its_linter(typescript):
    linted = subprocess.run(["npm", "run", "lint"], cwd=typescript, capture_output=True, text=True, check=False)
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_the_python_examples_pin_what_is_tested():
    tested = (paths.ROOT / "tests/stack/requirements.txt").read_text().split()
    assert set((PYTHON / "requirements.txt").read_text().split()) <= set(tested)
