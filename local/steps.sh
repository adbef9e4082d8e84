# shellcheck shell=bash disable=SC2154  # the folders are set in tools/recipe.sh
# The training and decoding stages that recipes share.

option --device auto "cpu, cuda or cuda:N"
option --world-size "${ZIPA_WORLD_SIZE:-1}" "how many GPUs to train on"

# What each model takes to train, in any one unit. A recipe may fill this in; a model that is not here costs 1.
declare -A cost=()
declare -A resolved_settings=()
gathering=''
# Options that a recipe may set for every zipa decode.
decoding=()

# train_stage NUMBER NAME CONFIG [INIT [PSEUDO]]: train conf/CONFIG.yaml into $exp_dir/NAME, and average it.
train_stage() {
  local number=$1 name=$2 config=$conf/$3.yaml init=${4:-} pseudo=${5:-} inputs arguments folder state
  local model=$exp_dir/$name/model also_depends_on
  in_range "$number" || return 0
  # The settings as they are with every base file, and the sets whose audio training has to leave out.
  [[ -n ${resolved_settings[$3]:-} ]] || resolved_settings[$3]=$(zipa settings "$config" "${settings[@]}") || exit
  # shellcheck disable=SC2034  # for stage_state
  also_depends_on=${resolved_settings[$3]}
  inputs=("$data_dir/train" "$data_dir/lang/tokens.txt")
  while read -r _ folder; do inputs+=("$folder"); done < <(test_sets)
  if [[ -d $data_dir/dev ]]; then inputs+=("$data_dir/dev"); fi
  inputs+=(${init:+"$init"} ${pseudo:+"$pseudo/train" "$pseudo/teachers.json"})
  arguments=(--config "$config" --data "$data_dir" --exp-dir "$exp_dir/$name" --start-over)
  arguments+=(${init:+--init "$init"} ${pseudo:+--pseudo "$pseudo"} "tokens=$data_dir/lang/tokens.txt" "${settings[@]}")

  if [[ -z $gathering ]]; then
    stage "$number" "train and average $name" "$model" "${inputs[@]}" -- train_here "${arguments[@]}"
    return
  fi
  [[ $gathering == "$([[ -e $model ]] && echo old || echo new)" ]] || return 0
  state=$(stage_state "$number" "${inputs[@]}" -- train_here "${arguments[@]}") || exit
  if ! is_done "$model" "$state"; then
    rm -f "$(stamp_of "$model")"
    due+=("$name")
    runs+=(--and --cost "${cost[$3]:-1}" --stamp "$(stamp_of "$model")" "$state" "${arguments[@]}")
  fi
}

# Kept out of a stage's command, because a finished model does not go stale when the hardware changes.
train_here() {
  on_each_node zipa train --device "$device" --world-size "$world_size" "$@"
}

# on_each_node zipa ARGUMENT...: a request to stop is passed on, and this waits while the command saves.
on_each_node() {
  shift
  if [[ -z ${ZIPA_ON_EACH_NODE:-} ]]; then
    stoppable TERM python -P -m zipa "$@"
    return
  fi
  ((world_size % ZIPA_NODES == 0)) || refuse "--world-size $world_size cannot be shared evenly among $ZIPA_NODES nodes"
  # srun passes SIGUSR1 on, but answers SIGTERM by killing its tasks. So it stays out of this process group.
  # shellcheck disable=SC2086  # a command with its options
  stoppable USR1 setsid $ZIPA_ON_EACH_NODE "$root/tools/on_node.sh" "$@"
}

# side_by_side COMMAND...: run COMMAND, which calls train_stage and decode_stage for models that do not depend on each
# other. With several GPUs, those that are not done yet are first trained at the same time, each on a share.
side_by_side() {
  if [[ $world_size != 1 ]]; then
    # The trainer may find that a model which is there is up to date, and its share would then stand idle.
    train_gathered old "$@"
    train_gathered new "$@"
  fi
  "$@"
}

# train_gathered old|new COMMAND...: train COMMAND's models that are due, and that have or have not been trained before.
train_gathered() {
  local gathering=$1 due=() runs=()
  "${@:2}"
  ((${#due[@]} > 1)) || return 0
  say "train and average side by side: ${due[*]}"
  on_each_node zipa side-by-side --device "$device" --world-size "$world_size" -- "${runs[@]:1}" || exit
  [[ -z $stop_signal ]] || exit 75
}

# train_and_decode NUMBER CONFIG...: stages NUMBER and NUMBER + 1, for each.
train_and_decode() {
  local name
  for name in "${@:2}"; do
    train_stage "$1" "$name" "$name"
    decode_stage $(($1 + 1)) "$name" "$exp_dir/$name/model"
  done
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
  in_range "$number" && [[ -z $gathering ]] || return 0
  while read -r test_set folder; do
    stage "$number" "decode $test_set with $name" "$exp_dir/$name/decode/$test_set/scores.json" "${inputs[@]}" \
      "$folder" -- zipa decode --model "$model" --data "$folder" --out "$exp_dir/$name/decode/$test_set" \
      --device "$device" "${decoding[@]}" "$@" >&2 </dev/null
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
