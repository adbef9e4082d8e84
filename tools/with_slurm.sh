#!/usr/bin/env bash
# Usage: tools/with_slurm.sh COMMAND...
# Run COMMAND beside a private Slurm cluster of two nodes on loopback, which the tests in tests/cluster submit to:
#   tools/with_slurm.sh tools/test.sh tests/cluster
# It needs root, and Debian's slurmctld, slurmd, slurm-client and munge. It is stopped when COMMAND ends.
set -euo pipefail
PATH=$PATH:/usr/sbin

if ((EUID != 0 || $# == 0)) || ! type -P munged slurmctld slurmd sbatch >/dev/null; then
  echo "usage, as root and with Slurm and munge installed: tools/with_slurm.sh COMMAND..." >&2
  exit 2
fi

folder=$(mktemp -d)
host=$(hostname -s)
daemons=()

privately() {
  env -i PATH="$PATH" SLURM_CONF="$folder/slurm.conf" "$@"
}

start() {
  env -i PATH="$PATH" SLURM_CONF="$folder/slurm.conf" setsid "$@" &>>"$folder/daemons.log" &
  daemons+=($!)
}

# eventually COMMAND...: wait up to a minute for it to succeed.
eventually() {
  for _ in {1..300}; do
    "$@" && return
    sleep 0.2
  done
  return 1
}

is_idle() {
  [[ $(privately sinfo --noheader --format '%D %t' 2>/dev/null) == "2 idle" ]]
}

stop() {
  if [[ -e $folder/started ]]; then
    privately scancel --partition test && eventually is_idle || true
  fi
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$folder"
}
trap stop EXIT

read -ra ports < <(python3 -c '
import socket
servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(server.getsockname()[1] for server in servers))')

# Each node has four GPUs as far as Slurm knows. Any devices will do as their files.
for device in null zero full random; do echo "Name=gpu File=/dev/$device"; done >"$folder/gres.conf"
cat >"$folder/slurm.conf" <<END
ClusterName=zipa-test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=${ports[0]}
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
GresTypes=gpu
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd-%n.log
NodeName=DEFAULT CPUs=4 RealMemory=8000 Gres=gpu:4
NodeName=$host NodeHostname=$host NodeAddr=127.0.0.1 Port=${ports[1]}
NodeName=$host-second NodeHostname=$host NodeAddr=127.0.0.1 Port=${ports[2]}
PartitionName=test Nodes=ALL Default=YES
END

mkdir "$folder"/{state,"spool-$host","spool-$host-second"}
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
start munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
  --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed"
eventually test -S "$folder/munge.socket" || true
start slurmctld -D
start slurmd -D -N "$host"
start slurmd -D -N "$host-second"
if ! eventually is_idle; then
  tail -n 20 "$folder/daemons.log" >&2
  echo "with_slurm.sh: the cluster did not start" >&2
  exit 2
fi
touch "$folder/started"

ZIPA_TEST_SLURM_CONF=$folder/slurm.conf "$@"
