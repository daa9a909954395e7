// Package profile takes profiles of the daemon's own process with runtime/pprof.
//
// The CPU, block and mutex profiles slow the process down while they record, so they record only for the seconds that
// a request asks for. The runtime never resets the last two, so they add up over all requests.
package profile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"

	"skerry/internal/wake"
	"skerry/node/api"
)

const (
	// blockRate has the runtime sample one wait for each 10 µs that goroutines spend blocked.
	blockRate = int(10 * time.Microsecond)
	// mutexFraction has the runtime sample one in five of the waits for a mutex.
	mutexFraction = 5

	// These are values of the argument "debug" of pprof.Profile.WriteTo.
	asProtobuf  = 0
	asCrashDump = 2
)

// Each of these locks is held while a profile of its kind records, since the runtime has one switch for each kind.
var recordingCPU, recordingBlock, recordingMutex sync.Mutex

// Take returns one profile. It stops recording and fails if ctx ends first.
func Take(ctx context.Context, request api.ProfileRequest) ([]byte, error) {
	if err := request.Check(); err != nil {
		return nil, err
	}
	var file bytes.Buffer
	var err error
	switch request.Kind {
	case api.CPUProfile:
		err = recordCPU(ctx, request, &file)
	case api.BlockProfile:
		err = recordBlock(ctx, request, &file)
	case api.MutexProfile:
		err = recordMutex(ctx, request, &file)
	case api.GoroutineStacks:
		err = writeStacks(&file)
	case api.HeapProfile, api.AllocsProfile:
		runtime.GC() // These profiles are as of the last collection, which may be minutes old.
		err = write(request.Kind, &file)
	default:
		err = write(request.Kind, &file)
	}
	return file.Bytes(), err
}

func write(kind api.ProfileKind, w io.Writer) error {
	return pprof.Lookup(string(kind)).WriteTo(w, asProtobuf)
}

func recordCPU(ctx context.Context, request api.ProfileRequest, w io.Writer) error {
	if !recordingCPU.TryLock() {
		return busyError(request.Kind)
	}
	defer recordingCPU.Unlock()
	if err := pprof.StartCPUProfile(w); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return waitOut(ctx, request)
}

func recordBlock(ctx context.Context, request api.ProfileRequest, w io.Writer) error {
	if !recordingBlock.TryLock() {
		return busyError(request.Kind)
	}
	defer recordingBlock.Unlock()
	runtime.SetBlockProfileRate(blockRate)
	defer runtime.SetBlockProfileRate(0)
	if err := waitOut(ctx, request); err != nil {
		return err
	}
	return write(request.Kind, w)
}

func recordMutex(ctx context.Context, request api.ProfileRequest, w io.Writer) error {
	if !recordingMutex.TryLock() {
		return busyError(request.Kind)
	}
	defer recordingMutex.Unlock()
	runtime.SetMutexProfileFraction(mutexFraction)
	defer runtime.SetMutexProfileFraction(0)
	if err := waitOut(ctx, request); err != nil {
		return err
	}
	return write(request.Kind, w)
}

// waitOut waits for the seconds that the request asks for.
func waitOut(ctx context.Context, request api.ProfileRequest) error {
	wake.After(ctx, time.Duration(request.Seconds)*time.Second)
	return ctx.Err()
}

func busyError(kind api.ProfileKind) error {
	return fmt.Errorf("another %s profile is being taken; try again when it has ended", kind)
}

// writeStacks writes every goroutine's stack as a crash does, but without the values of arguments.
// Those are raw words of memory, and could be a part of a key.
func writeStacks(w *bytes.Buffer) error {
	var dump bytes.Buffer
	if err := pprof.Lookup(string(api.GoroutineProfile)).WriteTo(&dump, asCrashDump); err != nil {
		return err
	}
	for line := range bytes.Lines(dump.Bytes()) {
		// A call reads "main.(*T).f(0x1, {0x2, 0x3})". No other line ends with a parenthesis.
		arguments := bytes.LastIndexByte(line, '(')
		if arguments >= 0 && bytes.HasSuffix(line, []byte(")\n")) {
			w.Write(line[:arguments])
			w.WriteString("(...)\n")
		} else {
			w.Write(line)
		}
	}
	return nil
}
