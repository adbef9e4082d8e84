#!/usr/bin/env bash
# Run a recipe on any number of Slurm nodes, and requeue it until it has finished:
#   sbatch --nodes 2 --gpus-per-node 8 --time 24:00:00 tools/slurm.sh ./train.sh --recipe ipapack
# Training spans all nodes; other stages run on the first. Five minutes before the time limit, training saves and stops.
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

if [[ -z ${SLURM_JOB_ID:-} || $# == 0 ]]; then
  echo "usage: sbatch [OPTIONS] tools/slurm.sh ./train.sh [OPTIONS]" >&2
  exit 2
fi

mapfile -t hosts < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
export ZIPA_NODES=$SLURM_JOB_NUM_NODES
export ZIPA_WORLD_SIZE=$((ZIPA_NODES * ${SLURM_GPUS_ON_NODE:-1}))
export ZIPA_RENDEZVOUS=${hosts[0]}:$((20000 + SLURM_JOB_ID % 10000))
export ZIPA_ON_EACH_NODE="srun --ntasks=$ZIPA_NODES --ntasks-per-node=1 --cpu-bind=none"

status=0
"$@" || status=$?
if ((status == 75)); then # saved and stopped
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
