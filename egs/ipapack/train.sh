#!/usr/bin/env bash
# Train ZIPA's four models and their noisy students on IPAPack++, and print the papers' tables.
# Arguments such as max_duration=200 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"
source "$root/local/noisy_student.sh"

list_option --size "small, large, or tiny for trying the recipe out; by default large and small"
list_option --teacher "label the pool with this model, such as zipa-cr-large, instead of with those trained here"
option --plus false "true also trains our own recipe at each size, which is untried at this scale"
option --model "" "train nothing, and score this model: a released name such as zipa-cr-ns-large, or a path"
begin "$@"
((${#size[@]})) || size=(large small)
for name in "${size[@]}"; do
  [[ -e $conf/cr-ctc-$name.yaml ]] || refuse "--size is tiny, small or large"
done

if [[ -n $model ]]; then
  decode_stage 20 "$(basename -- "${model%/model}")" "$model"
  results_stage 20 --papers
  exit
fi

teachers=()
for name in "${size[@]/#/cr-ctc-}"; do
  train_stage 1 "$name" "$name"
  decode_stage 2 "$name" "$exp_dir/$name/model"
  teachers+=("$exp_dir/$name/model")
done
for name in "${size[@]/#/transducer-}"; do
  train_stage 3 "$name" "$name"
  decode_stage 4 "$name" "$exp_dir/$name/model"
  teachers+=("$exp_dir/$name/model")
done

((${#teacher[@]} == 0)) || teachers=("${teacher[@]}")
pools=() labelling=(--cutting random)
for name in voxlingua107 mms; do
  if [[ -e $download_dir/$name ]]; then pools+=("$download_dir/$name"); fi
done
if ((${#pools[@]})); then
  for name in "${size[@]}"; do
    noisy_student "student-$name" "$exp_dir/cr-ctc-$name/model"
  done
else
  say "skipping noisy student: $download_dir has no voxlingua107 and no mms"
fi

if [[ $plus == true ]]; then
  for name in "${size[@]/#/plus-}"; do
    train_stage 11 "$name" "$name"
    decode_stage 12 "$name" "$exp_dir/$name/model"
  done
fi

results_stage 20 --papers
