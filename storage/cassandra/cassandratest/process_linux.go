package cassandratest

import "syscall"

// dieWithParent keeps a test that times out or panics from leaving nodes behind.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
