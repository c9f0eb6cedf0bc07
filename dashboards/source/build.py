"""Write the dashboards' JSON files: `python3 dashboards/source/build.py [DIRECTORY]`."""

import json
import sys
from pathlib import Path

import health
import one_schema
import overview


def main() -> None:
    directory = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    for dashboard in (overview.build(), one_schema.build(), health.build()):
        (directory / f"{dashboard['uid']}.json").write_text(json.dumps(dashboard, indent=2) + "\n")


if __name__ == "__main__":
    main()
