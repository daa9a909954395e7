package job

// This file decides what one user may read of another's job. Command lines are private, since they may hold
// passwords, and so is any free text that could quote them.

import "slices"

// Public returns a copy of the job without what only its user and admins may read.
func (j *Job) Public() *Job {
	public := *j
	public.Request.Container = nil
	public.Request.Command = ""
	public.Request.SubmitLine = ""
	public.Request.Unread = nil
	public.Request.MailUser = ShownAddress(j.Request.MailUser)
	public.Cause = j.Cause.public()
	public.Steps = nil
	for _, s := range j.Steps {
		public.Steps = append(public.Steps, s.public())
	}
	return &public
}

func (s *Step) public() *Step {
	public := *s
	public.Command = nil
	public.Invocation = ""
	public.Options.Container = nil
	public.Stop = s.Stop.public()
	public.Cause = s.Cause.public()
	public.Allocs = slices.Clone(s.Allocs)
	for i, alloc := range s.Allocs {
		if alloc.Result != nil && alloc.Result.Cause != nil {
			result := *alloc.Result
			result.Cause = result.Cause.public()
			public.Allocs[i].Result = &result
		}
	}
	return &public
}

// public drops the free text, which may quote arguments, paths and what programs printed. It accepts nil.
func (c *Cause) public() *Cause {
	if c == nil || c.Kind == ByDependency { // The detail of a dependency names only jobs.
		return c
	}
	public := *c
	public.Detail = ""
	public.Path = ""
	return &public
}
