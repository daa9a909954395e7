package shape

// This file reads the file that --config names. It does all of the package's I/O.

import (
	"fmt"
	"io"
	"os"
	"regexp"

	"skerry/cli/importer"
	"skerry/internal/textfile"
	"skerry/node/config"
)

// source is the file that a sandbox is the model of.
type source struct {
	*config.Foreign
	// path is empty for the plain sandbox.
	path string
	// isSlurms says that it was a slurm.conf, and slurmLeftOut then has the keys that skerry's form lacks.
	isSlurms     bool
	slurmLeftOut []string
}

// readSource takes the empty path for an empty file. It reads the file once, since that may be a pipe.
func readSource(path string) (source, error) {
	if path == "" {
		return parseSource(path, nil)
	}
	file, err := os.Open(path)
	if err != nil {
		return source{}, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, importer.MaxTotalSize+1))
	if err != nil {
		return source{}, fmt.Errorf("--config: %w; name a skerry file or a slurm.conf", err)
	}
	return parseSource(path, data)
}

// parseSource tells the two forms apart by what the file holds.
func parseSource(path string, data []byte) (source, error) {
	foreign, err := config.ParseForeign(path, data)
	if err == nil || !looksLikeSlurms(data) {
		return source{Foreign: foreign, path: path}, err
	}
	converted, err := importer.ReadModel(path, data)
	if err != nil {
		return source{}, err
	}
	foreign, err = config.ParseForeign("the file that "+path+" gives", []byte(converted.Text))
	return source{Foreign: foreign, path: path, isSlurms: true, slurmLeftOut: converted.LeftOut}, err
}

// looksLikeSlurms looks for a line that a slurm.conf with any nodes must have, or that nearly all have.
func looksLikeSlurms(data []byte) bool {
	text, _ := textfile.Text(string(data)) // What is not text has been refused as a skerry file, for that reason.
	const keys = `NodeName|PartitionName|ClusterName|SlurmctldHost|ControlMachine`
	return regexp.MustCompile(`(?im)^[\t\pZ]*((` + keys + `)[\t\pZ]*=|Include[\t\pZ]+[^=\s])`).MatchString(text)
}
