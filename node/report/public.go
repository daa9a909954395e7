package report

import (
	"slices"
	"strings"

	"skerry/job"
	"skerry/node/api"
)

// Public copies records without their command lines and paths, so that any
// report made from the copies may be shown to anyone. No record holds a script or an environment.
func Public(jobs []*job.Job) []*job.Job {
	public := make([]*job.Job, len(jobs))
	for i, j := range jobs {
		j = j.Public()
		j.Request.WorkDir = ""
		j.Request.SubmitDir = ""
		j.Request.Files = job.Files{}
		public[i] = j
	}
	return public
}

// PublicReason is skerry's own reason for taking a node out, without an admin's command or its output.
// It goes by the wording, since the log and the nodes of earlier releases hold nothing else.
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

// ViewForUsers is a copy without the admins' commands and their output. A reason that an admin typed stays.
func ViewForUsers(view api.ClusterView) api.ClusterView {
	view.Settings = *view.Settings.Public()
	view.Nodes = slices.Clone(view.Nodes)
	for i := range view.Nodes {
		n := &view.Nodes[i]
		n.Drain = reworded(n.Drain, PublicReason)
		n.Sick = reworded(n.Sick, PublicReason)
	}
	return view
}

// ViewForVisitors is ViewForUsers without the paths of jobs either.
func ViewForVisitors(view api.ClusterView) api.ClusterView {
	view = ViewForUsers(view)
	for i := range view.Nodes {
		n := &view.Nodes[i]
		if n.PathFault != nil {
			n.PathFault = &api.PathFault{Path: "a path", Job: n.PathFault.Job, At: n.PathFault.At}
		}
		n.Drain = reworded(n.Drain, upToPath)
		n.Problems = slices.Clone(n.Problems)
		for k, trouble := range n.Problems {
			n.Problems[k].What = upToPath(trouble.What)
			if n.Sick != nil && n.Sick.Reason == trouble.What {
				n.Sick = reworded(n.Sick, upToPath)
			}
		}
	}
	return view
}

func reworded(notice *api.Notice, reword func(string) string) *api.Notice {
	if notice == nil || notice.By != "" {
		return notice
	}
	return &api.Notice{Reason: reword(notice.Reason), At: notice.At}
}

// upToPath drops all from the first path on, since a path may hold any character and so has no sure end.
func upToPath(text string) string {
	slash := strings.IndexByte(text, '/')
	if slash < 0 {
		return text
	}
	return text[:strings.LastIndexByte(text[:slash], ' ')+1] + "..."
}
