# shellcheck shell=bash
# Source this to get `python` and `zipa` from the environment in $ZIPA_ENV, which is used as it is.
# Without $ZIPA_ENV they come from .venv, which is made from constraints.txt and kept up to date with it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "$(basename "$0"): $*" >&2
  exit 2
}

newest_enough_python() {
  local name
  for name in python3 python3.13 python3.12 python3.11; do
    "$name" -c 'import sys; assert sys.version_info >= (3, 11); print(sys.executable)' 2>/dev/null && return
  done
  die "Python 3.11 or later is needed"
}

install() {
  "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$root/constraints.txt" "$@"
}

# PyPI's torch brings gigabytes of CUDA libraries, so a machine with no GPU first looks for a CPU build.
install_cpu_torch() {
  local torch
  torch=$(grep '^torch==' "$root/constraints.txt")+cpu
  install --no-deps "$torch" 2>/dev/null ||
    install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "$torch" 2>/dev/null ||
    echo "found no CPU build of torch; taking the default build" >&2
}

# update_venv [EXTRAS]
update_venv() {
  local stamp=$root/.venv/.installed${1:+-$1} wanted base
  wanted="$root $(cat "$root/constraints.txt" "$root/setup.cfg" | sha256sum)"
  [[ -x $root/.venv/bin/python && $(cat "$stamp" 2>/dev/null) == "$wanted" ]] && return
  echo "installing into $root/.venv" >&2
  if ! "$root/.venv/bin/python" -m pip --version &>/dev/null; then
    base=$(newest_enough_python) || exit
    "$base" -m venv "$root/.venv" || die "cannot make .venv; on Debian and Ubuntu, install python3-venv"
  fi
  # A cluster's login node has no GPU, but the environment is for the nodes that do.
  if ! nvidia-smi --list-gpus &>/dev/null && ! command -v sbatch >/dev/null; then
    install_cpu_torch
  fi
  install --editable "$root${1:+[$1]}" || die "the installation failed"
  echo "$wanted" >"$stamp"
}

if [[ -n ${ZIPA_ENV:-} ]]; then
  [[ -x $ZIPA_ENV/bin/python ]] || die "$ZIPA_ENV is not a Python environment: it has no bin/python"
  PATH=$(cd "$ZIPA_ENV/bin" && pwd):$PATH
  export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
else
  update_venv "${extras:-}"
  PATH=$root/.venv/bin:$PATH
fi
export PATH

zipa() {
  python -P -m zipa "$@"
}
