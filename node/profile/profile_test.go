package profile

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"skerry/node/api"
)

func TestEveryKindCanBeTaken(t *testing.T) {
	for _, kind := range api.ProfileKinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			file, err := Take(t.Context(), api.ProfileRequest{Kind: kind, Seconds: 1})
			if err != nil {
				t.Fatal(err)
			}
			if kind == api.GoroutineStacks {
				hasArguments := regexp.MustCompile(`[({]0x`).Match(file)
				if hasArguments || !bytes.Contains(file, []byte("profile.Take(...)")) {
					t.Errorf("the stacks are:\n%s", file)
				}
				return
			}
			content, err := gzip.NewReader(bytes.NewReader(file))
			if err == nil {
				_, err = io.Copy(io.Discard, content)
			}
			if err != nil {
				t.Errorf("the profile is no whole file: %v", err)
			}
		})
	}
}

func TestRecordingStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, kind := range []api.ProfileKind{api.CPUProfile, api.CPUProfile, api.BlockProfile, api.MutexProfile} {
		_, err := Take(ctx, api.ProfileRequest{Kind: kind, Seconds: api.MaxProfileSeconds})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", kind, err)
		}
	}
	if runtime.SetMutexProfileFraction(-1) != 0 {
		t.Error("the mutex profile still records")
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	recordingCPU.Lock()
	defer recordingCPU.Unlock()
	for request, want := range map[api.ProfileRequest]string{
		{Kind: "hep", Seconds: 1}:                                  "the kinds are cpu, heap",
		{Kind: api.CPUProfile}:                                     "1 to 300 seconds",
		{Kind: api.CPUProfile, Seconds: api.MaxProfileSeconds + 1}: "1 to 300 seconds",
		{Kind: api.CPUProfile, Seconds: 1}:                         "another cpu profile",
	} {
		if _, err := Take(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", request, err, want)
		}
	}
}
