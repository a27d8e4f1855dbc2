package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Process is a program that runs in the background and writes to a log file.
type Process struct {
	cmd  *exec.Cmd
	log  string
	from int64
	done chan struct{}
}

// Start starts cmd, and appends its standard output and error to the file log.
func Start(cmd *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	earlier, err := file.Stat()
	if err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log, from: earlier.Size(), done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode has the status.
		close(p.done)
	}()
	return p, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Exited says whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ExitCode waits for the exit. It is -1 if a signal ended the process.
func (p *Process) ExitCode() int {
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Output is all that this process has written so far.
func (p *Process) Output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text[p.from:])
}

// Tail is the last lines of Output.
func (p *Process) Tail(lines int) string {
	all := strings.SplitAfter(p.Output(), "\n")
	return strings.Join(all[max(0, len(all)-lines-1):], "")
}

// Await polls until ready returns nil. It gives up at once if the process exits.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	name := filepath.Base(p.cmd.Path)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s exited with code %d:\n%s", name, p.ExitCode(), p.Tail(20))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", name, err, p.Tail(20))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Result is what a finished command left.
type Result struct {
	Command        string
	Stdout, Stderr string
	// Code is -1 if the command could not start or a signal ended it.
	Code int
}

// Run runs cmd to its end.
func Run(cmd *exec.Cmd) Result {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return Result{Command: cmd.String(), Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Err is nil if the command succeeded.
func (r Result) Err() error {
	if r.Code == 0 {
		return nil
	}
	return fmt.Errorf("%s: exit code %d\n%s%s", r.Command, r.Code, r.Stdout, r.Stderr)
}
