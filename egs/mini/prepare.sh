#!/usr/bin/env bash
# Prepare the Asterisk telephone prompts: about two hours of speech in five languages.
# shellcheck disable=SC2154  # `option` declares variables by name
set -euo pipefail
source "$(dirname "$0")/../../tools/recipe.sh"

option --tokens zipa "the token list: zipa (ZIPA's 127), phones (whole phones) or unigram (SentencePiece)"
begin "$@"

stage 0 "download the prompts" "$download_dir/asterisk" -- \
  "$root/local/download_asterisk.sh" "$download_dir/asterisk"

stage 1 "clean the text, convert it to IPA, write Lhotse Shar" "$data_dir/train" "$download_dir/asterisk" -- \
  zipa prepare asterisk "$download_dir/asterisk" --out "$data_dir"

stage 2 "build the token list" "$data_dir/lang/tokens.txt" "$data_dir/train" -- \
  zipa tokens "$tokens" --data "$data_dir" --out "$data_dir/lang"
