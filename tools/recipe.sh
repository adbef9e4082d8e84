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

stamp_of() {
  echo "${1%/*}/.${1##*/}.done"
}

# For a prepared folder, the state of its shards, so that one that is damaged or gone is made again.
shards_state() {
  [[ ${1##*/} == corpus.json || ${1##*/} == train ]] || return 0
  find -L "${1%/*}" -mindepth 2 -maxdepth 2 \( -name 'cuts.*' -o -name 'recording.*' \) -printf '%P %s %T@\n' |
    LC_ALL=C sort | sha256sum
}

# stage NUMBER TITLE OUTPUT [INPUT...] -- COMMAND...
# Run COMMAND, unless it made OUTPUT before, with the same arguments and from inputs that have not changed since.
# $also_depends_on is further text that has to be the same. If COMMAND fails, the stage of $recheck is no longer done.
stage() {
  local number=$1 title=$2 output=$3 inputs=() input state stamp status=0 recorded=()
  shift 3
  while [[ $1 != -- ]]; do inputs+=("$1") && shift; done
  shift
  in_range "$number" || return 0

  for input in "${inputs[@]}"; do
    [[ -e $input ]] || refuse "stage $number needs $input; run ./prepare.sh and any earlier stages first"
  done
  state=$({
    printf '%s\n' "$@" ${also_depends_on:+"$also_depends_on"}
    for input in "${inputs[@]}"; do list_files "$input"; done
  } | sha256sum)
  stamp=$(stamp_of "$output")
  [[ ! -e $stamp ]] || mapfile -t recorded <"$stamp"
  if [[ -e $output && ${recorded[0]:-} == "$state" ]]; then
    if [[ -z ${recorded[1]:-} || ${recorded[1]} == "$(shards_state "$output")" ]]; then
      say "stage $number: $title (already done)"
      return
    fi
  fi

  say "stage $number: $title"
  rm -f "$stamp"
  "$@" || status=$?
  # From zipa, 1 means that some items failed and were reported, and that the rest were written.
  if ! [[ $status == 0 || ($status == 1 && $1 == zipa && -e $output) ]]; then
    [[ -z ${recheck:-} ]] || rm -f "$(stamp_of "$recheck")"
    exit "$status"
  fi
  { echo "$state" && shards_state "$output"; } >"$stamp"
}

# prepare_part NUMBER NAME READER SOURCE [ARGUMENT...]: prepare one of several corpora, and add it to $parts.
prepare_part() {
  local out=$data_dir/parts/$2
  stage "$1" "prepare $4" "$out/corpus.json" "$4" -- zipa prepare "$3" "$4" --out "$out" "${@:5}"
  parts+=("$out")
}
