// Package submit is sbatch, srun and salloc, as far as they turn what the user wrote into a request.
//
// The three commands read their options into one [submitOptions]. Settings come from up to four sources, and are
// applied from the weakest to the strongest: #SBATCH lines, #PBS and #BSUB lines, input variables, the command line.
// [submitOptions.finishRequest] then works out what several options decide together. After that, sbatch submits the
// job itself, while srun and salloc hand it to package interactive.
//
// The tables of the options that all three take are in the files named options_*.go, and each command's own are in
// its file named *_options.go. A line in a table serves the command line, directives, input variables and --help.
package submit
