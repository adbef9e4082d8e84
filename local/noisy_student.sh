# shellcheck shell=bash disable=SC2154  # the folders are set in tools/recipe.sh
# Pseudo-label, filter, train a student and decode: stages 5 to 8.

option --rounds 1 "rounds of noisy student; each later one has the last student as its first teacher; 0 for none"
option --filter "" "options for zipa filter, such as '--keep 70'"

# noisy_student NAME FIRST_MODEL: train conf/NAME.yaml from FIRST_MODEL. The recipe sets the arrays $teachers and
# $pools, and may set $labelling to further arguments for zipa pseudo-label.
noisy_student() {
  local config=$1 start=$2 round suffix pseudo teacher inputs rule ensemble=("${teachers[@]}")
  [[ $rounds =~ ^[0-9]+$ ]] || refuse "--rounds takes a whole number"
  read -ra rule <<<"$filter"
  for ((round = 1; round <= rounds; round++)); do
    suffix=${round#1} && suffix=${suffix:+-round$round}
    pseudo=$exp_dir/pseudo${suffix:+-$config$suffix}
    inputs=("${pools[@]}")
    for teacher in "${ensemble[@]}"; do
      if is_on_disk "$teacher"; then inputs+=("$teacher"); fi
    done
    # All rounds share their hypotheses, so a round runs only its new teacher.
    stage 5 "label the pool with ${#ensemble[@]} teachers" "$pseudo/teachers.json" "${inputs[@]}" -- \
      zipa pseudo-label "${ensemble[@]/#/--teacher=}" "${pools[@]/#/--data=}" --out "$pseudo" \
      --store "$exp_dir/pseudo/hypotheses" --device "$device" --no-filter "${labelling[@]}"
    recheck=$pseudo/teachers.json stage 6 "filter by agreement" "$pseudo/train" "$pseudo/teachers.json" -- \
      zipa filter "$pseudo" "${rule[@]}"
    train_stage 7 "$config$suffix" "$config" "$start" "$pseudo"
    start=$exp_dir/$config$suffix/model
    decode_stage 8 "$config$suffix" "$start"
    ensemble=("$start" "${teachers[@]}")
  done
}
