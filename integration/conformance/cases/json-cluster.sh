# The documents of nodes, partitions, reservations, shares and statistics. Recorded from Slurm 24.11.
V=--json=v0.0.41
trap 'scontrol update NodeName=n4 State=RESUME; scontrol delete ReservationName=later' EXIT
submit A -w n1 -c 3 --wrap 'gate go'
running "$A"
scontrol update NodeName=n4 State=DRAIN Reason=fan
scontrol create reservation ReservationName=later StartTime=now+1hour Duration=60 Nodes=n3 Users="$ME" Flags=maint >/dev/null
own() { shape | grep -v '^.meta'; }
t 'sinfo $V | own'
t 'scontrol $V show node | own'
t 'scontrol $V show partition | own'
t 'scontrol $V show reservation | own'
t 'scontrol $V show licenses | own'
t 'scontrol $V ping | own'
t 'sshare $V | own'
# Which calls a controller has counted is its own affair.
t 'sdiag $V | own | grep -v "rpcs.*\[\]"'

t 'sinfo $V | jq -c "[.sinfo[] | [.nodes.nodes, .node.state, .cpus.allocated, .cpus.idle, .cpus.other, .reason.description]] | sort[]"'
t 'sinfo $V -N | jq -c "[.sinfo[].nodes.nodes] | sort"'
t 'sinfo $V -n n2 | jq -c ".sinfo[] | [.nodes.total, .memory.maximum, .partition.name, .partition.nodes.configured]"'
t 'scontrol $V show node "n[1,4]" | jq -c ".nodes[] | [.name, .state, .alloc_cpus, .alloc_idle_cpus, .alloc_memory, .reason, .tres]"'
t 'scontrol $V show node n9 | jq -c .nodes'
t 'scontrol $V show partition main | jq -c ".partitions[] | [.partition.state, .cpus.total, .maximums.time.infinite]"'
t 'scontrol $V show reservation | jq -c ".reservations[] | [.name, .flags, .node_list, .core_count, .end_time.number - .start_time.number]"'
t 'scontrol $V ping | jq -c ".pings[] | [.pinged, .mode]"'
t 'sshare $V | jq -c ".shares.shares[] | [.name, .parent, .type]"'
t 'sdiag | grep -E "^(Jobs|Server|Main schedule|Backfilling|.Last queue)" | sed -E "s/[0-9]+$/N/" | awk "!seen[\$0]++"'
