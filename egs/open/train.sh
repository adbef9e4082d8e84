#!/usr/bin/env bash
# Train a head on Whisper's frozen encoder, then a small Zipformer as its noisy student, and the student's control.
# Arguments such as max_steps=500 go to zipa train, for all three.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"
source "$root/local/noisy_student.sh"

option --setting "" "large trains for longer, on what prepare.sh --setting large made"
begin "$@"
conf=$conf${setting:+/$setting}
decoding=(--method mbr --protocol prism)

train_stage 1 teacher teacher
decode_stage 2 teacher "$exp_dir/teacher/model"

teachers=("$exp_dir/teacher/model") pools=("$data_dir/pool/train") labelling=(--method mbr)
start_of["student"]=''
noisy_student student

train_stage 9 control control
decode_stage 10 control "$exp_dir/control/model"

results_stage 20
