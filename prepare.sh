#!/usr/bin/env bash
# Download and prepare a recipe's data: ./prepare.sh [--recipe NAME] [--help]
set -euo pipefail
source "$(dirname "$0")/tools/dispatch.sh"
