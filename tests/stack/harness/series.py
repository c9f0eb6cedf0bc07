"""Series and their values, from any source, in one comparable form."""

from collections.abc import Mapping

from prometheus_client.parser import text_string_to_metric_families

# A series' labels, its name among them as `__name__`. As in Prometheus, an empty label is an absent one.
Labels = frozenset[tuple[str, str]]
Values = dict[Labels, float]


def labels(pairs: Mapping[str, str]) -> Labels:
    return frozenset((name, value) for name, value in pairs.items() if value)


def parse(exposition: str) -> Values:
    return {
        labels({"__name__": sample.name, **sample.labels}): sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
    }


def select(values: Values, name: str, /, **matchers: str) -> Values:
    wanted = labels({"__name__": name, **matchers})
    return {series: value for series, value in values.items() if wanted <= series}


def differences(found: Values, expected: Values) -> list[str]:
    """One line for each series whose values differ. An absent series is 0."""
    return sorted(
        f"{dict(sorted(series))}: {found.get(series, 0):.0f}, expected {expected.get(series, 0):.0f}"
        for series in found.keys() | expected.keys()
        if found.get(series, 0) != expected.get(series, 0)
    )


def total(values: Values, name: str, /, **matchers: str) -> float:
    return sum(select(values, name, **matchers).values())
