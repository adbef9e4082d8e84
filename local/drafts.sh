# shellcheck shell=bash
# Where a download is gathered until it is whole.

# draft_of FOLDER: a hidden name beside it, which nothing of the user's has.
draft_of() {
  echo "$(dirname -- "$1")/.$(basename -- "$1").zipa-draft"
}

# new_draft FOLDER: the same, made empty.
new_draft() {
  local draft
  draft=$(draft_of "$1")
  rm -rf "$draft" && mkdir -p "$draft" && echo "$draft"
}
