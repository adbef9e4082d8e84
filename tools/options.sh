# shellcheck shell=bash
# Options for recipes. `option --data-dir DEFAULT "help"` declares $data_dir, and `parse_options "$@"` sets it.

declare -A option_help=()
option_names=()
settings=()

option() {
  local variable=${1#--}
  printf -v "${variable//-/_}" %s "$2"
  option_names+=("$1")
  option_help[$1]="$3${2:+ (default: $2)}"
}

# As `option`, for one that may be given several times. Its variable is an array.
list_option() {
  local variable=${1#--}
  declare -ga "${variable//-/_}=()"
  option_names+=("$1")
  option_help[$1]="$2 (repeatable)"
}

set_option() {
  local -n target=$1
  # shellcheck disable=SC2178,SC2179  # an array or a string, by name
  if [[ ${option_help[--${1//_/-}]} == *"(repeatable)" ]]; then target+=("$2"); else target=$2; fi
}

show_help() {
  local name
  sed -n '2,/^[^#]/s/^# \?//p' "$0" | grep -v ^shellcheck
  echo
  for name in "${option_names[@]}"; do
    printf '  %-16s %s\n' "$name" "${option_help[$name]}"
  done
}

refuse() {
  echo "$(basename "$0"): $*" >&2
  exit 2
}

# Arguments of the form key=value are gathered in $settings.
parse_options() {
  local name variable
  while (($#)); do
    case $1 in
      -h | --help) show_help && exit ;;
      --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --*)
        name=${1//_/-} variable=${1#--}
        [[ -n ${option_help[$name]:-} ]] || refuse "unknown option $1; the options are ${option_names[*]}"
        (($# > 1)) || refuse "$1 needs a value"
        set_option "${variable//-/_}" "$2"
        shift 2
        ;;
      *=*) settings+=("$1") && shift ;;
      *) refuse "unexpected argument '$1'; see --help" ;;
    esac
  done
}
