#!/usr/bin/env bash
# Train a tiny CR-CTC model, a tiny transducer and their noisy student, and score them.
# Arguments such as max_steps=500 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"
source "$root/local/noisy_student.sh"

option --setting "" "large trains for longer, on what prepare.sh --setting large made"
option --control false "true also trains the student's control: as long, but without pseudo-labels"
list_option --also "also train conf/NAME.yaml, such as plus, branchformer-selfctc or wav2vec2"
begin "$@"
[[ -z $setting ]] || settings=(max_steps=8000 "${settings[@]}")

train_teachers() {
  train_and_decode 1 cr-ctc
  train_stage 3 transducer transducer
  decode_stage 4 transducer "$exp_dir/transducer/model" --method beam
}
side_by_side train_teachers

teachers=("$exp_dir/cr-ctc/model" "$exp_dir/transducer/model") pools=("$data_dir/pool/train")
start_of["student"]=$exp_dir/cr-ctc/model
noisy_student student

if [[ $control == true ]]; then
  train_stage 9 control control "$exp_dir/cr-ctc/model"
  decode_stage 10 control "$exp_dir/control/model"
fi

side_by_side train_and_decode 11 "${also[@]}"

results_stage 20
