# shellcheck shell=bash
# Data from Debian's archive, without root and without installing anything.
source "$(dirname "${BASH_SOURCE[0]}")/drafts.sh"

# unpack_debian_packages FOLDER PACKAGE...
unpack_debian_packages() (
  command -v apt-get >/dev/null || exit
  mkdir -p "$1/.apt/lists/partial" "$1/.apt/cache/archives/partial" && cd "$1/.apt" || exit
  shift
  apt=(apt-get -qq -o Acquire::Retries=5 -o "APT::Sandbox::User=$(id -un)")
  if ! "${apt[@]}" download "$@" 2>/dev/null; then
    # The system's package lists are missing or stale, and only root may renew them. So fetch a private copy.
    apt+=(-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache")
    "${apt[@]}" update 2>/dev/null
    "${apt[@]}" download "$@" || exit
  fi
  for package in ./*.deb; do
    dpkg-deb --extract "$package" .. || exit
  done
  cd .. && rm -r .apt
)

# download_debian_packages FOLDER PACKAGE...: as above, but FOLDER appears only once it is whole.
download_debian_packages() {
  [[ -e $1 ]] && return
  local draft
  draft=$(new_draft "$1")
  if ! unpack_debian_packages "$draft" "${@:2}"; then
    rm -rf "$draft"
    echo "cannot fetch the Debian packages ${*:2} through apt; you can unpack them into $1 yourself" >&2
    return 2
  fi
  mv "$draft" "$1"
}
