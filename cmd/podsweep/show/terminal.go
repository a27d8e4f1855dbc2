package show

import (
	"io"
	"os"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"github.com/podsweep/podsweep/cleanup/text"
)

type colour string

const (
	red    colour = "\x1b[31m"
	yellow colour = "\x1b[33m"
	green  colour = "\x1b[32m"
	reset         = "\x1b[0m"
)

// terminal is what a stream is shown on. The zero value is a pipe or a file.
type terminal struct {
	width   int
	colours bool
}

func terminalOf(out io.Writer) terminal {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return terminal{}
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return terminal{width: max(width, 0), colours: err == nil && os.Getenv("NO_COLOR") == ""}
}

func (t terminal) paint(c colour, text string) string {
	if !t.colours || c == "" {
		return text
	}
	return string(c) + text + reset
}

// unlessCommand leaves words that end in a command to the terminal's own wrapping, which keeps them fit to be copied.
func (t terminal) unlessCommand(words string) terminal {
	if strings.Contains(words, ": kubectl ") {
		return terminal{}
	}
	return t
}

// wrap makes the words printable, and breaks them at spaces to fit. The first line begins with lead, and the others with as many spaces as hang.
func (t terminal) wrap(lead string, hang int, words string) string {
	words = text.Printable(words)
	const narrowest = 20
	if room := t.width - max(hang, len(lead)) - 1; room >= narrowest {
		words = strings.ReplaceAll(wordwrap.WrapString(words, uint(room)), "\n", "\n"+strings.Repeat(" ", hang))
	}
	return lead + words + "\n"
}
