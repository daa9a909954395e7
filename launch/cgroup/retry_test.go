package cgroup

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestRetryOutlastsInterruptionsAndOnlyShortShortages(t *testing.T) {
	for _, c := range []struct {
		failure  error
		failures int
		want     error
	}{
		{unix.EINTR, 1000, nil},
		{unix.EMFILE, 4, nil},
		{unix.ENOMEM, 1000, unix.ENOMEM},
		{unix.EACCES, 1, unix.EACCES},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			attempts := 0
			err := retry(func() error {
				attempts++
				if attempts <= c.failures {
					return c.failure
				}
				return nil
			})
			if waited := time.Since(began); !errors.Is(err, c.want) || waited > time.Second/10 {
				t.Errorf("%d times %v gave %v after %v", c.failures, c.failure, err, waited)
			}
		})
	}
}
