#!/usr/bin/env bash
# Usage: download_archive.sh URL FOLDER
# Unpack a .tar.gz into FOLDER, which appears only once it is whole.
set -euo pipefail

[[ -e $2 ]] && exit
source "$(dirname "$0")/drafts.sh"

# curl itself rides out 429s and 5xx. A broken transfer goes on from where it ended, or starts again if the server
# cannot do that.
fetch() {
  local pause
  for pause in 1 1 2 4 8 16 32 64; do
    curl --fail --location --silent --show-error --retry 5 --speed-limit 1 --speed-time 60 \
      --continue-at - --output "$2" "$1" && return
    case $? in
      16 | 18 | 28 | 35 | 52 | 55 | 56 | 92) sleep "$pause" ;;
      33) rm "$2" ;;
      *) return 1 ;;
    esac
  done
  return 1
}

draft=$(new_draft "$2")
archive=$draft/.archive.tar.gz
if ! { fetch "$1" "$archive" && tar -xz --no-same-owner -C "$draft" <"$archive" 2>/dev/null; }; then
  rm -rf "$draft"
  echo "cannot download $1; you can unpack it into $2 yourself" >&2
  exit 2
fi
rm "$archive"
mv "$draft" "$2"
