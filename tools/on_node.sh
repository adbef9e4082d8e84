#!/usr/bin/env bash
# Usage: on_node.sh ARGUMENT...
# Run `zipa ARGUMENT...` as one of $ZIPA_NODES nodes. $ZIPA_ON_EACH_NODE starts this script on each.
set -euo pipefail
source "$(dirname "$0")/stopping.sh"

export ZIPA_NODE_RANK=${ZIPA_NODE_RANK:-${SLURM_NODEID:?set ZIPA_NODE_RANK on each node, counting from 0}}
[[ $1 != pseudo-label ]] || set -- "$@" --job "$((ZIPA_NODE_RANK + 1))/$ZIPA_NODES"

status=0
stoppable TERM python -P -m zipa "$@" || status=$?
if [[ $stop_signal == USR1 && -e ${ZIPA_REQUEUE_FILE:-} ]]; then # the file of tools/slurm.sh, on the first node
  echo USR1 >"$ZIPA_REQUEUE_FILE"
fi
exit "$status"
