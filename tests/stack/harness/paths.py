"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"
BINARY = Path(os.environ.get("STACK_BINARY") or ROOT / "target/release/driftwatch").resolve()

# Filled by install.sh.
_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("STACK_CACHE") or _USER_CACHE / "driftwatch-stack")
