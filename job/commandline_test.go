package job

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsAQuotedCommandBack(t *testing.T) {
	words := []string{
		"-J", "a b", "", "--wrap=echo \"$HOME\" 'x'; ls *",
		"two\nlines\t\\n '\x1b[2J", "\xff", "é", "n[1-2]", "~", "#", "a!b",
	}
	line := JoinCommand(append([]string{"printf", `%s\0`}, words...)...).Quoted()
	if Printable(line) != line {
		t.Errorf("%q would be changed on its way to a terminal", line)
	}
	got, err := exec.Command("bash", "-c", line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(got) != want {
		t.Errorf("%s gave %q, %v; want %q", line, got, err, want)
	}
}

func TestACommandIsQuotedOnlyWhereNeeded(t *testing.T) {
	c := JoinCommand("sbatch", "--time=1:00", "--wrap", "echo hi")
	if got := c.Quoted(); got != "sbatch --time=1:00 --wrap 'echo hi'" {
		t.Errorf("quoted: %s", got)
	}
	if got := c.Plain(); got != "sbatch --time=1:00 --wrap echo hi" {
		t.Errorf("plain: %s", got)
	}
}
