package cgroup

import (
	"errors"
	"path/filepath"
	"slices"
)

// Survey foresees the gaps of a tree that the caller would open, and changes nothing.
func Survey() map[Ability]error {
	gaps := map[Ability]error{}
	own, err := ownLocation()
	for _, a := range controllers {
		gap := err
		if gap == nil {
			gap = own.foresee(a)
		}
		if gap != nil {
			gaps[a] = gap
		}
	}
	return gaps
}

func (l Location) foresee(a Ability) error {
	switch {
	case !l.Can(a):
		return errNotMounted(a)
	case checkWritable(l.Dirs[a]) != nil:
		return errors.New("this user cannot write to its cgroup")
	case l.onV1(a) || !slices.Contains(delegated, a):
		return nil
	}
	dir := l.Dirs[a]
	if underSystemd() { // The tree's scope will get all that systemd has, which is at the top of the mount.
		for !isAbsent(filepath.Dir(dir)+"/cgroup.controllers") && dir != "/" {
			dir = filepath.Dir(dir)
		}
	}
	offered, err := offeredV2(dir)
	if err == nil && !slices.Contains(offered, string(a)) {
		return errNotDelegated(a, dir)
	}
	return err
}
