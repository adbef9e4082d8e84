# shellcheck shell=bash disable=SC2154  # the folders are set in tools/recipe.sh
# Pseudo-label, filter, train a student and decode: stages 5 to 8.

option --rounds 1 "rounds of noisy student; each later one has the last student as its first teacher; 0 for none"
option --filter "${default_filter:-}" "options for zipa filter, such as '--keep 70'"

# noisy_student CONFIG...: train each conf/CONFIG.yaml from ${start_of[CONFIG]}. The recipe sets that and the arrays
# $teachers and $pools, and may set $labelling to further arguments for zipa pseudo-label.
declare -A start_of=()
noisy_student() {
  local round suffix='' config
  local -A labels_of=()
  [[ $rounds =~ ^[0-9]+$ ]] || refuse "--rounds takes a whole number"
  for ((round = 1; round <= rounds; round++)); do
    if ((round == 1)); then
      for config; do labels_of[$config]=$exp_dir/pseudo; done
      label_pool "$exp_dir/pseudo" "${teachers[@]}"
    else
      for config; do
        start_of[$config]=$exp_dir/$config$suffix/model
        labels_of[$config]=$exp_dir/pseudo-$config-round$round
        label_pool "${labels_of[$config]}" "${start_of[$config]}" "${teachers[@]}"
      done
      suffix=-round$round
    fi
    side_by_side train_students "$@"
  done
}

# label_pool FOLDER TEACHER...
label_pool() {
  local pseudo=$1 inputs=("${pools[@]}") teacher rule
  shift
  for teacher; do
    if is_on_disk "$teacher"; then inputs+=("$teacher"); fi
  done
  read -ra rule <<<"$filter"
  # All rounds share their hypotheses, so a round runs only its new teacher.
  through=on_each_node stage 5 "label the pool with $# teachers" "$pseudo/teachers.json" "${inputs[@]}" -- \
    zipa pseudo-label "${@/#/--teacher=}" "${pools[@]/#/--data=}" --out "$pseudo" \
    --store "$exp_dir/pseudo/hypotheses" --device "$device" --no-filter "${labelling[@]}"
  recheck=$pseudo/teachers.json stage 6 "filter by agreement" "$pseudo/train" "$pseudo/teachers.json" -- \
    zipa filter "$pseudo" "${rule[@]}"
}

# train_students CONFIG...: one round's.
train_students() {
  local config
  for config; do
    train_stage 7 "$config$suffix" "$config" "${start_of[$config]}" "${labels_of[$config]}"
    decode_stage 8 "$config$suffix" "$exp_dir/$config$suffix/model"
  done
}
