package cgroup

import (
	"errors"
	"path/filepath"
	"slices"
)

// PredictMissing returns the controllers that a tree would lack if the caller opened one, each with the error that
// says why. It changes nothing, so `skerry check` can call it before a node is installed.
func PredictMissing() map[Controller]error {
	missing := map[Controller]error{}
	own, errLocation := ownLocation(usualControllers)
	for _, controller := range usualControllers {
		if errLocation != nil {
			missing[controller] = errLocation
		} else if err := own.checkUsable(controller); err != nil {
			missing[controller] = err
		}
	}
	return missing
}

// checkUsable returns an error if a tree beneath this location could not use a controller.
func (l Location) checkUsable(controller Controller) error {
	if !l.Has(controller) {
		return errNotMounted(controller)
	}
	dir := l.Dirs[controller]
	if checkWritable(dir) != nil {
		return errors.New("this user cannot write to its cgroup")
	}
	if !slices.Contains(l.delegatedOnV2(), controller) {
		return nil
	}
	if underSystemd() { // The tree would be in a new scope, which gets every controller that systemd has.
		dir = topOfMountV2(dir)
	}
	available, err := controllersV2(dir)
	if err != nil {
		return err
	}
	if !slices.Contains(available, string(controller)) {
		return errNotDelegated(controller, dir)
	}
	return nil
}

// topOfMountV2 climbs from a v2 cgroup for as long as the directory above it is a cgroup too.
func topOfMountV2(dir string) string {
	for dir != "/" && !isAbsent(filepath.Dir(dir)+"/cgroup.controllers") {
		dir = filepath.Dir(dir)
	}
	return dir
}
