package show

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/liggitt/tabwriter"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/podsweep/podsweep/cleanup/text"
)

// gap is what kubectl's tabwriter leaves between columns.
const gap = 3

type column struct {
	title string
	// least keeps the rows that a watch adds later in line.
	least int
	// Where a terminal is too narrow, the column with the highest spare goes first. One with none stays.
	spare int
	// clipped is for a last column that is cut at the terminal's edge.
	clipped bool
	colours map[string]colour
}

// table keeps its columns and their widths from one print to the next.
type table struct {
	out      io.Writer
	terminal terminal
	columns  []column
	headless bool

	shown  []int
	writer *tabwriter.Writer
	text   strings.Builder
}

// print takes cells that may hold text from the cluster.
func (t *table) print(rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = cmp.Or(text.Printable(cell), "-")
		}
	}
	if t.writer == nil {
		t.shown, t.writer = t.fitting(rows), printers.GetNewTabWriter(&t.text)
		if !t.headless {
			var titles []string
			for _, c := range t.columns {
				titles = append(titles, text.Printable(c.title))
			}
			rows = slices.Insert(rows, 0, titles)
		}
	}
	for _, cells := range rows {
		fmt.Fprintln(t.writer, t.line(cells))
	}
	// A strings.Builder takes every write.
	_ = t.writer.Flush()

	var lines strings.Builder
	for n, line := range strings.Split(strings.TrimSuffix(t.text.String(), "\n"), "\n") {
		lines.WriteString(t.finish(line, rows[n]) + "\n")
	}
	t.text.Reset()
	_, err := io.WriteString(t.out, lines.String())
	return err
}

// line joins with tabs the cells of the columns that fit.
func (t *table) line(cells []string) string {
	var shown []string
	for _, i := range t.shown {
		shown = append(shown, fmt.Sprintf("%-*s", t.columns[i].least, cells[i]))
	}
	return strings.TrimRight(strings.Join(shown, "\t"), " ")
}

// fitting returns the columns to show.
func (t *table) fitting(rows [][]string) (shown []int) {
	widths, total := make([]int, len(t.columns)), -gap
	for i, c := range t.columns {
		widths[i] = max(c.least, len(c.title))
		for _, cells := range rows {
			if !c.clipped {
				widths[i] = max(widths[i], len([]rune(cells[i])))
			}
		}
		shown, total = append(shown, i), total+widths[i]+gap
	}
	for t.terminal.width > 0 && total > t.terminal.width {
		drop := slices.MaxFunc(shown, func(a, b int) int { return t.columns[a].spare - t.columns[b].spare })
		if t.columns[drop].spare == 0 {
			break
		}
		shown, total = slices.DeleteFunc(shown, func(i int) bool { return i == drop }), total-widths[drop]-gap
	}
	return shown
}

// finish comes after the layout, which would count the bytes of a colour.
func (t *table) finish(line string, cells []string) string {
	last := t.shown[len(t.shown)-1]
	if runes, width := []rune(line), t.terminal.width; t.columns[last].clipped && width > 0 && len(runes) > width {
		start := len(runes) - len([]rune(cells[last]))
		line = strings.TrimRight(string(runes[:start]), " ")
		if width-start > len("...") {
			line = string(runes[:width-len("...")]) + "..."
		}
	}
	for _, i := range t.shown {
		line = strings.Replace(line, " "+cells[i], " "+t.terminal.paint(t.columns[i].colours[cells[i]], cells[i]), 1)
	}
	return line
}
