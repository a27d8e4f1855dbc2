// Command launch builds the demo and runs it. It imports nothing of Kubernetes, so it starts in seconds and can show the progress of the rest.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/podsweep/podsweep/test/install"
	"github.com/podsweep/podsweep/test/isolate"
)

func main() {
	if err := launch(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func launch() error {
	if err := isolate.Check(); err != nil {
		return err
	}
	ctx := context.Background()
	programs, err := install.Demo(ctx)
	if err != nil {
		return err
	}
	if err := programs.BuildDemo(ctx); err != nil {
		return err
	}
	demo := filepath.Join(programs.Built, "demo")
	return syscall.Exec(demo, append([]string{demo}, os.Args[1:]...), os.Environ())
}
