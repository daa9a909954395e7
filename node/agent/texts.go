package agent

import (
	"skerry/job"
	"skerry/node/protocol"
)

// completePrograms keeps the scripts and environments that a message brings, whole or as a piece, and puts in those
// that it names only by their digests. It reports false if the cache lacks one.
func (c *Core) completePrograms(message *protocol.Assignments) bool {
	if message.Piece != nil {
		c.texts.AddPiece(*message.Piece)
	}
	for i := range message.Jobs {
		for _, step := range message.Jobs[i].Steps {
			if step.Program == nil {
				continue
			}
			script, hasScript := c.completeText(step.ScriptDigest, step.Program.Script)
			env, hasEnv := c.completeText(step.EnvDigest, string(step.Program.Env))
			if !hasScript || !hasEnv {
				return false
			}
			step.Program.Script = script
			step.Program.Env = job.Environ(env)
		}
	}
	return true
}

func (c *Core) completeText(digest, sent string) (text string, found bool) {
	if digest == "" {
		return sent, true
	}
	text, found = c.texts.Find(digest)
	if sent != "" {
		text = sent
		found = true
	}
	if found {
		c.texts.Use(digest, text, len(text))
	}
	return text, found
}
