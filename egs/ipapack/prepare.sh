#!/usr/bin/env bash
# Prepare IPAPack++ (1.8 TB, used where it lies) and the evaluation sets of ZIPA and PRiSM.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/eval_sets.sh"

list_option --subset "only this subset, such as librispeech, mls or fleurs"
option --test-only false "true fetches only the test sets, for train.sh --model"
option --ipapack "" "a copy of IPAPack++ that is on the disk already"
option --label-field text "text (ZIPA's labels) or original (before simplification)"
option --powsm false "true gives the labels POWSM's style"
option --corrections false "true trains on the corrected labels of ipapack_plus_clean"
option --sources "" "rebuild IPAPack++ from the corpora in this folder, instead of using the release"
option --lexicons "" "with --sources: CharsiuG2P's dicts folder"
option --pool true "false skips VoxLingua107 and MMS ulab v2, which only noisy student needs"
option --tokens zipa "the token list: zipa (ZIPA's 127), phones (whole phones) or unigram (SentencePiece)"
list_option --model "fetch this released model, for train.sh --model or --teacher"

begin "$@"
[[ $test_only$corrections$pool$powsm =~ ^(true|false){4}$ ]] ||
  refuse "--test-only, --corrections, --pool and --powsm take true or false"
style=()
[[ $powsm == false ]] || style=(--powsm)

from_release() {
  local chosen=("${subset[@]/#/--subset=}") splits=() labels=(--label-field "$label_field" "${style[@]}") inputs
  if [[ -z $ipapack ]]; then
    ipapack=$download_dir/ipapack
    [[ $test_only == false ]] || splits=(--split test)
    stage 0 "download IPAPack++" "$ipapack" -- zipa download ipapack --out "$ipapack" "${chosen[@]}" "${splits[@]}"
  fi
  inputs=("$(realpath -m -- "$ipapack")")
  if [[ $corrections == true ]]; then
    inputs+=("$download_dir/ipapack-corrections") && labels+=(--corrections "${inputs[1]}")
    stage 0 "download the corrected labels" "${inputs[1]}" -- zipa download ipapack-corrections --out "${inputs[1]}"
  fi
  stage 1 "normalise and filter the labels" "$data_dir/corpus.json" "${inputs[@]}" -- \
    zipa prepare ipapack "${inputs[0]}" --out "$data_dir" "${chosen[@]}" "${labels[@]}"
}

# Each corpus is a folder named after its reader: commonvoice, librispeech, aishell, fleurs, mls_<language>, openslr*.
from_sources() {
  local folder name options parts=() dev=()
  source "$root/local/espeak.sh"
  ! in_range 1 || fetch_espeak
  for folder in "$(realpath -- "$sources")"/{commonvoice,librispeech,aishell,fleurs,mls_*,openslr*}; do
    [[ -d $folder ]] || continue
    name=${folder##*/} options=(--paper-filters "${style[@]}" ${lexicons:+--lexicons "$lexicons"})
    prepare_part 1 "${name%_opus}" "${name%%[^a-z]*}" "$folder" "${options[@]}"
    [[ $name != librispeech ]] || dev=(--dev-from librispeech)
  done
  ((${#parts[@]})) || refuse "$sources has none of commonvoice, librispeech, aishell, fleurs, mls_*, openslr*"
  stage 1 "pool the corpora" "$data_dir/corpus.json" "${parts[@]}" -- \
    zipa combine "${parts[@]}" --out "$data_dir" "${dev[@]}"
}

if [[ -n $sources ]]; then from_sources; else from_release; fi

if [[ $test_only == false ]]; then
  stage 2 "build the token list" "$data_dir/lang/tokens.txt" "$data_dir/train" -- \
    zipa tokens "$tokens" --data "$data_dir" --out "$data_dir/lang"
fi

download_eval_sets 3
prepare_eval_sets 4

stage 5 "describe the corpus" "$data_dir/report.html" "$data_dir/report.json" -- zipa report "$data_dir"

if [[ $test_only == false && $pool == true ]]; then
  for name in voxlingua107 mms; do
    stage 6 "download $name" "$download_dir/$name" -- from_hub "$name" "$download_dir/$name"
  done
fi

fetch_stage 7 "${model[@]}"
