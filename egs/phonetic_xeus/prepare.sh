#!/usr/bin/env bash
# Prepare IPAPack++ as PhoneticXEUS uses it: POWSM's style of label, and whole phones as tokens.
# shellcheck disable=SC2154  # `option` declares variables by name
extras=transformers
set -- --label-field original --powsm true --tokens phones --pool false "$@"
source "$(dirname "$0")/../ipapack/prepare.sh"

if [[ $test_only == false ]]; then
  configs=("$conf"/*.yaml)
  fetch_stage 7 "${configs[@]/#/--config=}"
fi
