# shellcheck shell=bash
# Running a command that saves its work when it is asked to stop.

# The last signal that came while such a command ran.
stop_signal=

# stoppable SIGNAL COMMAND...: answer SIGINT, SIGTERM and SIGUSR1 by sending SIGNAL to COMMAND, and wait for its end.
stoppable() {
  local passed_on=$1 child='' status name
  shift
  for name in INT TERM USR1; do
    # shellcheck disable=SC2064  # the names are fixed now, and $child later
    trap "stop_signal=$name; kill -$passed_on \$child 2>/dev/null || true" "$name"
  done
  "$@" &
  child=$!
  [[ -z $stop_signal ]] || kill "-$passed_on" "$child"
  while status=0 && { wait "$child" || status=$?; } && kill -0 "$child" 2>/dev/null; do :; done
  trap - INT TERM USR1
  # A command that the signal killed was only starting, or keeps its work as it goes.
  [[ -z $stop_signal ]] || ((status <= 128)) || status=75
  return "$status"
}
