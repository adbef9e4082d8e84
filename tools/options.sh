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

show_help() {
  local name
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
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
        printf -v "${variable//-/_}" %s "$2"
        shift 2
        ;;
      *=*) settings+=("$1") && shift ;;
      *) refuse "unexpected argument '$1'; see --help" ;;
    esac
  done
}
