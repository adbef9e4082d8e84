# shellcheck shell=bash disable=SC2154  # the folders are set in tools/recipe.sh
# The training and decoding stages that recipes share.

option --device auto "cpu, cuda or cuda:N"
option --world-size "${ZIPA_WORLD_SIZE:-1}" "how many GPUs to train on"

# train_stage NUMBER NAME CONFIG [INIT [PSEUDO]]: train conf/CONFIG.yaml into $exp_dir/NAME, and average it.
train_stage() {
  local number=$1 name=$2 config=$conf/$3.yaml init=${4:-} pseudo=${5:-} held_out=() resolved folder
  in_range "$number" || return 0
  # The settings as they are with every base file, and the sets whose audio training has to leave out.
  resolved=$(zipa settings "$config" "${settings[@]}") || exit
  while read -r _ folder; do held_out+=("$folder"); done < <(test_sets)
  if [[ -d $data_dir/dev ]]; then held_out+=("$data_dir/dev"); fi
  also_depends_on=$resolved stage "$number" "train and average $name" "$exp_dir/$name/model" "$data_dir/train" \
    "$data_dir/lang/tokens.txt" "${held_out[@]}" ${init:+"$init"} ${pseudo:+"$pseudo/train" "$pseudo/teachers.json"} -- \
    train_here --config "$config" --data "$data_dir" --exp-dir "$exp_dir/$name" --start-over \
    ${init:+--init "$init"} ${pseudo:+--pseudo "$pseudo"} "tokens=$data_dir/lang/tokens.txt" "${settings[@]}"
}

# Kept out of a stage's command, because a finished model does not go stale when the hardware changes.
train_here() {
  local status=0
  ${ZIPA_ON_EACH_NODE:-} python -P -m zipa train --device "$device" --world-size "$world_size" "$@" &
  # Pass on a request to stop, and wait while the trainer saves.
  trap 'kill -TERM $! 2>/dev/null || true' INT TERM USR1
  while status=0 && { wait $! || status=$?; } && kill -0 $! 2>/dev/null; do :; done
  trap - INT TERM USR1
  return "$status"
}

# A released model is a name, not a path.
is_on_disk() {
  [[ $1 == "$exp_dir"/* || -e $1 ]]
}

# decode_stage NUMBER NAME MODEL [ARGUMENT...]: decode every test set into $exp_dir/NAME/decode.
decode_stage() {
  local number=$1 name=$2 model=$3 inputs=() folder test_set
  shift 3
  if is_on_disk "$model"; then inputs=("$model"); fi
  in_range "$number" || return 0
  while read -r test_set folder; do
    stage "$number" "decode $test_set with $name" "$exp_dir/$name/decode/$test_set/scores.json" "${inputs[@]}" \
      "$folder" -- zipa decode --model "$model" --data "$folder" --out "$exp_dir/$name/decode/$test_set" \
      --device "$device" "$@" >&2 </dev/null
  done < <(test_sets)
  zipa results "$exp_dir" &>/dev/null || true  # the last stage prints them, and names any that are stale
}

# Lines of a name and a folder: the splits of $data_dir that are tests, then the corpora in $data_dir/eval.
test_sets() {
  local folder name
  for folder in "$data_dir"/{*test*,doreco}; do
    if [[ -d $folder ]]; then echo "${folder##*/} $folder"; fi
  done
  for folder in "$data_dir"/eval/*/*; do
    name=${folder#"$data_dir"/eval/} && name=${name%/test}
    if [[ -d $folder && ! -d $data_dir/$name ]]; then echo "${name/\//-} $folder"; fi
  done
}

# results_stage NUMBER [ARGUMENT...]
results_stage() {
  in_range "$1" || return 0
  say "stage $1: scores, also in $exp_dir/results.json"
  zipa results "$exp_dir" "${@:2}"
}
