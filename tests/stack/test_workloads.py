"""`scan` against the counters that the reference generator planted."""

import re
import subprocess

import pytest

from harness import series, workload
from harness.daemon import driftwatch


def scan(generated: workload.Workload) -> str:
    events = b"\n".join(generated.events).decode()
    done = driftwatch("scan", "-", "--schemas", workload.SCHEMAS, "--format", "prometheus", stdin=events)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("envelope", ["flat", "openai"])
@pytest.mark.parametrize(("name", "count"), [("invoice", 5000), ("triage", 5000), ("lease", 400)])
def test_every_series_matches_the_truth(name, count, envelope):
    generated = workload.generate(name, count, "--envelope", envelope, "--drift-at", "0.5")
    exposition = scan(generated)

    found = {
        labels: value
        for labels, value in series.parse(exposition).items()
        if re.fullmatch(workload.TRUTH_METRICS, dict(labels)["__name__"])
    }
    assert series.total(found, "extraction_results_total") == count
    assert series.differences(found, generated.truth) == []

    lint = subprocess.run(["promtool", "check", "metrics"], input=exposition, capture_output=True, text=True)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")


@pytest.mark.parametrize("envelope", ["flat", "openai"])
@pytest.mark.parametrize("name", ["invoice", "triage"])
def test_evidence_counts_match_the_truth(name, envelope):
    generated = workload.generate(name, 3000, "--source", "--envelope", envelope)
    found = series.parse(scan(generated))

    for result in ("pass", "fail"):
        expected = series.select(generated.truth, "extraction_checks_total", check="evidence", result=result)
        counted = series.select(found, "extraction_checks_total", check="evidence", result=result)
        assert expected
        assert series.differences(counted, expected) == []
