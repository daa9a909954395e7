// Package link has only an error of package mux, under its former name.
package link

import "skerry/launch/stepio/mux"

// ErrProtocol is [mux.ErrProtocol].
var ErrProtocol = mux.ErrProtocol
