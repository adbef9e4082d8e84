#!/usr/bin/env bash
# Usage: download_asterisk.sh FOLDER
# Fetch the Asterisk prompts in five languages (55 MB): through apt where there is apt, else from upstream.
set -euo pipefail
source "$(dirname "$0")/debian.sh"

out=$1
languages=(en es fr it ru)
packages=("${languages[@]/#/asterisk-core-sounds-}")
upstream=${ASTERISK_URL:-https://downloads.asterisk.org/pub/telephony/sounds/releases}

[[ -e $out ]] && exit
if [[ -z ${ASTERISK_URL:-} ]] && command -v apt-get >/dev/null; then
  download_debian_packages "$out" "${packages[@]}" "${packages[@]/%/-g722}" && exit
fi
for language in "${languages[@]}"; do
  "$(dirname "$0")/download_archive.sh" "$upstream/asterisk-core-sounds-$language-g722-1.6.1.tar.gz" \
    "$(draft_of "$out")/$language"
done
mv "$(draft_of "$out")" "$out"
