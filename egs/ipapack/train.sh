#!/usr/bin/env bash
# Train ZIPA's CR-CTC model and transducer on IPAPack++, and print the papers' tables.
# Arguments such as max_duration=200 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"

option --size small "small or large; tiny is for trying the recipe out"
option --model "" "train nothing, and score this model: a released name such as zipa-cr-ns-large, or a path"
begin "$@"
[[ -e $conf/cr-ctc-$size.yaml ]] || refuse "--size is tiny, small or large"

if [[ -n $model ]]; then
  decode_stage 20 "$(basename -- "$model")" "$model"
else
  train_stage 1 "cr-ctc-$size"
  decode_stage 2 "cr-ctc-$size" "$exp_dir/cr-ctc-$size/model"

  train_stage 3 "transducer-$size"
  decode_stage 4 "transducer-$size" "$exp_dir/transducer-$size/model"
fi

results_stage 20 --papers
