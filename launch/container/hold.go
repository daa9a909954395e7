package container

// This file is the process that Apptainer runs. It keeps the container in being, and says what the image asks for.

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// driverLibraries is where Apptainer puts the libraries of a GPU's driver.
	driverLibraries = "/.singularity.d/libs"
	// maxImageFile bounds what is read of a file that describes the image.
	maxImageFile = 256 << 10
)

// hold returns only if it fails. It makes Slurm's commands in a directory, and takes the working directory that the
// image names outside its files, if any.
func hold(commands, workDir string, options Options) error {
	if err := os.Mkdir(commands, 0o700); err != nil {
		return err
	}
	for _, name := range options.Commands {
		// This process's binary is there for as long as the container is, even if an upgrade replaces the file.
		if err := os.Symlink(fmt.Sprintf("/proc/%d/exe", os.Getpid()), filepath.Join(commands, name)); err != nil {
			return err
		}
	}
	ready := Ready{
		PID:      os.Getpid(),
		Env:      slices.DeleteFunc(os.Environ(), isApptainersVariable),
		WorkDir:  workDir,
		Commands: commands,
	}
	if dir, isEnroots := enrootWorkDir(readImageFile("/etc/rc")); isEnroots {
		ready.WorkDir = dir
		ready.Env = append(ready.Env, enrootVariables(readImageFile("/etc/environment"))...)
	}
	if _, err := os.Stat(ready.WorkDir); err != nil {
		ready.WorkDir = "/"
	}
	if libraries, _ := os.ReadDir(driverLibraries); len(libraries) > 0 {
		ready.Libraries = driverLibraries
	}
	if err := json.NewEncoder(os.NewFile(reportFD, "report")).Encode(ready); err != nil {
		return err
	}
	for {
		_ = unix.Pause() // It returns for the signals of Go's runtime.
	}
}

// isApptainersVariable reports whether a NAME=VALUE pair comes from Apptainer or its shell, and not from the image.
func isApptainersVariable(pair string) bool {
	name, value, _ := strings.Cut(pair, "=")
	switch name {
	case "HOME", "PWD", "OLDPWD", "SHLVL", "_", "PS1", "PROMPT_COMMAND", "USER_PATH":
		return true
	case "LD_LIBRARY_PATH":
		return value == driverLibraries
	}
	return strings.HasPrefix(name, "APPTAINER_") || strings.HasPrefix(name, "SINGULARITY_")
}

// readImageFile returns nothing for a file that the image lacks.
func readImageFile(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxImageFile))
	return string(text)
}

// enrootWorkDir reads the script that `enroot import` puts in an image, which changes to the image's directory.
func enrootWorkDir(script string) (dir string, found bool) {
	for line := range strings.Lines(script) {
		rest, isChange := strings.CutPrefix(line, `cd "`)
		if dir, _, found := strings.Cut(rest, `" && unset OLDPWD`); isChange && found {
			return dir, true
		}
	}
	return "", false
}

// enrootVariables reads the file in which Enroot keeps an image's variables, one on each line.
func enrootVariables(text string) []string {
	var pairs []string
	for line := range strings.SplitSeq(text, "\n") {
		name, value, found := strings.Cut(line, "=")
		if !found || name == "" || name == "HOME" || strings.ContainsAny(name, "# \t") {
			continue
		}
		if len(value) >= 2 && strings.ContainsAny(value[:1], `"'`) && value[0] == value[len(value)-1] {
			value = value[1 : len(value)-1]
		}
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}
