# A column that is too narrow cuts its values, except durations and node lists that are aligned right.
submit A -J simulate -w 'n[2-3]' -N 2 -n 12 -t 1-02:00 --wrap 'gate go'
submit B -J later -H -t 2-0 --wrap true
running "$A"
t 'squeue -j $B -o "[%.3l] [%3l] [%.3L] [%.3M] [%.3j] [%.3T] [%.3R] [%.3r] [%.3m]"'
t 'squeue -j $A -o "[%.3N] [%.3R] [%.1C] [%.3S] [%.3V] [%-4j] [%.2P]"'
t 'squeue -j $B -O "TimeLimit:3|,Name:.3|,State:.10,NumNodes:"'
t 'sinfo -o "[%.3l] [%.3P] [%.3N] [%.3C] [%.3m] [%.3F]"'
touch go
accounted "$A"
t 'sacct -X -j $A -o Timelimit%5,NodeList%4,AllocCPUS%1,JobName%-4,ReqMem%3'
