#!/usr/bin/env bash
# Train ZIPA's four models and their noisy students on IPAPack++, and print the papers' tables.
# Arguments such as max_duration=200 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"
default_filter="--total --label-from 1 --paper-filters" # ZIPA's rule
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
mapfile -t size < <(printf '%s\n' "${size[@]}" | sort -u) # large first: the labels are the first teacher's

# Labels from before ZIPA's rule was the default keep their own, or their students would be trained again.
earlier_rule=$exp_dir/.earlier-filter
if [[ -e $exp_dir/pseudo/report.json ]] && ! grep --quiet paper_filters "$exp_dir/pseudo/report.json"; then
  touch "$earlier_rule"
fi
if [[ -e $earlier_rule && " $*" != *" --filter"* ]]; then filter=; fi

# Days on one A100: ZIPA's own, with an A40 counted as half of one. A student's go by the audio that it sees.
cost=([cr-ctc-large]=8 [transducer-large]=8 [cr-ctc-small]=3 [transducer-small]=2.5)
cost+=([student-large]=4.5 [student-small]=2.4 [plus-large]=8 [plus-small]=3)

if [[ -n $model ]]; then
  decode_stage 20 "$(basename -- "${model%/model}")" "$model"
  results_stage 20 --papers
  exit
fi

train_teachers() {
  train_and_decode 1 "${size[@]/#/cr-ctc-}"
  train_and_decode 3 "${size[@]/#/transducer-}"
}
side_by_side train_teachers

teachers=()
for name in "${size[@]/#/cr-ctc-}" "${size[@]/#/transducer-}"; do
  teachers+=("$exp_dir/$name/model")
done
((${#teacher[@]} == 0)) || teachers=("${teacher[@]}")
pools=() labelling=(--cutting random)
for name in voxlingua107 mms; do
  if [[ -e $download_dir/$name ]]; then pools+=("$download_dir/$name"); fi
done
if ((${#pools[@]})); then
  for name in "${size[@]}"; do
    start_of["student-$name"]=$exp_dir/cr-ctc-$name/model
  done
  noisy_student "${size[@]/#/student-}"
else
  say "skipping noisy student: $download_dir has no voxlingua107 and no mms"
fi

if [[ $plus == true ]]; then
  side_by_side train_and_decode 11 "${size[@]/#/plus-}"
fi

results_stage 20 --papers
