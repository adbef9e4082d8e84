#!/usr/bin/env bash
# Usage: tools/with_k2.sh PYTHON3.9 ARGUMENT...
# Run Python with real k2. PyPI's newest k2 needs Python 3.9 and PyTorch 1.13, so it gets an environment of its own:
#   tools/with_k2.sh python3.9 -m pytest --noconftest tests/losses/test_transducer.py
#   tools/with_k2.sh python3.9 tools/bench/transducer_loss.py
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
base=${1:?name a Python 3.9 that has a shared libpython}
shift

venv=$root/download/k2
if [[ ! -e $venv/.installed ]]; then
  "$base" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet k2==1.23.4 "numpy<2" numba pytest rich safetensors
  touch "$venv/.installed"
fi
libraries=$("$base" -c 'import sysconfig; print(sysconfig.get_config_var("LIBDIR"))')
LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PYTHONPATH=$root exec "$venv/bin/python" "$@"
