package report

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"skerry/job"
	"skerry/node/api"
)

func failedJob() *job.Job {
	j := completedJob()
	j.State = job.Failed
	j.Exit.Code = 1
	return j
}

func TestErrorOutputIsSafeToShow(t *testing.T) {
	j := failedJob()
	own := "skerry: " + causeOfJob(j).Sentence + "\n"
	text := "dos\r\n\n 1%\r50%\r99%\r\n\ta\x1b[2J\xff\n" + own + strings.Repeat("é", 500)
	output := NewErrorOutput(j, api.Tail{Text: []byte(text), Modified: j.Ended})
	want := []string{"dos", "99%", `    a\x1b[2J\xff`, strings.Repeat("é", 198) + "..."}
	if !slices.Equal(output.Lines, want) || output.Changed {
		t.Errorf("got %+v", output)
	}
	if output := NewErrorOutput(j, api.Tail{Text: []byte(own)}); output != nil {
		t.Errorf("the cause alone gives %+v", output)
	}
	later := NewErrorOutput(j, api.Tail{Text: []byte("a"), Modified: j.Ended.Add(time.Hour)})
	if !strings.Contains(later.text(), "has changed since the job ended") {
		t.Errorf("a file that was written to later gives %q", later.text())
	}
}

func TestOnlyAScriptThatBeganAndFailedHasErrorOutput(t *testing.T) {
	unlaunched := failedJob()
	unlaunched.Cause = &job.Cause{Kind: job.ByBadLaunch}
	cancelled := failedJob()
	cancelled.State = job.Cancelled
	failed := failedJob()
	failed.ID++
	if got := subjectOf([]*job.Job{completedJob(), unlaunched}).Failed(); got != nil {
		t.Errorf("got %+v", got)
	}
	if got := subjectOf([]*job.Job{cancelled, failed}).Failed(); got != failed {
		t.Errorf("got %+v", got)
	}
}

func TestTheFailureWithTheLowestIndexSpeaksForAnArray(t *testing.T) {
	last := failedJob()
	last.Array = &job.Array{ID: last.ID, Index: 2, Count: 2, Min: 1, Max: 2}
	first := failedJob()
	first.ID++
	first.Array = &job.Array{ID: last.ID, Index: 1, Count: 2, Min: 1, Max: 2}
	about := subjectOf([]*job.Job{last, first})
	if cause := about.Array().Failures[0].Cause; about.Failed() != first || !strings.Contains(cause.Sentence, "7_1") {
		t.Errorf("the lines are those of %s, and the cause is %q", about.Failed().Label(), cause.Sentence)
	}
}

func TestAPostFitsEveryServiceAndMentionsNobody(t *testing.T) {
	const hostile = "```\n````@everyone @here <!channel> <@U1> <@&2> <!subteam^S1> <http://a|b> @ann \U0001F600"
	mention := regexp.MustCompile("<|@[a-zA-Z&]|`")
	for _, repeats := range []int{1, 3, 50} {
		text := strings.Repeat(hostile, repeats)
		j := failedJob()
		j.Request.Name = text
		j.Request.WorkDir = text
		j.User.Name = text
		output := NewErrorOutput(j, api.Tail{Path: text, Text: []byte(text + "\nthe end")})
		encoded := subjectOf([]*job.Job{j}).Post(job.MailEnded, output)
		var document postDocument
		if err := json.Unmarshal(encoded, &document); err != nil {
			t.Fatal(err)
		}
		inside, isBlock := strings.CutPrefix(document.Text, "[lab] Job 7 ended: FAILED\n```\n")
		inside, isClosed := strings.CutSuffix(inside, "  the end\n```")
		if !isBlock || !isClosed || mention.MatchString(inside) || !utf8.ValidString(inside) {
			t.Errorf("the text is:\n%s", document.Text)
		}
		notifiesNobody := strings.Contains(string(encoded), `"allowed_mentions":{"parse":[]}`)
		if len(document.Content) > maxPostBytes || document.Content != document.Text || !notifiesNobody {
			t.Errorf("the document is %s", encoded)
		}
	}
}

func TestNoMailHoldsAURL(t *testing.T) {
	j := completedJob()
	j.Request.SubmitLine = job.JoinCommand("sbatch", "--mail-u", "https://chat.example/hush", "run.sh")
	j.Request.Command = "/work/run.sh --mail-user=https://chat.example/hush"
	j.Steps[0].Command = []string{"sbatch", "--mail-user", "https://chat.example/hush"}
	j.Request.Unread = []string{`line 9: #SBATCH --mail-user="https://chat.example/hush"`}
	text := subjectOf([]*job.Job{j}).Mail(job.MailEnded, Recipient{Owner: "ann", Address: "chat.example/hush"})
	if strings.Contains(text, "hush") || !strings.Contains(text, "run.sh") {
		t.Errorf("the mail is:\n%s", text)
	}
}
