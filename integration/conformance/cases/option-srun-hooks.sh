# The programs that run around a step and around each task, and sending the program to the nodes.
script around.sh <<<'echo "around: $*" >>around'
t 'srun --prolog=./around.sh --epilog=./around.sh sh -c "echo task >>around"; cat around'
t 'srun --epilog=/bin/false --task-epilog=/bin/false echo ran'
script before.sh <<'END'
echo "export FROM_PROLOG=rank $SLURM_PROCID"
echo "unset DOOMED"
echo "print hello from $SLURM_PROCID"
echo "anything else is dropped"
echo "$SLURM_SCRIPT_CONTEXT" >"before.$SLURM_PROCID"
END
script after.sh <<<'echo "$SLURM_SCRIPT_CONTEXT $(cat "task.$SLURM_PROCID")" >"after.$SLURM_PROCID"; exit 1'
script task.sh <<<'echo "$FROM_PROLOG, ${DOOMED-unset}"; echo done >"task.$SLURM_PROCID"; exit 3'
t 'DOOMED=1 srun -N 2 -l --task-prolog=$PWD/before.sh --task-epilog=$PWD/after.sh ./task.sh | sort -s -k1,1'
appears after.0 after.1
t 'cat before.? after.?'
t 'SLURM_TASK_PROLOG=$PWD/before.sh srun printenv FROM_PROLOG'
fails 'srun --task-prolog=/bin/false touch never'
fails 'srun --task-prolog=$PWD/missing touch never'
t 'exists never'
t 'srun --task-prolog=/bin/true sh -c "test \$\$ = \$SLURM_TASK_PID"'
t 'srun --task-prolog=/bin/true ./missing'
script where.sh <<<'echo "$0 $* $(stat -c %a "$0")" | sed -E "s/slurm_bcast_[^ ]*/slurm_bcast_ID/"; rm "$0"'
chmod 750 where.sh
t 'srun -w "n[2-3]" --bcast=/var/tmp/copy ./where.sh a b'
t 'srun -w "n[2-3]" --bcast=/var/tmp/ ./where.sh | sort'
t 'srun -w n2 --bcast ./where.sh'
t 'srun -w n2 --bcast=/var/tmp/copy echo found on PATH; srun -w n2 rm /var/tmp/copy'
fails 'srun --bcast=/var/tmp/copy ./missing'
