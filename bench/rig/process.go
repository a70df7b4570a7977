// Package rig runs real servers on loopback and speaks their public protocols. The benchmark and
// the end-to-end tests are both built on it.
package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// readyPoll is short because the benchmark times start-up.
	readyPoll   = 5 * time.Millisecond
	stopTimeout = 2 * time.Minute
)

// Process is a program that can be started, stopped and started again with the same arguments.
type Process struct {
	Path string
	Args []string
	// Env adds KEY=value pairs to the environment.
	Env []string
	// LogFile collects the output of every run.
	LogFile string
	// ReadyURL answers 200 once the program serves. If it is empty, Start does not wait.
	ReadyURL string

	cmd     *exec.Cmd
	exited  chan struct{}
	exitErr error
}

// Name returns the name of the program.
func (p *Process) Name() string { return filepath.Base(p.Path) }

// Start runs the program and returns once it is ready.
func (p *Process) Start(ctx context.Context) error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.Name())
	}
	log, err := os.OpenFile(p.LogFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env = append(os.Environ(), p.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = dieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, make(chan struct{})
	go func() {
		p.exitErr = cmd.Wait()
		close(p.exited)
	}()

	if err := p.awaitReady(ctx); err != nil {
		p.Kill()
		return fmt.Errorf("%s did not become ready: %w\n%s", p.Name(), err, p.LogTail(20))
	}
	return nil
}

func (p *Process) awaitReady(ctx context.Context) error {
	for p.ReadyURL != "" {
		if _, err := (Client{URL: p.ReadyURL}).Do(ctx, http.MethodGet, "", nil, nil); err == nil {
			break
		}
		select {
		case <-p.exited:
			return errors.New(p.cmd.ProcessState.String())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(readyPoll):
		}
	}
	return nil
}

// Running reports whether the program has started and not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Pid returns the process id of the latest run.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Signal sends a signal to the running program.
func (p *Process) Signal(signal os.Signal) error {
	if !p.Running() {
		return fmt.Errorf("%s is not running", p.Name())
	}
	return p.cmd.Process.Signal(signal)
}

// Wait returns once a started program has exited, with an error unless it succeeded.
func (p *Process) Wait() error {
	<-p.exited
	if p.exitErr != nil {
		return fmt.Errorf("%s: %w\n%s", p.Name(), p.exitErr, p.LogTail(20))
	}
	return nil
}

// Stop asks the program to shut down, and fails unless it does so cleanly.
func (p *Process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
		return p.Wait()
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s did not stop within %s", p.Name(), stopTimeout)
	}
}

// Kill ends the program at once, if it is running, and waits until it is gone.
func (p *Process) Kill() {
	if p.Signal(syscall.SIGKILL) == nil {
		<-p.exited
	}
}

// Log returns all that the program has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail returns the last lines of the log.
func (p *Process) LogTail(lines int) string {
	all := strings.Split(strings.TrimSpace(p.Log()), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// Usage is what a process has consumed since it started.
type Usage struct {
	CPU time.Duration
	// PeakMemory is the largest resident size, in bytes.
	PeakMemory int64
}

// FreeAddrs returns distinct loopback addresses that nothing listens on.
func FreeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs[i] = listener.Addr().String()
	}
	return addrs, nil
}
