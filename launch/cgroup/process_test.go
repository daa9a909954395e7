package cgroup

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"skerry/launch/spawn"
	"skerry/topology"
)

func TestAChildThatHasYetToRunItsProgramHasNoMemory(t *testing.T) {
	// The child stops on its way into a "cgroup" that is a full pipe.
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	out := os.NewFile(uintptr(ends[0]), "out")
	in := os.NewFile(uintptr(ends[1]), "in")
	defer out.Close()
	defer in.Close()
	size, _ := unix.FcntlInt(in.Fd(), unix.F_GETPIPE_SZ, 0)
	if _, err := in.Write(make([]byte, size)); err != nil {
		t.Fatal(err)
	}
	sleep, _ := exec.LookPath("sleep")
	started := make(chan error)
	go func() {
		_, err := spawn.Start(&spawn.Command{
			Paths:   []string{sleep},
			Argv:    []string{"sleep", "60"},
			Dir:     "/",
			Streams: [3]*os.File{out, in, in},
			Join:    []*os.File{in},
		})
		started <- err
	}()
	child := 0
	for ; child == 0; runtime.Gosched() {
		pids, err := ListProcesses()
		if err != nil {
			t.Fatal(err)
		}
		for _, pid := range pids {
			status, _ := readFile(procDir(pid), "status") // It may have exited.
			if strings.Contains(status, "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n") {
				child = pid
			}
		}
	}
	defer unix.Kill(child, unix.SIGKILL) //nolint:errcheck // It only tidies up.
	if p, found := Inspect(child); !found || p.Virtual != 0 || p.Resident != 0 {
		t.Errorf("before its program, it is %+v", p)
	}
	if _, err := out.Read(make([]byte, size)); err != nil {
		t.Fatal(err)
	}
	if err := <-started; err != nil {
		t.Fatal(err)
	}
	for p := (Process{}); p.Name != "sleep" || p.Virtual == 0; runtime.Gosched() {
		var found bool
		p, found = Inspect(child)
		if !found {
			t.Fatal("its program never had any memory")
		}
	}
}

func TestStatIsParsedWhateverTheProcessIsCalled(t *testing.T) {
	const fields = " 1 1 1 0 -1 0 0 0 0 0 1 2 30 40 20 0 %d 0 777 8192 3 0 11 12 13"
	want := Process{
		PID:      7,
		Name:     "a) Z (b",
		Started:  777,
		OwnCPU:   3 * clockTick,
		User:     31 * clockTick,
		System:   42 * clockTick,
		Virtual:  8192,
		Resident: topology.Bytes(3 * os.Getpagesize()),
		layout:   memoryLayout{codeStart: 11, codeEnd: 12, stackStart: 13},
	}
	// Only the first of its two threads has exited.
	line := fmt.Sprintf("7 (a) Z (b) Z"+fields, 2)
	if got, parsed := parseStat(7, line); !parsed || got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got, _ := parseStat(7, fmt.Sprintf("7 (a) Z"+fields, 1)); !got.Zombie {
		t.Error("a process whose last thread has exited is no zombie")
	}
	for _, short := range []string{"", "7 (a", strings.TrimSuffix(line, " 13")} {
		if _, parsed := parseStat(7, short); parsed {
			t.Errorf("%q was parsed", short)
		}
	}
}
