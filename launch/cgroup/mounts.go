package cgroup

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
)

// ownLocation finds the caller's cgroup for each controller that is mounted.
func ownLocation() (Location, error) {
	var v1Paths map[string]string
	var v2Path string
	var mounts []*mountinfo.Info
	err := retry(func() (err error) {
		v1Paths, v2Path, err = cgroups.ParseCgroupFileUnified("/proc/self/cgroup")
		if err != nil {
			return err
		}
		mounts, err = mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
		return err
	})
	if err != nil {
		return Location{}, err
	}
	own := locate(mounts, v1Paths, v2Path)
	if len(own.Dirs) == 0 {
		return Location{}, errors.New("no cgroup file system is mounted")
	}
	return own, nil
}

// locate gives each controller the hierarchy that has it. The paths are those of /proc/self/cgroup.
// The library's own detection takes a machine for wholly v1 or wholly v2, and knows only the usual mount points.
func locate(mounts []*mountinfo.Info, v1Paths map[string]string, v2Path string) Location {
	v1Dirs := map[Ability]string{}
	v2Dir := ""
	for _, mount := range mounts {
		if mount.FSType == "cgroup2" {
			if dir := beneath(mount, v2Path); dir != "" {
				v2Dir = dir
			}
			continue
		}
		for option := range strings.SplitSeq(mount.VFSOptions, ",") {
			if dir := beneath(mount, v1Paths[option]); dir != "" {
				v1Dirs[Ability(option)] = dir
			}
		}
	}
	if filepath.Base(v2Dir) == hostLeaf {
		v2Dir = filepath.Dir(v2Dir)
	}

	own := Location{Dirs: map[Ability]string{}}
	_, memoryOnV1 := v1Paths[string(Memory)]
	for _, a := range controllers {
		_, boundToV1 := v1Paths[string(a)]
		builtIn := !slices.Contains(delegated, a)
		// Where memory is on v2, a v1 mount is a stray that may go, so it is used only for what it has taken from v2.
		v2Serves := !boundToV1 || builtIn && (!memoryOnV1 || v1Dirs[a] == "")
		switch {
		case v2Dir != "" && v2Serves:
			own.Dirs[a] = v2Dir
			own.Unified = true
		case v1Dirs[a] != "":
			own.Dirs[a] = v1Dirs[a]
			own.Legacy = append(own.Legacy, a)
		}
	}
	if !own.Unified {
		own.Legacy = nil
	}
	return own
}

// beneath is the directory of a cgroup, or "" if the mount lacks it: a container's may start part of the way down.
func beneath(mount *mountinfo.Info, cgroup string) string {
	rest, err := filepath.Rel(mount.Root, cgroup)
	if err != nil || !filepath.IsLocal(rest) {
		return ""
	}
	return filepath.Join(mount.Mountpoint, rest)
}

func errNotMounted(a Ability) error { return fmt.Errorf("the %s controller is not mounted", a) }

func errNotDelegated(a Ability, dir string) error {
	return fmt.Errorf("the %s controller is not delegated to %s", a, dir)
}
