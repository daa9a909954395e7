package report

import "skerry/job"

// Public copies records without their command lines and paths, so that any
// report made from the copies may be shown to anyone. No record holds a script or an environment.
func Public(jobs []*job.Job) []*job.Job {
	public := make([]*job.Job, len(jobs))
	for i, j := range jobs {
		j = j.Public() // Its steps are copies too.
		j.Request.WorkDir, j.Request.SubmitDir, j.Request.Files = "", "", job.Files{}
		j.Cause = withoutDetail(j.Cause)
		for _, s := range j.Steps {
			s.Cause = withoutDetail(s.Cause)
		}
		public[i] = j
	}
	return public
}

// withoutDetail drops the free text, which quotes paths and what programs printed.
func withoutDetail(c *job.Cause) *job.Cause {
	if c == nil {
		return nil
	}
	bare := *c
	bare.Detail = ""
	return &bare
}
