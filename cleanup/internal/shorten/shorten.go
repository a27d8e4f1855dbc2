// Package shorten fits text into a field of limited size.
package shorten

import "strings"

const mark = "..."

// To returns text if it fits in limit bytes, and else its start and "...", within that limit.
func To(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	// The cut may fall inside a character.
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
