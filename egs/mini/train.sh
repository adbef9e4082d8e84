#!/usr/bin/env bash
# Train a tiny CR-CTC model and a tiny transducer, and score them. Arguments such as max_steps=500 go to zipa train.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"
source "$root/local/steps.sh"

option --setting "" "large trains for longer, on what prepare.sh --setting large made"
begin "$@"
[[ -z $setting ]] || settings=(max_steps=8000 augment.start=4000 optimiser.lr_batches=1500 "${settings[@]}")

train_stage 1 cr-ctc
decode_stage 2 cr-ctc "$exp_dir/cr-ctc/model"

train_stage 3 transducer
decode_stage 4 transducer "$exp_dir/transducer/model" --method beam

results_stage 20
