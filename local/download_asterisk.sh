#!/usr/bin/env bash
# Usage: download_asterisk.sh FOLDER
# Fetch the Asterisk prompts in five languages (55 MB): through apt where there is apt, else from upstream.
set -euo pipefail
source "$(dirname "$0")/debian.sh"

out=$1
languages=(en es fr it ru)
upstream=${ASTERISK_URL:-https://downloads.asterisk.org/pub/telephony/sounds/releases}

from_debian() {
  local names=("${languages[@]/#/asterisk-core-sounds-}")
  unpack_debian_packages "$1" "${names[@]}" "${names[@]/%/-g722}"
}

from_upstream() {
  local language
  for language in "${languages[@]}"; do
    mkdir -p "$1/$language"
    curl --fail --location --silent --show-error "$upstream/asterisk-core-sounds-$language-g722-1.6.1.tar.gz" |
      tar --extract --gzip --no-same-owner --directory "$1/$language" || return
  done
}

[[ -e $out ]] && exit
draft=$out.partial
rm -rf "$draft"
if [[ -n ${ASTERISK_URL:-} ]] || ! from_debian "$draft"; then
  rm -rf "$draft"
  from_upstream "$draft" || {
    echo "cannot download the Asterisk prompts; unpack them into $out yourself, as docs/recipes.md describes" >&2
    exit 2
  }
fi
mv "$draft" "$out"
