# shellcheck shell=bash
# shellcheck disable=SC2154  # tools/recipe.sh sets the variables
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# Make espeak-ng available: the system's, or else Debian's packages in the download folder.
fetch_espeak() {
  command -v espeak-ng >/dev/null && return
  local folder=$download_dir/espeak-ng packages=(espeak-ng espeak-ng-data libespeak-ng1 libpcaudio0 libsonic0)
  if [[ ! -e $folder ]]; then
    # With the libraries that this machine lacks, if apt can tell.
    mapfile -t needed < <(apt-get --simulate --no-install-recommends install espeak-ng 2>/dev/null | awk '/^Inst/ {print $2}')
    ((${#needed[@]})) || needed=(libasound2 libasyncns0 libpulse0 libsndfile1)
    mapfile -t packages < <(printf '%s\n' "${packages[@]}" "${needed[@]}" | sort -u)
    download_debian_packages "$folder" "${packages[@]}" 2>/dev/null || return 0 # zipa names what it then lacks
  fi
  PATH=$PATH:$folder/usr/bin
  [[ -n ${ZIPA_ENV:-} ]] || ln -sf "$folder/usr/bin/espeak-ng" "$root/.venv/bin/espeak-ng"
}
