//go:build !linux

package rig

import (
	"errors"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

// Usage is available only on Linux.
func (p *Process) Usage() (Usage, error) {
	return Usage{}, errors.New("measuring a process needs Linux")
}
