// Package report turns the replies of package api into what people and their programs read. The commands, the web
// page and mail all use it, so they always agree.
//
// Each report is a struct that is made from a reply. Encoded as JSON, the struct is what --json and the web routes
// give, and its Text method makes what a terminal shows.
//
//	skerry status       NewStatus       status.go, queue.go, node.go, problems.go, node_problems.go, status_text.go
//	skerry show JOB     NewJob          job.go, step.go, usage.go, cause.go, advice.go, job_text.go
//	skerry show ARRAY   Subject.Array   subject.go, array.go, array_text.go
//	skerry why          Subject.Why     why.go, error_output.go
//	--mail-type         Subject.Mail    mail.go
//	--mail-user=URL     Subject.Post    webhook.go
//
// # What must hold
//
//   - The json names are a contract with users' programs. Sizes are in bytes and lengths of time in seconds. A list
//     without omitzero is never null.
//   - Nothing here does I/O, reads a clock or changes its arguments.
//   - Text that a user chose, such as a job's name, goes through job.Printable before it reaches a terminal or a mail.
//   - A report shows all that it is given. For a reader who may not see commands and paths, the caller first removes
//     them with the functions in public.go.
package report
