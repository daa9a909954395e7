package cgroup

// This file finds the directories of the caller's own cgroups. The library's detection would not do: it takes a
// machine for wholly v1 or wholly v2, and knows only the usual mount points.

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
)

// ownLocation finds the caller's cgroup for each of the wanted controllers that is mounted.
func ownLocation(wanted []Controller) (Location, error) {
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
	own := chooseHierarchies(wanted, mounts, v1Paths, v2Path)
	if len(own.Dirs) == 0 {
		return Location{}, errors.New("no cgroup file system is mounted")
	}
	return own, nil
}

// chooseHierarchies decides for each controller whether it is used on v1, on v2, or not at all. The paths are those of
// /proc/self/cgroup, so v1Paths has every controller that is bound to v1, even if its mount is not visible here.
func chooseHierarchies(
	wanted []Controller, mounts []*mountinfo.Info, v1Paths map[string]string, v2Path string,
) Location {
	v1Dirs, v2Dir := findMountedDirs(mounts, v1Paths, v2Path)
	_, memoryIsOnV1 := v1Paths[string(Memory)]

	own := Location{Dirs: map[Controller]string{}}
	for _, controller := range wanted {
		_, isBoundToV1 := v1Paths[string(controller)]
		// Every v2 cgroup can count CPU time, freeze and filter devices, even while v1 has those controllers.
		v2HasIt := !isBoundToV1 || !slices.Contains(delegatedControllers, controller)
		// Where memory is on v2, a v1 mount is a stray that may go away, so it is used only for what v2 lacks.
		v1IsPreferred := memoryIsOnV1 && v1Dirs[controller] != ""
		switch {
		case v2Dir != "" && v2HasIt && !v1IsPreferred:
			own.Dirs[controller] = v2Dir
			own.Unified = true
		case v1Dirs[controller] != "":
			own.Dirs[controller] = v1Dirs[controller]
			own.Legacy = append(own.Legacy, controller)
		}
	}
	if !own.Unified {
		own.Legacy = nil
	}
	return own
}

// findMountedDirs turns the paths of the caller's cgroups into directories, for those that some mount shows.
func findMountedDirs(
	mounts []*mountinfo.Info, v1Paths map[string]string, v2Path string,
) (v1Dirs map[Controller]string, v2Dir string) {
	v1Dirs = map[Controller]string{}
	for _, mount := range mounts {
		if mount.FSType == "cgroup2" {
			if dir := dirInMount(mount, v2Path); dir != "" {
				v2Dir = dir
			}
			continue
		}
		// The options of a v1 mount include the names of its controllers.
		for option := range strings.SplitSeq(mount.VFSOptions, ",") {
			if dir := dirInMount(mount, v1Paths[option]); dir != "" {
				v1Dirs[Controller(option)] = dir
			}
		}
	}
	// An earlier Open has moved the caller, or its parent process, out of the cgroup where trees belong.
	if filepath.Base(v2Dir) == hostLeaf {
		v2Dir = filepath.Dir(v2Dir)
	}
	return v1Dirs, v2Dir
}

// dirInMount returns the directory of a cgroup, or "" if the mount does not show it.
// A container's mount may show only a part of the hierarchy.
func dirInMount(mount *mountinfo.Info, cgroupPath string) string {
	relative, err := filepath.Rel(mount.Root, cgroupPath)
	if err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	return filepath.Join(mount.Mountpoint, relative)
}

func errNotMounted(controller Controller) error {
	return fmt.Errorf("the %s controller is not mounted", controller)
}
