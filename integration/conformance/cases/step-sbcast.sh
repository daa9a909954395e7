# Copying a file to each node's own disk.
seq 200000 >data
chmod 750 data
touch -d 2020-02-02T02:02:02 data
script job.sh <<'END'
to=/var/tmp/sbcast.$SLURM_JOB_ID
sbcast -p data "$to" && srun sh -c "cmp data $to && stat -c '%a %Y' $to"
sbcast job.sh "$to" 2>/dev/null || echo "not replaced"
sbcast --force job.sh "$to" && srun cmp job.sh "$to" && echo replaced
srun rm "$to"
END
submit A -N2 -o out job.sh
finish "$A"
t 'cat out'
fails 'sbcast data /var/tmp/outside'
