# The document of sacct. Recorded from Slurm 24.11.
V=--json=v0.0.41
submit A -J bad -n 2 -t 10 --mem=1G -o 'out-%j' --wrap 'srun -J work true; exit 3'
submit B -J cut --wrap 'touch started; exec sleep 600'
appears started
scancel "$B"
accounted "$A" "$B"
# Which figures of use a step has depends on how a site gathers them.
t 'sacct $V -j $A,$B | shape | grep -vE "^.meta|steps...tres.(requested|consumed)[.].*\[\]"'
t 'sacct $V -j $A | jq -c ".jobs[] | [.name, .state.current, .time.limit.number, .required.CPUs, .required.memory_per_node.number]"'
t 'sacct $V -j $A | jq -cS ".jobs[] | .exit_code, (.tres.requested[] | [.type, .id, .count])"'
t 'sacct $V -j $A | jq -r ".jobs[] | .stdin, .stdout, .stderr, .working_directory"'
t 'sacct $V -j $A | jq -r ".jobs[].steps[] | \"\(.step.id) \(.step.name) \(.state[0]) \(.tasks.count)\"" | ids'
t 'sacct $V -j $A -X | jq -c ".jobs[].steps"'
t 'sacct $V -j $B | jq -cS ".jobs[] | .state.current, .kill_request_user == env.ME, .steps[0].exit_code"'
t 'sacct $V -j $A,$B -s CANCELLED -S now-1hour -E now+1hour | jq -c "[.jobs[].name]"'
t 'sacct $V -j 999999 | jq -c .jobs'
