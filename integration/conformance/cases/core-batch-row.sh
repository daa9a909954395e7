# The script's own row in sacct follows its exit, whatever became of the job.
submit A --wrap 'trap "exit 0" TERM; touch a; sleep 600 & wait'
submit B --wrap 'trap "exit 5" TERM; touch b; sleep 600 & wait'
submit C --wrap 'kill -SEGV $$'
appears a b
t 'SQUEUE_FORMAT=%t squeue -h -j $A; SQUEUE_FORMAT=%t squeue -h -l -j $A | wc -w'
scancel "$A" "$B"
accounted "$A" "$B" "$C"
t 'sacct -nP -j $A,$B,$C -o JobID,State,ExitCode | sed "s/by $UID/by UID/" | ids'
