#!/usr/bin/env bash
# Run the tests, making .venv first if need be. Arguments go to pytest.
set -euo pipefail

extras=dev
source "$(dirname "$0")/env.sh"
cd "$root"
OMP_NUM_THREADS=1 exec python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
