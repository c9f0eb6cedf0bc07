"""The streams that are measured, each with the counts that it must give."""

import json
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness import paths, series, workload

Event = dict[str, Any]
RULES = """
[[rules]]
name = "found_total_is_whole"
expression = "output.total.state != 'found' || (output.total.minor_units != null && output.total.currency != null)"
[[rules]]
name = "total_is_sum_of_items"
expression = '''output.total.minor_units == null ||
  output.total.minor_units == sum(output.line_items.map(item, item.amount_minor_units))'''
"""


@dataclass(frozen=True)
class Stream:
    """`events`, sent `repeats` times. `truth` holds what one pass must count."""

    name: str
    events: list[bytes]
    repeats: int
    schemas: Path | None
    truth: series.Values
    for_peers: bool = False

    @property
    def count(self) -> int:
        return len(self.events) * self.repeats

    def check(self, exposition: str, contender: str) -> None:
        """Every series of the truth, among the metrics that the contender exports at all."""
        found: Counter[series.Labels] = Counter()
        for labels, value in series.parse(exposition).items():
            found[labels] += int(value)
            found[frozenset(pair for pair in labels if pair[0] in ("__name__", "outcome"))] += int(value) * is_result(
                labels
            )
        exported = {dict(labels)["__name__"] for labels in found} | {"extraction_results_total"}
        for labels, value in self.truth.items():
            if dict(labels)["__name__"] in exported and found[labels] != value * self.repeats:
                raise SystemExit(
                    f"{contender} on {self.name}: {dict(labels)} is {found[labels]}, not {value * self.repeats}"
                )


def is_result(labels: series.Labels) -> bool:
    return ("__name__", "extraction_results_total") in labels


def outcomes(**counts: float) -> series.Values:
    return {series.labels({"__name__": "extraction_results_total", "outcome": name}): n for name, n in counts.items()}


def encode(event: Event) -> bytes:
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode()


def generated(name: str, count: int, repeats: int, seed: int, *flags: str) -> Stream:
    made = workload.generate(name, count, f"--seed={seed}", *flags)
    title = " ".join([name, *(flag.split("=")[-1].lstrip("-") for flag in flags)])
    return Stream(title, made.events, repeats, workload.SCHEMAS, made.truth, for_peers="--source" not in flags)


def healthy(seed: int) -> list[Stream]:
    return [
        generated("invoice", 10_000, 30, seed),
        generated("invoice", 10_000, 30, seed, "--envelope=openai"),
        generated("triage", 10_000, 80, seed),
        generated("lease", 500, 50, seed),
    ]


def incidents(invoice: Stream, directory: Path) -> list[Stream]:
    """The invoice stream as it looks on a bad day, and with more asked of it."""
    parsed = [event for event in map(json.loads, invoice.events) if isinstance(event["output"], dict)]

    def changed(name: str, outcome: str, change: Callable[[Event], object]) -> Stream:
        events = [encode({**event, "output": change(event["output"])}) for event in parsed]
        return Stream(name, events, invoice.repeats, invoice.schemas, outcomes(**{outcome: len(events)}))

    with_rules = shutil.copytree(workload.SCHEMAS, directory / "with-rules")
    (with_rules / "invoice/checks.toml").write_text(RULES)
    return [
        changed("all invalid", "invalid", lambda output: {**output, "invoice_number": "17/B", "category": "rent"}),
        changed("all malformed", "malformed", lambda output: json.dumps(output)[:-9]),
        replace(changed("no schema file", "unvalidated", lambda output: output), schemas=None),
        replace(invoice, name="two rules", schemas=with_rules, for_peers=False),
    ]


def unchecked(sourced: Stream, directory: Path) -> Stream:
    """The sources are read and parsed, but no quote is looked for in them."""
    schemas = shutil.copytree(workload.SCHEMAS, directory / "unchecked")
    (schemas / "invoice/checks.toml").write_text('fields."total.evidence".evidence = false')
    truth = {labels: n for labels, n in sourced.truth.items() if "check" not in dict(labels)}
    return replace(sourced, name=f"{sourced.name}, unchecked", schemas=schemas, truth=truth)


def demo(seed: int) -> Stream:
    """The example schemas, with sources, rules and repairs all in play."""
    command = [str(paths.BINARY), "traffic", "--history=50s", "--drift-after=25s", f"--seed={seed}"]
    events = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    truncated = sum(json.loads(event)["finish_reason"] == "length" for event in events)
    return Stream("demo, all checks", events, 20, paths.ROOT / "examples/schemas", outcomes(truncated=truncated))
