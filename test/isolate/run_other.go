//go:build !linux

package isolate

import "os/exec"

// Enter is always false outside Linux.
func Enter() (bool, error) { return false, nil }

// Machine cannot start outside Linux.
func Machine(_, _ string) *exec.Cmd { return &exec.Cmd{Err: Check()} }

// Run always fails outside Linux.
func Run(Options) (int, error) { return 0, Check() }
