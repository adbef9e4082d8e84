#!/usr/bin/env bash
# Usage: tools/gpu_check.sh [tests|PRESET|inference]...
# Every test and benchmark that needs a GPU, or those named. Once the peer is installed, it downloads nothing.
set -euo pipefail
extras=dev
source "$(dirname "$0")/env.sh"
cd "$root"

python -c 'import torch; print(torch.cuda.get_device_name(), "torch", torch.__version__)' || die "there is no GPU"
(($#)) || set -- tests cr-ctc-small transducer-small inference cr-ctc-large transducer-large
for part in "$@"; do
  case $part in
    tests) # these start NCCL, and compare the fast path with the plain model
      OMP_NUM_THREADS=1 python -m pytest --quiet --numprocesses 8 -m gpu \
        tests/acceleration tests/losses tests/training/test_devices.py
      ;;
    inference)
      tools/bench/run.sh inference --config cr-ctc-small --clips 2000 --minutes 60 --compiled
      ;;
    *) # each makes the same comparison at full size, and says which path it times
      tools/bench/run.sh train_step --config "$part" --lengths uneven --also 62.5
      ;;
  esac
done
