#!/usr/bin/env bash
# Prepare the Asterisk telephone prompts: about two hours of speech in five languages.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"

option --tokens zipa "the token list: zipa (ZIPA's 127), phones (whole phones) or unigram (SentencePiece)"
option --setting "" "large adds three hours of Czech and Dutch, and any --corpus; its folders are named mini-large"
list_option --corpus "for the large setting: a prepared folder, or one that 'zipa prepare auto' reads"
option --withhold 0 "the percentage of training prompts to move to the pool, as if they had no text"
option --voxangeles "" "a copy of VoxAngeles, to score on as well"
list_option --also "fetch what train.sh --also NAME needs: wav2vec2 takes Transformers and a pretrained encoder"

choose_extras() {
  ((${#also[@]} == 0)) || extras=transformers
}

begin "$@"
[[ -n $setting || ${#corpus[@]} == 0 ]] || refuse "--corpus needs --setting large"

stage 0 "download the prompts" "$download_dir/asterisk" -- \
  "$root/local/download_asterisk.sh" "$download_dir/asterisk"

source "$root/local/espeak.sh"
if in_range 1 || in_range 3; then fetch_espeak; fi

if [[ -z $setting ]]; then
  stage 1 "clean the text, convert it to IPA, write Lhotse Shar" "$data_dir/train" "$download_dir/asterisk" -- \
    zipa prepare asterisk "$download_dir/asterisk" --out "$data_dir" --withhold "$withhold"
else
  source "$root/local/debian.sh"
  stage 0 "download the Czech and Dutch dialogue" "$download_dir/fillets" -- \
    download_debian_packages "$download_dir/fillets" fillets-ng-data{,-cs,-nl}

  parts=()
  prepare_part 1 main asterisk "$download_dir/asterisk" --withhold "$withhold"
  prepare_part 1 fillets fillets "$download_dir/fillets"
  add_parts 1 auto "${corpus[@]}" --
  stage 1 "pool the corpora" "$data_dir/train" "${parts[@]}" -- zipa combine "${parts[@]}" --out "$data_dir"
fi

stage 2 "build the token list" "$data_dir/lang/tokens.txt" "$data_dir/train" -- \
  zipa tokens "$tokens" --data "$data_dir" --out "$data_dir/lang"

stage 3 "gather the training prompts without usable text, for noisy student" "$data_dir/pool/train" \
  "$download_dir/asterisk" -- zipa prepare asterisk "$download_dir/asterisk" --out "$data_dir/pool" --pool \
  --withhold "$withhold"

if [[ -n $voxangeles ]]; then
  voxangeles=$(realpath -- "$voxangeles")
  stage 4 "prepare VoxAngeles" "$data_dir/eval/voxangeles/test" "$voxangeles" -- \
    zipa prepare voxangeles "$voxangeles" --out "$data_dir/eval/voxangeles"
fi

stage 5 "describe the corpus" "$data_dir/report.html" "$data_dir/report.json" -- zipa report "$data_dir"

configs=()
for name in "${also[@]}"; do configs+=(--config "$conf/$name.yaml"); done
fetch_stage 6 "${configs[@]}"
