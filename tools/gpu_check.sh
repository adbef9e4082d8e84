#!/usr/bin/env bash
# Every test and benchmark that needs a GPU. Once the environment and the peer are installed, it downloads nothing.
set -euo pipefail
extras=dev
source "$(dirname "$0")/env.sh"
cd "$root"

python -c 'import torch; print(torch.cuda.get_device_name(), "torch", torch.__version__)' || die "there is no GPU"
OMP_NUM_THREADS=1 python -m pytest --quiet --numprocesses 8 -m gpu \
  tests/kernels tests/losses tests/training/test_devices.py
for preset in cr-ctc-small transducer-small cr-ctc-large transducer-large; do
  tools/bench/run.sh train_step --config "$preset" --rounds 2
done
for preset in cr-ctc-small cr-ctc-large; do
  tools/bench/run.sh inference --config "$preset" --clips 2000 --rounds 3
done
