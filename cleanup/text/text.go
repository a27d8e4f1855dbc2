// Package text makes text from users and the cluster fit to store and to show.
package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const mark = "..."

// Clip returns text if it fits in limit bytes, and else its start and "...", within that limit.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The cut may fall inside a character.
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}

// Printable escapes whatever in text could move a terminal's cursor, start a new
// line or reorder what is shown. Use it on all text that comes from the cluster.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ToValidUTF8(text, "\uFFFD") {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// PrintableJSON is Printable for encoded JSON. Go's encoder lets through DEL, the C1 controls and the characters that reorder text.
func PrintableJSON(encoded []byte) []byte {
	if !slices.ContainsFunc(encoded, func(b byte) bool { return b > '~' }) {
		return encoded
	}
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r == '\n' || strconv.IsPrint(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// Some lists the first few names.
func Some(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
