#!/usr/bin/env bash
# Train PhoneticXEUS and the paper's three ablations, analyse their errors, and print the papers' tables.
# Arguments such as max_duration=60 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
extras=transformers
source "$root/local/steps.sh"

option --model "" "train nothing, and score this model: a released name such as phonetic-xeus, or a path"
begin "$@"

# train_and_decode NUMBER CONFIG...: stages NUMBER and NUMBER + 1.
train_and_decode() {
  local name
  for name in "${@:2}"; do
    train_stage "$1" "$name" "$name"
    decode_stage $(($1 + 1)) "$name" "$exp_dir/$name/model"
  done
}

if [[ -n $model ]]; then
  main=$(basename -- "${model%/model}")
  decode_stage 2 "$main" "$model"
else
  main=selfctc
  train_and_decode 1 selfctc
  train_and_decode 3 objective-{ctc,interctc,hierctc,joint}
  train_and_decode 5 encoder-{scratch,mms-300m,mms-1b}
  train_and_decode 7 multilingual-{0,10,30}
fi

for folder in "$exp_dir/$main"/decode/*; do
  stage 19 "analyse ${folder##*/}" "$folder/analysis" "$folder/hyp.tsv" -- \
    zipa analyse "$folder" --protocol prism >/dev/null
done

results_stage 20 --papers
