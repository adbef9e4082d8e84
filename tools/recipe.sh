# shellcheck shell=bash disable=SC2154  # `option` declares variables by name
# What every recipe script starts from: the common options, the environment, and stages that know when they are done.

conf=$(cd "$(dirname "$0")" && pwd -P)/conf
recipe=$(basename "${conf%/conf}")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
source "$root/tools/options.sh"
source "$root/tools/stopping.sh"

option --stage 0 "the first stage to run"
option --stop-stage 99 "the last stage to run"
option --download-dir "$root/download" "where corpora are downloaded"
option --data-dir "" "where prepared data goes (default: $root/data/$recipe)"
option --exp-dir "" "where models and scores go (default: $root/exp/$recipe)"
option --env "${ZIPA_ENV:-}" "a Python environment to use as it is, instead of making .venv"
if [[ $(basename "$0") == prepare.sh ]]; then
  option --torch "" "the build of PyTorch to install in .venv: cu126 for a CUDA 12 driver or a V100, or cpu"
else
  may_install=false # compute nodes often have no network
fi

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
  if declare -F choose_extras >/dev/null; then choose_extras; fi # a recipe's function, which may set $extras
  extras=corpora,japanese${extras:+,$extras}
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

# stage_state NUMBER [INPUT...] -- COMMAND...: a digest of all that a stage's output depends on.
# $also_depends_on is further text that has to be the same.
stage_state() {
  local number=$1 inputs=() input
  shift
  while [[ $1 != -- ]]; do inputs+=("$1") && shift; done
  shift
  for input in "${inputs[@]}"; do
    [[ -e $input ]] || refuse "stage $number needs $input; run ./prepare.sh and any earlier stages first"
  done
  {
    printf '%s\n' "$@" ${also_depends_on:+"$also_depends_on"}
    for input in "${inputs[@]}"; do list_files "$input"; done
  } | sha256sum
}

# is_done OUTPUT STATE
is_done() {
  local stamp recorded=()
  stamp=$(stamp_of "$1")
  [[ ! -e $stamp ]] || mapfile -t recorded <"$stamp"
  [[ -e $1 && ${recorded[0]:-} == "$2" ]] && [[ -z ${recorded[1]:-} || ${recorded[1]} == "$(shards_state "$1")" ]]
}

# stage NUMBER TITLE OUTPUT [INPUT...] -- COMMAND...
# Run COMMAND, unless it made OUTPUT before, with the same arguments and from inputs that have not changed since.
# If COMMAND fails, the stage of $recheck is no longer done. $through is a function that is given COMMAND to run.
stage() {
  local number=$1 title=$2 output=$3 state stamp status=0
  shift 3
  in_range "$number" || return 0
  state=$(stage_state "$number" "$@") || exit
  while [[ $1 != -- ]]; do shift; done
  shift
  if is_done "$output" "$state"; then
    say "stage $number: $title (already done)"
    return
  fi

  say "stage $number: $title"
  stamp=$(stamp_of "$output")
  rm -f "$stamp"
  ${through:-} "$@" || status=$?
  # From zipa, 1 means that some items failed and were reported, and that the rest were written. From srun, it does not.
  if ! [[ $status == 0 || ($status == 1 && $1 == zipa && -z ${through:-} && -e $output) ]]; then
    [[ -z ${recheck:-} ]] || rm -f "$(stamp_of "$recheck")"
    exit "$status"
  fi
  { echo "$state" && shards_state "$output"; } >"$stamp"
  [[ -z $stop_signal ]] || exit 75
}

# fetch_stage NUMBER [ARGUMENT...]: put the models that train.sh needs in the hub's cache, with zipa fetch.
fetch_stage() {
  in_range "$1" && (($# > 1)) || return 0
  say "stage $1: download pretrained models"
  zipa fetch "${@:2}"
}

# prepare_part NUMBER NAME READER SOURCE [ARGUMENT...]: prepare one of several corpora, and add it to $parts.
# It goes into $parts_dir, which is $data_dir/parts unless the caller sets it.
prepare_part() {
  local out=${parts_dir:-$data_dir/parts}/$2
  stage "$1" "prepare $4" "$out/corpus.json" "$4" -- zipa prepare "$3" "$4" --out "$out" "${@:5}"
  parts+=("$out")
}

# add_parts NUMBER READER [FOLDER...] -- [ARGUMENT...]: add a user's folders to $parts, and prepare those that need it.
add_parts() {
  local number=$1 reader=$2 folders=() folder
  shift 2
  while [[ $1 != -- ]]; do folders+=("$(realpath -m -- "$1")") && shift; done
  shift
  for folder in "${folders[@]}"; do
    if [[ -e $folder/corpus.json ]]; then
      parts+=("$folder")
    else
      [[ " ${parts[*]##*/} " != *" ${folder##*/} "* ]] || refuse "$folder has the name of another part; rename it"
      prepare_part "$number" "${folder##*/}" "$reader" "$folder" "$@"
    fi
  done
}
