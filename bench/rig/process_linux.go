package rig

import (
	"fmt"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// dieWithParent keeps a test that times out or panics from leaving servers behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// Usage asks the kernel what the running program has consumed.
func (p *Process) Usage() (Usage, error) {
	pid := p.Pid()
	// This is clock_getcpuclockid(3). It counts nanoseconds, where /proc counts 10 ms ticks.
	const schedulerClock = 2
	var cpu unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &cpu); err != nil {
		return Usage{}, fmt.Errorf("read the CPU time of %s: %w", p.Name(), err)
	}
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}, err
	}
	status, err := proc.NewStatus()
	return Usage{CPU: time.Duration(cpu.Nano()), PeakMemory: int64(status.VmHWM)}, err
}
