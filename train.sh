#!/usr/bin/env bash
# Train and score a recipe's models: ./train.sh [--recipe NAME] [--help]
set -euo pipefail
source "$(dirname "$0")/tools/dispatch.sh"
