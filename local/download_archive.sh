#!/usr/bin/env bash
# Usage: download_archive.sh URL FOLDER
# Unpack a .tar.gz into FOLDER, which appears only once it is whole.
set -euo pipefail

[[ -e $2 ]] && exit
source "$(dirname "$0")/drafts.sh"
draft=$(new_draft "$2")
if ! curl --fail --location --silent --show-error "$1" | tar -xz --no-same-owner -C "$draft" 2>/dev/null; then
  rm -rf "$draft"
  echo "cannot download $1; you can unpack it into $2 yourself" >&2
  exit 2
fi
mv "$draft" "$2"
