package prolog

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyThreeKindsOfLineAreObeyed(t *testing.T) {
	t.Setenv("KEPT", "1")
	t.Setenv("GONE", "1")
	t.Setenv("SET", "")
	var printed strings.Builder
	err := obey("export SET=a=$b c\r\n  unset GONE \nprint hello  there\nexport KEPT\nKEPT=2\nprinter\n", &printed)
	_, isStillSet := os.LookupEnv("GONE")
	if err != nil || isStillSet || os.Getenv("SET") != "a=$b c" || os.Getenv("KEPT") != "1" {
		t.Errorf("got %v, with SET=%q, KEPT=%q and GONE %v", err, os.Getenv("SET"), os.Getenv("KEPT"), isStillSet)
	}
	if printed.String() != "hello  there\n" {
		t.Errorf("it printed %q", printed.String())
	}
}

func TestAPrologThatPrintsWithoutEndFails(t *testing.T) {
	status, err := Run([]string{"yes", "/no/such/program"})
	if status != 1 || err == nil || !strings.Contains(err.Error(), "it printed over") {
		t.Errorf("got status %d and %v", status, err)
	}
}
