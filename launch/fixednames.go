package launch

// The first release has no slots, and knows a supervisor's lock and socket by two fixed names. This file moves such a
// supervisor into slot 0 at an upgrade, and keeps the fixed names as links for a node that goes back.

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"skerry/launch/protocol"
)

// adoptFixedNames gives slot 0 to a supervisor that the first release started, if there has been one. That release
// binds its socket under the fixed name, and takes whichever lock the fixed name leads to.
// After a crash at any point, it can be called again.
func adoptFixedNames(dir protocol.Dir) error {
	const slot protocol.Slot = 0
	fixedSocket := dir.Path(protocol.FixedSocketName)
	info, err := os.Lstat(fixedSocket)
	if err != nil || info.Mode().Type() != os.ModeSocket {
		return ignoreMissing(err)
	}
	lock, err := filepath.EvalSymlinks(dir.Path(protocol.FixedLockName))
	if err != nil {
		return ignoreMissing(err)
	}
	slotSocket := dir.Path(slot.SocketName())
	if err := ignoreMissing(os.Remove(slotSocket)); err != nil {
		return err
	}
	if err := os.Link(fixedSocket, slotSocket); err != nil {
		return err
	}
	if err := os.Rename(lock, dir.Path(slot.LockName())); err != nil {
		return err
	}
	return pointFixedNames(dir, slot)
}

// pointFixedNames makes the fixed names lead to the lock and the socket of a slot.
func pointFixedNames(dir protocol.Dir, slot protocol.Slot) error {
	if err := pointLink(dir.Path(protocol.FixedLockName), slot.LockName()); err != nil {
		return err
	}
	return pointLink(dir.Path(protocol.FixedSocketName), slot.SocketName())
}

// pointLink leaves a link alone that is right already, so that a daemon can restart on a full disk.
func pointLink(path, target string) error {
	if found, err := os.Readlink(path); err == nil && found == target {
		return nil
	}
	return renameio.Symlink(target, path)
}
