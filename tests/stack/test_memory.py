"""`scan` past its limits, with the kernel's account of its memory."""

import json
import resource
import subprocess
from collections.abc import Iterable

from harness import paths, series

MIB = 1 << 20
AS_LETTERS = str.maketrans("0123456789", "qrstuvwxyz")


def capped(directory, *arguments):
    """Runs in 512 MiB of address space."""
    return subprocess.run(
        [paths.BINARY, *arguments],
        cwd=directory,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB)),
    )


def write(directory, lines: Iterable[str]):
    with (directory / "events").open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def test_a_flood_of_names_and_keys_is_all_counted_in_bounded_memory(tmp_path):
    count = 1_000_000

    def event(number):
        unique = str(number).translate(AS_LETTERS)
        schema = f"s_{unique}" if number % 2 else "steady"
        return json.dumps({"schema": schema, "prompt_version": number, "output": {f"key_{unique}": 1, "total": 2}})

    write(tmp_path, map(event, range(count)))
    # A child's peak starts at its parent's, so the parent is a small program and not this one.
    command = ["time", "--format=%M", paths.BINARY, "scan", "events", "--format=prometheus"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    found, peak_mib = series.parse(done.stdout), int(done.stderr) / 1024
    print(f"{len(found)} series, {peak_mib:.0f} MiB")
    assert series.total(found, "extraction_results_total") == count
    assert len(found) < 200_000
    assert peak_mib < 150
    assert "key_" not in done.stdout


def test_a_large_event_is_judged_and_larger_and_deeper_ones_are_refused_under_a_cap(tmp_path):
    def event(output):
        return f'{{"schema": "s", "output": {output}}}'

    items = json.dumps([{"sku": "A-1", "quantity": 2}] * 330_000)
    assert len(items) > 10_000_000
    write(tmp_path, map(event, [items, json.dumps("x" * 40 * MIB), "[" * 100_000 + "]" * 100_000, "{}"]))

    done = capped(tmp_path, "scan", "events", "--format=prometheus")
    assert done.returncode == 0, done.stderr
    found = series.parse(done.stdout)
    results = {"processed": 2, "too_large": 1, "too_deep": 1}
    assert {result: series.total(found, "driftwatch_messages_total", result=result) for result in results} == results


def test_a_schema_that_doubles_at_each_ref_is_refused_under_a_cap(tmp_path):
    def twice(level):
        return {"type": "object", "properties": {key: {"$ref": f"#/$defs/{level + 1}"} for key in "ab"}}

    definitions = {str(level): twice(level) for level in range(60)} | {"60": {"type": "string"}}
    (tmp_path / "s").mkdir()
    (tmp_path / "s/1.json").write_text(json.dumps({"$ref": "#/$defs/0", "$defs": definitions}))

    done = capped(tmp_path, "fields", "--schemas", ".")
    assert (done.returncode, "expand to more than" in done.stderr) == (2, True), done.stderr
