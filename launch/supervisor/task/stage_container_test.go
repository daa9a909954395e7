package task

import (
	"slices"
	"strings"
	"testing"
)

func TestAnImagesVariablesWinUnlessTheSubmitterKeepsThem(t *testing.T) {
	submitters := strings.Fields("PATH=/host KEPT=mine ONLY=mine LANG=de LC_ALL=de LD_LIBRARY_PATH=/host")
	images := strings.Fields("PATH=/image KEPT=image UNSET=image")
	got := mergeImageVariables(submitters, images, []string{"KEPT", "UNSET", "LC_ALL"})
	slices.Sort(got)
	if want := strings.Fields("KEPT=mine LC_ALL=de ONLY=mine PATH=/image UNSET=image"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
