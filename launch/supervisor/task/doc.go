// Package task puts together the processes that a step starts on this node: the batch script, or srun's tasks.
//
// A [Process] describes one of them in full. It is made by passing it through [stages], an ordered list in which each
// stage has one concern and a file of its own. A stage can have two parts:
//
//   - forStep runs once, in [Prepare]. It works on a template, and does what all of the step's tasks have in common.
//   - forTask runs in [Launch.Process], on a copy of that template, for each task in turn.
//
// The batch script is a step with one task, and passes through the same list.
//
// To change how tasks start, add a stage. One that wraps the command goes just before findProgram:
// by then Process has the user's final command, variables and directory, and the stage rewrites them.
//
// This package starts nothing and takes no lock. A stage may block on the user's file system for any length of time,
// and its step may be stopped meanwhile, so:
//   - It touches the user's files only through [Files], which has the user's rights.
//   - It makes a file in the scratch directory only within Config.WhileRunning, or the file may outlive the run.
//   - It returns a [*UserError] for what the user has to put right. Any other error counts against the node.
package task
