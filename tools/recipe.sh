# shellcheck shell=bash disable=SC2154  # `option` declares variables by name
# What every recipe script starts from: the common options, the environment, and stages that know when they are done.

conf=$(cd "$(dirname "$0")" && pwd -P)/conf
recipe=$(basename "${conf%/conf}")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
source "$root/tools/options.sh"

option --stage 0 "the first stage to run"
option --stop-stage 99 "the last stage to run"
option --download-dir "$root/download" "where corpora are downloaded"
option --data-dir "" "where prepared data goes (default: $root/data/$recipe)"
option --exp-dir "" "where models and scores go (default: $root/exp/$recipe)"
option --env "${ZIPA_ENV:-}" "a Python environment to use as it is, instead of making .venv"

begin() {
  parse_options "$@"
  [[ $stage$stop_stage =~ ^[0-9]+$ ]] || refuse "--stage and --stop-stage take whole numbers"
  [[ $(basename "$0") == train.sh || ${#settings[@]} == 0 ]] || refuse "${settings[0]} is a setting for train.sh"
  [[ ${setting:-large} == large ]] || refuse "the only other setting is large"
  local name=$recipe${setting:+-$setting}
  # One spelling for each folder, so that a stage is known as done from any working directory.
  download_dir=$(realpath -m -- "$download_dir")
  data_dir=$(realpath -m -- "${data_dir:-$root/data/$name}")
  exp_dir=$(realpath -m -- "${exp_dir:-$root/exp/$name}")
  export ZIPA_ENV=$env ZIPA_CACHE=${ZIPA_CACHE:-$data_dir/.cache}
  source "$root/tools/env.sh"
}

in_range() {
  ((10#$stage <= $1 && $1 <= 10#$stop_stage))
}

say() {
  echo "[$(date +%T)] $*" >&2
}

list_files() {
  find -L "$1" -name '.?*' ! -samefile "$1" -prune -o -type f -printf '%P %s %T@\n' | LC_ALL=C sort
}

# stage NUMBER TITLE OUTPUT [INPUT...] -- COMMAND...
# Run COMMAND, unless it made OUTPUT before, with the same arguments and from inputs that have not changed since.
stage() {
  local number=$1 title=$2 output=$3 inputs=() input state status=0
  shift 3
  while [[ $1 != -- ]]; do inputs+=("$1") && shift; done
  shift
  in_range "$number" || return 0

  for input in "${inputs[@]}"; do
    [[ -e $input ]] || refuse "stage $number needs $input; run ./prepare.sh and any earlier stages first"
  done
  state=$({ printf '%s\n' "$@" && for input in "${inputs[@]}"; do list_files "$input"; done; } | sha256sum)
  local stamp=${output%/*}/.${output##*/}.done
  if [[ -e $output && $(cat "$stamp" 2>/dev/null) == "$state" ]]; then
    say "stage $number: $title (already done)"
    return
  fi

  say "stage $number: $title"
  rm -f "$stamp"
  "$@" || status=$?
  # From zipa, 1 means that some items failed and were reported, and that the rest were written.
  [[ $status == 0 || ($status == 1 && $1 == zipa && -e $output) ]] || exit "$status"
  echo "$state" >"$stamp"
}

# prepare_part NUMBER NAME READER SOURCE [ARGUMENT...]: prepare one of several corpora, and add it to $parts.
prepare_part() {
  local out=$data_dir/parts/$2
  stage "$1" "prepare $4" "$out/corpus.json" "$4" -- zipa prepare "$3" "$4" --out "$out" "${@:5}"
  parts+=("$out")
}
