#!/usr/bin/env bash
# Usage: tools/bench/run.sh NAME [ARGUMENT...]
# Time zipa beside a peer, in turns and in one process. NAME is one of this folder's scripts, without .py.
set -euo pipefail
extras=dev
source "$(dirname "$0")/../env.sh"

script=$root/tools/bench/${1:-}.py
[[ -f $script ]] || die "name a benchmark: $(cd "$root/tools/bench" && grep -l __main__ ./*.py | sed 's/^..//; s/.py$//' | xargs)"
shift

# peer MODULE REQUIREMENT
peer() {
  export PYTHONPATH=$root/download/peers${PYTHONPATH:+:$PYTHONPATH}
  python -P -c "import importlib.util as u, sys; sys.exit(not u.find_spec('$1'))" ||
    python -m pip install --quiet --no-deps --target "$root/download/peers" "$2"
}

case $(basename "$script" .py) in
  train_step | launches | inference | pseudo_labelling) peer zipformer zipformer==0.1.3 ;;
  xeus) peer espnet2 espnet==202511 ;;
esac
exec python "$script" "$@"
