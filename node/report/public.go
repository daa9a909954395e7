package report

// This file removes what not everyone may see, before a report is made. There are three kinds of reader. Admins see
// everything. Users of the cluster do not see the admins' commands or their output. Visitors of the web page, which
// has no login, do not see the commands and paths of jobs either.

import (
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// Public copies jobs without their command lines and paths, so that any report made from the copies may be shown to
// anyone. A job.Job never holds a script or an environment.
func Public(jobs []*job.Job) []*job.Job {
	copies := make([]*job.Job, len(jobs))
	for i, j := range jobs {
		public := j.Public()
		public.Request.WorkDir = ""
		public.Request.SubmitDir = ""
		public.Request.Files = job.Files{}
		copies[i] = public
	}
	return copies
}

// PublicReason removes an admin's command and its output from skerry's own reason for taking a node out of service.
// It goes by the wording, since the log and the nodes of earlier releases hold nothing but the text.
func PublicReason(reason string) string {
	if strings.HasSuffix(reason, ", says the health command") {
		return "the health command failed"
	}
	detail := strings.TrimPrefix(reason, "launches keep failing: ")
	for _, hook := range []string{"the prolog ", "the epilog "} {
		if strings.HasPrefix(detail, hook) {
			return hook + "failed"
		}
	}
	return reason
}

// ViewForUsers returns a copy of the view without the admins' commands and their output.
func ViewForUsers(view api.ClusterView) api.ClusterView {
	view.Settings = *view.Settings.Public()
	view.Nodes = slices.Clone(view.Nodes)
	for i := range view.Nodes {
		n := &view.Nodes[i]
		n.Drain = redactNotice(n.Drain, PublicReason)
		n.Sick = redactNotice(n.Sick, PublicReason)
	}
	return view
}

// ViewForVisitors is ViewForUsers without the paths of jobs either.
func ViewForVisitors(view api.ClusterView) api.ClusterView {
	view = ViewForUsers(view)
	for i := range view.Nodes {
		redactPaths(&view.Nodes[i])
	}
	return view
}

// redactPaths removes the paths of jobs from the copy of a node. What the copy points to is replaced, not changed.
func redactPaths(n *api.Node) {
	if n.PathFault != nil {
		n.PathFault = &api.PathFault{Path: "a path", Job: n.PathFault.Job, At: n.PathFault.At}
	}
	n.Drain = redactNotice(n.Drain, cutAtPath)
	// Visitors see whose the jobs are, and nothing of any file or other process.
	n.HeldMemory.Files = nil
	n.GPUStates = slices.Clone(n.GPUStates)
	for i := range n.GPUStates {
		n.GPUStates[i].Status.Outsiders = nil
	}
	n.Problems = slices.Clone(n.Problems)
	for i := range n.Problems {
		problem := &n.Problems[i]
		// A sickness that repeats a problem must stay equal to it, or the status would list both.
		if n.Sick != nil && n.Sick.Reason == problem.What {
			n.Sick = redactNotice(n.Sick, cutAtPath)
		}
		problem.What = cutAtPath(problem.What)
	}
}

// redactNotice returns a notice whose reason has been through redact. A reason that an admin typed is meant to be
// read, so it stays as it is.
func redactNotice(notice *api.Notice, redact func(string) string) *api.Notice {
	if notice == nil || notice.By != "" {
		return notice
	}
	return &api.Notice{Reason: redact(notice.Reason), At: notice.At}
}

// cutAtPath drops the first word that has a slash and all that follows it. A path may hold any character, so there
// is no telling where it ends.
func cutAtPath(text string) string {
	slash := strings.IndexByte(text, '/')
	if slash < 0 {
		return text
	}
	wordStart := strings.LastIndexByte(text[:slash], ' ') + 1
	return text[:wordStart] + "..."
}
