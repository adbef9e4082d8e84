#!/usr/bin/env bash
# Run a recipe on any number of Slurm nodes, and requeue it until it has finished:
#   sbatch --nodes 2 --gpus-per-node 8 --time 24:00:00 tools/slurm.sh ./train.sh --recipe ipapack
# Training and pseudo-labelling span all nodes; other stages run on the first.
# SIGUSR1, which comes five minutes before the time limit, saves and requeues. SIGTERM saves and ends the job.
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [[ -z ${SLURM_JOB_ID:-} || $# == 0 ]]; then
  echo "usage: sbatch [OPTIONS] tools/slurm.sh ./train.sh [OPTIONS]" >&2
  exit 2
fi

# Not empty once SIGUSR1 has come, to this shell or to tools/on_node.sh.
ZIPA_REQUEUE_FILE=$(mktemp)
trap 'rm -f "$ZIPA_REQUEUE_FILE"' EXIT

# Slurm kills the rest of the job when this shell ends, so it passes signals on and waits.
recipe='' stopping=false cancelled=false
stop_recipe() {
  stopping=true
  [[ -z $recipe ]] || kill -TERM -- "-$recipe" 2>/dev/null || true
}
trap 'echo USR1 >"$ZIPA_REQUEUE_FILE"; stop_recipe' USR1
trap 'cancelled=true; stop_recipe' TERM INT

each_node="srun --ntasks=$SLURM_JOB_NUM_NODES --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=0 --wait=0"

# Under --exclusive this shell has all of its node's GPUs, but a step has only those that the job asked for.
count_gpus() {
  # shellcheck disable=SC2016  # expanded on each node
  $each_node bash -c 'echo "${SLURM_GPUS_ON_NODE:-0}"' | sort --numeric-sort --unique
}
counted=$(count_gpus) || [[ $stopping == true ]]
mapfile -t counts <<<"$counted"
if [[ ${counts[*]} == 0 && ${SLURM_GPUS_ON_NODE:-0} != 0 ]]; then # it asked for whole nodes
  each_node+=" --gpus-per-node=$SLURM_GPUS_ON_NODE"
  counts=("$SLURM_GPUS_ON_NODE")
fi
if ((${#counts[@]} > 1)); then
  echo "slurm.sh: the nodes have from ${counts[0]} to ${counts[-1]} GPUs; ask for them with --gpus-per-node" >&2
  exit 2
fi

mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
export ZIPA_REQUEUE_FILE ZIPA_ON_EACH_NODE=$each_node ZIPA_NODES=$SLURM_JOB_NUM_NODES
export ZIPA_WORLD_SIZE=$((ZIPA_NODES * (${counts[0]:-0} > 1 ? counts[0] : 1)))
export ZIPA_RENDEZVOUS=${hosts[0]:-}:$((20000 + SLURM_JOB_ID % 10000))

set -m # the recipe gets a process group, so that a signal reaches whichever stage is running
"$@" </dev/null &
recipe=$!
set +m
[[ $stopping == false ]] || stop_recipe
while status=0 && { wait "$recipe" || status=$?; } && kill -0 "$recipe" 2>/dev/null; do :; done

if [[ $status != 0 && $stopping == true ]]; then
  status=75
fi
if [[ $status != 0 && -s $ZIPA_REQUEUE_FILE && $cancelled == false ]]; then
  echo "slurm.sh: requeueing job $SLURM_JOB_ID" >&2
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
