package sandbox

// This file passes the cluster's shape from the command to the manager. The command works it out, so that a mistake in
// the user's file is reported before anything starts, and so that the file is read only once.

import (
	"encoding/json"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"skerry/cli/sandbox/shape"
)

// shapeDescriptor is that of the first of a child's ExtraFiles.
const shapeDescriptor = 3

// shapeFile returns a file in memory that holds a shape, to be the first of the manager's ExtraFiles.
func shapeFile(cluster *shape.Shape) (*os.File, error) {
	descriptor, err := unix.MemfdCreate("shape", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptor), "shape")
	if err := json.NewEncoder(file).Encode(cluster); err != nil {
		return nil, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, err
}

// receiveShape reads and closes the file that shapeFile made.
func receiveShape() (*shape.Shape, error) {
	file := os.NewFile(shapeDescriptor, "shape")
	defer file.Close()
	var cluster shape.Shape
	return &cluster, json.NewDecoder(file).Decode(&cluster)
}
