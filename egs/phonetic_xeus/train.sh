#!/usr/bin/env bash
# Train PhoneticXEUS and the paper's three ablations, analyse their errors, and print the papers' tables.
# Arguments such as max_duration=60 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"

option --model "" "train nothing, and score this model: a released name such as phonetic-xeus, or a path"
begin "$@"

# By their parameters, against XEUS's.
cost=([encoder-mms-300m]=0.55 [encoder-mms-1b]=1.7 [encoder-whisper]=0.55)

train_all() {
  train_and_decode 1 selfctc
  train_and_decode 3 objective-{ctc,interctc,hierctc,joint}
  train_and_decode 5 encoder-{scratch,mms-300m,mms-1b,whisper}
  train_and_decode 7 multilingual-{0,10,30}
}

if [[ -n $model ]]; then
  main=$(basename -- "${model%/model}")
  decode_stage 2 "$main" "$model"
else
  main=selfctc
  side_by_side train_all
fi

for folder in "$exp_dir/$main"/decode/*; do
  stage 19 "analyse ${folder##*/}" "$folder/analysis" "$folder/hyp.tsv" -- \
    zipa analyse "$folder" --protocol prism >/dev/null
done

results_stage 20 --papers
