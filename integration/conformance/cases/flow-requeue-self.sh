# A job that requeues itself hears that it worked, although it is sent TERM.
script job.sh <<'END'
trap : TERM
[[ -n ${SLURM_RESTART_COUNT:-} ]] && exit
scontrol requeue "$SLURM_JOB_ID"
echo "scontrol: $?" >result
END
submit A job.sh
appears result
t 'cat result'
