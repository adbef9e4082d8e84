#!/usr/bin/env bash
# Prepare IPAPack++ as PhoneticXEUS uses it: POWSM's style of label, and whole phones as tokens.
set -- --label-field original --powsm true --tokens phones --pool false "$@"
source "$(dirname "$0")/../ipapack/prepare.sh"
