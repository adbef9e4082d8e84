# shellcheck shell=bash
# Source this to get `python` and `zipa` from the environment in $ZIPA_ENV, which is used as it is.
# Without $ZIPA_ENV they come from .venv, which is made from constraints.txt and kept up to date with it.
# The caller may set $extras, $torch (a build, such as cu126) and $may_install.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "$(basename "$0"): $*" >&2
  exit 2
}

last_torch_for_cuda_12=2.14.1

is_our_python() {
  [[ $("$1" --version 2>/dev/null) == "Python $python_version."* ]]
}

find_python() {
  local name
  for name in "python$python_version" python3; do
    (cd "$root" && is_our_python "$name" && "$name" -c 'import sys; print(sys.executable)') && return
  done
  die "Python $python_version is needed"
}

# With a build for CUDA 12, the versions of torch and triton are not those of constraints.txt.
install() {
  local pins=$root/constraints.txt
  if [[ ${build:-} == cu12* ]]; then
    grep -v '^torch==\|^triton==' "$pins" >"$root/.venv/constraints.txt"
    pins=$root/.venv/constraints.txt
  fi
  "$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --constraint "$pins" "$@"
}

# install_torch BUILD
install_torch() {
  [[ $1 =~ ^(cpu|cu[0-9]+)$ ]] || die "--torch takes cpu or a CUDA build such as cu126, not '$1'"
  install --extra-index-url "https://download.pytorch.org/whl/$1" "$(pinned_torch)+$1" ||
    die "cannot install $(pinned_torch)+$1"
}

pinned_torch() {
  if [[ ${build:-} == cu12* ]]; then echo "torch==$last_torch_for_cuda_12"; else grep '^torch==' "$root/constraints.txt"; fi
}

# PyPI's torch brings gigabytes of CUDA libraries, so a machine with no GPU first looks for a CPU build.
install_cpu_torch() {
  install --no-deps "$(pinned_torch)+cpu" 2>/dev/null ||
    install --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu "$(pinned_torch)+cpu" 2>/dev/null ||
    echo "found no CPU build of torch; taking the default build" >&2
}

# A cluster's login node has no GPU, but the environment is for the nodes that do.
# Where Slurm is installed but belongs to no cluster, sbatch fails.
may_have_gpus() {
  nvidia-smi --list-gpus &>/dev/null || sbatch --version &>/dev/null
}

# What a stamp holds while .venv is up to date.
venv_state() {
  echo "$root $(cat "$root"/{.python-version,constraints.txt,setup.cfg} | sha256sum)"
}

# is_installed STAMP...: whether any of them is up to date.
is_installed() {
  [[ -x $root/.venv/bin/python ]] && grep --quiet --no-messages --fixed-strings --line-regexp "$(venv_state)" "$@"
}

# update_venv [EXTRAS]. The build of torch that was last asked for stays.
update_venv() (
  local stamp=$root/.venv/.installed${1:+-$1} chosen=$root/.venv/.torch build base
  is_current() {
    build=$(cat "$chosen" 2>/dev/null) || true
    is_installed "$stamp" && [[ ${torch:-$build} == "$build" ]]
  }
  is_current && return

  base=$(find_python) || exit
  { mkdir -p "$root/.venv" && exec 9>"$root/.venv/.lock"; } || die "cannot write to $root/.venv"
  "$base" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)' # held until this subshell ends
  is_current && return

  echo "installing into $root/.venv" >&2
  if ! is_our_python "$root/.venv/bin/python" || ! "$root/.venv/bin/python" -m pip --version &>/dev/null; then
    rm -rf "${root:?}"/.venv/{bin,lib,lib64,.installed*}
    "$base" -m venv "$root/.venv" || die "cannot make .venv; on Debian and Ubuntu, install python3-venv"
  fi
  build=${torch:-$build}
  if [[ -n $build ]]; then
    install_torch "$build"
    echo "$build" >"$chosen"
  elif ! may_have_gpus; then
    install_cpu_torch
  fi
  install --editable "$root${1:+[$1]}" || die "the installation failed"
  venv_state >"$stamp"
)

if [[ -n ${ZIPA_ENV:-} ]]; then
  [[ -x $ZIPA_ENV/bin/python ]] || die "$ZIPA_ENV is not a Python environment: it has no bin/python"
  [[ -z ${torch:-} ]] || die "--torch is for .venv; $ZIPA_ENV is used as it is"
  PATH=$(cd "$ZIPA_ENV/bin" && pwd):$PATH
  export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
else
  python_version=$(<"$root/.python-version")
  if [[ ${may_install:-true} == true ]]; then
    update_venv "${extras:-}" || exit
  elif ! is_installed "$root"/.venv/.installed*; then
    die "$root/.venv is missing or out of date; run ./prepare.sh first, on a machine with a network"
  fi
  PATH=$root/.venv/bin:$PATH
fi
export PATH

zipa() {
  python -P -m zipa "$@"
}
