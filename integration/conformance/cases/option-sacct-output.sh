# The options that change what sacct prints.
script job.sh <<<'echo the script'
submit A --mem=1536M job.sh
submit B -H -a 1-3 --wrap true
accounted "$A"
t 'sacct -X -b -p -j $A | ids'
t 'sacct -X -P --delimiter=";" -j $A -o JobID,State | ids'
t 'sacct -l -P -j $A | sed -n 1p'
sizes() { sacct -X -n -P -j "$A" -o ReqMem,ReqTRES "$@"; }
t 'sizes --units=K; sizes --units=M; sizes --units=G; sizes --noconvert'
t 'sacct -e | tr -s " " "\n" | grep -x -E "JobID|MaxRSS|Elapsed|State" | sort'
t 'sacct -B -j $A | sed "s/for $A/for A/"'
fails 'sacct -B'
becomes 'sacct -X -n -P -j $B -o JobID | ids' 'B_[1-3]'
t 'sacct --array -X -n -P -j $B -o JobID | ids'
submit C --wrap 'touch ran; gate go'
appears ran
scontrol requeuehold "$C"
becomes 'sacct -D -X -n -P -j $C -o State | sed -n 1p' REQUEUED
