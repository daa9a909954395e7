// Package integration tests the built binary as its users meet it. Most tests
// start real daemons on the hosts of package lab, and so need root.
package integration

import (
	"testing"

	"skerry/integration/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }
