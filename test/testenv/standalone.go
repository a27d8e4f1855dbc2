package testenv

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// Standalone gives a program that is not a test a T. It returns the exit code: 1 if run called Fatalf.
func Standalone(name string, run func(T)) int {
	ctx, cancel := context.WithCancel(context.Background())
	t := &standalone{name: name, ctx: ctx}
	t.call(func() { run(t) })
	cancel()
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.call(cleanup)
	}
	if t.failed {
		return 1
	}
	return 0
}

type standalone struct {
	name     string
	ctx      context.Context
	cleanups []func()
	failed   bool
}

// call gives f a goroutine of its own for Fatalf to end.
func (*standalone) call(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (*standalone) Helper()                    {}
func (t *standalone) Name() string             { return t.name }
func (t *standalone) Context() context.Context { return t.ctx }
func (t *standalone) Cleanup(f func())         { t.cleanups = append(t.cleanups, f) }
func (t *standalone) Failed() bool             { return t.failed }

func (t *standalone) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", t.name, fmt.Sprintf(format, args...))
}

func (t *standalone) Fatalf(format string, args ...any) {
	t.Logf(format, args...)
	t.failed = true
	runtime.Goexit()
}
