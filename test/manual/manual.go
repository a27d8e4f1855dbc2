// Package manual keeps the generated parts of the docs current. Its tests also check the links between pages.
package manual

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const marker = "<!-- make docs writes the rest of this page from the code. -->\n"

var update = flag.Bool("update", false, "rewrite the generated parts of the docs")

// Check fails unless the page ends in the marker and the generated text. With -update it makes it so.
func Check(t *testing.T, path, generated string) {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	written, rest, found := strings.Cut(string(page), marker)
	require.True(t, found, "%s lacks the line %s", path, marker)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(written+marker+generated), 0o644))
		return
	}
	assert.Equal(t, generated, rest, "%s is out of date: run make docs", path)
}

// Table is the start of a Markdown table.
func Table(columns ...string) string {
	return "\n" + Row(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
}

// Row is one line of it.
func Row(cells ...string) string {
	line := "|"
	for _, cell := range cells {
		line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
	}
	return line + "\n"
}

// Code sets each word as code, with commas between them. Empty words are left out.
func Code(words ...string) string {
	var set []string
	for _, word := range words {
		if word != "" {
			set = append(set, "`"+word+"`")
		}
	}
	return strings.Join(set, ", ")
}

// Capital begins a text with a capital letter.
func Capital(text string) string { return strings.ToUpper(text[:1]) + text[1:] }
