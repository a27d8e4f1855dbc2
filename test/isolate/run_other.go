//go:build !linux

package isolate

// Enter is always false outside Linux.
func Enter() (bool, error) { return false, nil }

// Run always fails outside Linux.
func Run(Options) (int, error) { return 0, Check() }
