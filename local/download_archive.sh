#!/usr/bin/env bash
# Usage: download_archive.sh URL FOLDER
# Unpack a .tar.gz into FOLDER, which appears only once it is whole.
set -euo pipefail

[[ -e $2 ]] && exit
rm -rf "$2.partial" && mkdir -p "$2.partial"
if ! curl --fail --location --silent --show-error "$1" | tar -xz --no-same-owner -C "$2.partial" 2>/dev/null; then
  rm -rf "$2.partial"
  echo "cannot download $1; you can unpack it into $2 yourself" >&2
  exit 2
fi
mv "$2.partial" "$2"
