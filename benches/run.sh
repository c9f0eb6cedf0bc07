#!/usr/bin/env bash
# Build, then benchmark on real Apache Kafka. docs/performance.md explains the figures.
#
#   benches/run.sh [--peer 'COMMAND'] [--runs 3] [PART...]
set -euo pipefail
cd "$(dirname "$0")/.."

tests/stack/install.sh
cargo build --locked --release --bin driftwatch --example probe
PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests/stack \
    "${STACK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/driftwatch-stack}/venv/bin/python" benches/report.py "$@"
