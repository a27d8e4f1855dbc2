package install

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const progressEvery = 20 * time.Second

// The compiler spends less time on garbage if it may use more memory.
var roomToCompile = []string{"GOGC=400", "GOMEMLIMIT=1GiB"}

// goBuild is a build that is long enough to need a display of its progress.
type goBuild struct {
	what, dir, bin       string
	env, flags, packages []string
}

func (b goBuild) run(ctx context.Context) error {
	progress("downloading and reading the Go modules of %s", b.what)
	sizes, err := b.stale(ctx)
	if err != nil {
		return err
	}
	m := newMeter(sizes, time.Now())
	progress("building %s", b.what)
	cmd := command(ctx, b.dir, slices.Concat(roomToCompile, b.env), "go", b.args("build", "-v", "-o", b.bin+"/")...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var said strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, known := sizes[lines.Text()]; !known {
			fmt.Fprintln(&said, lines.Text())
		} else if news := m.begin(lines.Text(), time.Now()); news != "" {
			progress("building %s: %s", b.what, news)
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, &said)
	}
	return nil
}

func (b goBuild) args(verb ...string) []string {
	return slices.Concat(verb, []string{"-buildvcs=false", "-ldflags=-s -w"}, b.flags, b.packages)
}

// stale downloads what the build needs, and returns the size of the source of each package that it has to compile.
func (b goBuild) stale(ctx context.Context) (map[string]int64, error) {
	cmd := command(ctx, b.dir, b.env, "go", b.args("list", "-deps", "-json=ImportPath,Dir,GoFiles,Stale")...)
	var said bytes.Buffer
	cmd.Stderr = &said
	listed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &said)
	}
	sizes := map[string]int64{}
	for packages := json.NewDecoder(bytes.NewReader(listed)); packages.More(); {
		var pkg struct {
			ImportPath, Dir string
			GoFiles         []string
			Stale           bool
		}
		if err := packages.Decode(&pkg); err != nil {
			return nil, fmt.Errorf("read what go list printed: %w", err)
		}
		if !pkg.Stale {
			continue
		}
		for _, name := range pkg.GoFiles {
			file, err := os.Stat(filepath.Join(pkg.Dir, name))
			if err != nil {
				return nil, err
			}
			sizes[pkg.ImportPath] += file.Size()
		}
	}
	return sizes, nil
}

// meter takes the time that a package needs to be in proportion to its size.
type meter struct {
	sizes        map[string]int64
	total, begun int64
	start, told  time.Time
}

func newMeter(sizes map[string]int64, now time.Time) *meter {
	m := &meter{sizes: sizes, start: now, told: now}
	for _, size := range sizes {
		m.total += size
	}
	return m
}

// begin notes that the compiler has taken up a package, and returns an estimate if one is due.
func (m *meter) begin(pkg string, now time.Time) string {
	share := float64(m.begun) / float64(m.total)
	m.begun += m.sizes[pkg]
	if share == 0 || now.Sub(m.told) < progressEvery {
		return ""
	}
	m.told = now
	return fmt.Sprintf("%.0f%%, about %.0f min left", math.Floor(100*share), math.Ceil(now.Sub(m.start).Minutes()*(1-share)/share))
}
