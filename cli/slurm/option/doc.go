// Package option reads options as getopt_long does, from one table that also serves input variables, --help and the
// manual. It also reads the keywords and KEY=VALUE arguments of commands such as scontrol.
//
// As with package flag, each line of a table points at the field that its option sets:
//
//	option.Flag("-H --hold", &request.Hold, "Wait until scontrol release.")
//	option.Parsed("-t --time=TIME $SBATCH_TIMELIMIT", &request.TimeLimit, parse.TimeLimit, "Time limit.")
//
// The first argument is the option's spec. It lists the spellings, the usual one first, and then the variables that
// stand for the option. "=NAME" after a spelling means that the option takes a value, and "[=NAME]" that it may.
//
// Reading and applying are separate. [Table.Parse] and [Table.Environment] return settings and change nothing, and
// [Apply] then writes the fields. So a command can rank its sources, since later settings overwrite earlier ones.
package option
