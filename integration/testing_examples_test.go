package integration

import (
	"os"
	"regexp"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const testingExamples = "../examples/testing"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// A user without root runs each example, on a machine that has no cluster.
func TestTheExamplesOfTestingAgainstSkerry(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: []string{"laptop"}, Unstarted: true})
	c.Env = append(c.Env, "TMPDIR=/var/tmp", "SKERRY_URL=file://"+lab.Binary(t))
	if err := os.CopyFS(c.Path("work"), os.DirFS(testingExamples)); err != nil {
		t.Fatal(err)
	}
	user := c.Host("laptop").As(nobody)
	t.Run("pytest", func(t *testing.T) {
		testneed.Programs(t, "pytest-3")
		user.In(t).Says("pytest-3 test_jobs.py", "1 passed")
	})
	t.Run("Go", func(t *testing.T) {
		runTool(t, testingExamples, "go", "test", "-trimpath", "-c", "-o", c.Path("bin/example.test"))
		user.In(t).Says("example.test -test.v", "--- PASS: TestAJobFindsTheLargeNode")
	})
	t.Run("CI", func(t *testing.T) {
		testneed.Programs(t, "curl")
		workflow := readText(t, testingExamples+"/ci.yml")
		var output string
		for _, step := range regexp.MustCompile(`(?m)^ *- run: (.*)`).FindAllStringSubmatch(workflow, -1) {
			output = user.In(t).Must(step[1])
		}
		if output != "0,1" {
			t.Errorf("the last step printed %q", output)
		}
	})
	c.Host("laptop").Becomes("pgrep --ns $$ --nslist net -c -u nobody || true", "0")
}

// In the page, a block of code that follows a link to an example is a copy of that file.
func TestThePageOnTestingShowsItsExamplesAsTheyAre(t *testing.T) {
	t.Parallel()
	linkAndBlock := regexp.MustCompile("\\(\\.\\./examples/testing/([^)]+)\\)[^`(]*```\\w*\n((?s).*?)```")
	shown := map[string]string{}
	for _, match := range linkAndBlock.FindAllStringSubmatch(readText(t, "../docs/testing.md"), -1) {
		shown[match[1]] = match[2]
	}
	for _, name := range []string{"test_jobs.py", "jobs_test.go", "ci.yml", "slurm.conf"} {
		if shown[name] != readText(t, testingExamples+"/"+name) {
			t.Errorf("docs/testing.md does not show %s as it is, but as:\n%s", name, shown[name])
		}
	}
}
