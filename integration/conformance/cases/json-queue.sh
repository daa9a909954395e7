# The documents of jobs and steps. Recorded from Slurm 24.11.
V=--json=v0.0.41
submit A -N2 -n4 -c2 --mem=1G -t 30 -J run --comment='a "b"' --mail-type=END,TIME_LIMIT_80 \
	--wrap 'srun --ntasks-per-node=2 -J work sh -c "touch started; gate go"'
submit B -H -J held --wrap true
submit C -H -a 1-9%2 -J sweep -t 5 --mem-per-cpu=100 --exclusive --no-requeue --nice=5 --wrap true
appears started
t 'squeue $V | shape'
t 'diff <(squeue $V | shape) <(scontrol $V show job | shape)'
t 'scontrol $V show step $A.0 | shape | grep -v "^.meta"'
t 'diff <(squeue $V -s | shape) <(scontrol $V show step | shape)'
t 'squeue $V --only-job-state | shape | grep -v "^.meta"'

t 'squeue $V -j $A | jq -c ".jobs[] | [.name, .job_state, .comment, .mail_type, .partition, .batch_flag, .hold]"'
t 'squeue $V -j $A | jq -c ".jobs[] | [.cpus, .node_count, .tasks, .cpus_per_task, .time_limit] | map(.number)"'
t 'squeue $V -j $A | jq -cS ".jobs[] | .memory_per_node, .memory_per_cpu, .array_task_id, .exit_code"'
t 'squeue $V -j $A | jq -c ".jobs[] | [.tres_req_str, .tres_per_task, .end_time.number - .start_time.number]"'
t 'squeue $V -j $A | jq "[.jobs[].job_resources.nodes.allocation[].sockets[].cores[] | select(.status != [\"UNALLOCATED\"])] | length"'
t 'squeue $V -j $A | jq -r ".jobs[] | .current_working_directory, .standard_input, .standard_output" | ids'
t 'squeue $V -j $B | jq -cS ".jobs[] | [.job_state, .state_reason, .hold, .nodes, .job_resources], .time_limit, .start_time"'
t 'squeue $V -j $C | jq -c ".jobs[] | [.array_task_string, .array_max_tasks.number, .array_job_id.number == .job_id]"'
t 'squeue $V -j $C | jq -c ".jobs[] | [.shared, .exclusive, .oversubscribe, .requeue, .nice, .memory_per_cpu.number]"'
t 'scontrol $V show step $A.0 | jq -c ".steps[] | [.name, .state, .number_tasks, .array.task_id, .time.limit.infinite]"'

names() { jq -c '[.jobs[].name] | sort'; }
t 'squeue $V | names'
t 'squeue $V -t PD | names'
t 'squeue $V -n held,run | names'
t 'squeue $V -u nobody | names'
t 'scontrol $V show job 999999 | names'
refused 'squeue $V -j 999999' 'Invalid job id specified'
fails 'squeue --json=v0.0.30'
t 'squeue --json=list 2>/dev/null | grep v0.0.41'
