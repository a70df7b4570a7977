//go:build !linux

package cassandratest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
