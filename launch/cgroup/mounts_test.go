package cgroup

import (
	"reflect"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestEachControllerIsUsedWhereItIsMounted(t *testing.T) {
	v1 := func(point, options string) *mountinfo.Info {
		return &mountinfo.Info{FSType: "cgroup", Root: "/", Mountpoint: point, VFSOptions: "rw," + options}
	}
	v2 := &mountinfo.Info{FSType: "cgroup2", Root: "/", Mountpoint: "/v2"}
	onV2Except := func(others map[Controller]string) map[Controller]string {
		dirs := map[Controller]string{}
		for _, controller := range usualControllers {
			dirs[controller] = "/v2/unit"
			if dir, found := others[controller]; found {
				dirs[controller] = dir
			}
			if dirs[controller] == "" {
				delete(dirs, controller)
			}
		}
		return dirs
	}
	for name, c := range map[string]struct {
		mounts []*mountinfo.Info
		bound  []Controller // To v1.
		want   Location
	}{
		"v2 alone": {[]*mountinfo.Info{v2}, nil, Location{Unified: true, Dirs: onV2Except(nil)}},
		"a stray mount of what v2 has anyway": {
			[]*mountinfo.Info{v2, v1("/stray", "freezer")}, []Controller{Freezer},
			Location{Unified: true, Dirs: onV2Except(nil)},
		},
		"a stray mount that takes a controller from v2": {
			[]*mountinfo.Info{v2, v1("/stray", "cpuset")}, []Controller{Cpuset},
			Location{
				Unified: true,
				Legacy:  []Controller{Cpuset},
				Dirs:    onV2Except(map[Controller]string{Cpuset: "/stray/own"}),
			},
		},
		"such a mount in another namespace": {
			[]*mountinfo.Info{v2}, []Controller{Cpuset},
			Location{Unified: true, Dirs: onV2Except(map[Controller]string{Cpuset: ""})},
		},
		"v1 with shared mounts, beside an empty v2": {
			[]*mountinfo.Info{v2, v1("/a", "cpu,cpuacct,cpuset,memory"), v1("/b", "pids,freezer,devices")},
			usualControllers,
			Location{Dirs: map[Controller]string{
				CPUTime: "/a/own", Cpuset: "/a/own", Memory: "/a/own",
				Pids: "/b/own", Freezer: "/b/own", Devices: "/b/own",
			}},
		},
		"a container's mounts, of its own cgroup and of another": {
			[]*mountinfo.Info{
				{FSType: "cgroup", Root: "/own", Mountpoint: "/a", VFSOptions: "memory"},
				{FSType: "cgroup", Root: "/other", Mountpoint: "/b", VFSOptions: "pids"},
			},
			usualControllers, Location{Dirs: map[Controller]string{Memory: "/a"}},
		},
	} {
		paths := map[string]string{}
		for _, controller := range c.bound {
			paths[string(controller)] = "/own"
		}
		if got := chooseHierarchies(usualControllers, c.mounts, paths, "/unit"); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, c.want)
		}
	}
}
