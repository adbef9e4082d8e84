# shellcheck shell=bash
# Hand over to the script of the same name in egs/<recipe>, with all arguments but --recipe.

recipe=mini
arguments=()
while (($#)); do
  case $1 in
    --recipe) recipe=${2:-} && shift ;;
    --recipe=*) recipe=${1#*=} ;;
    *) arguments+=("$1") ;;
  esac
  shift || true
done

recipes=$(dirname "$0")/egs
script=$recipes/$recipe/$(basename "$0")
if [[ ! -f $script ]]; then
  echo "$(basename "$0"): there is no recipe '$recipe'; choose from: $(cd "$recipes" && echo *)" >&2
  exit 2
fi
exec "$BASH" "$script" "${arguments[@]}"
