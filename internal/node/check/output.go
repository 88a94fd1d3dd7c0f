package check

import (
	"io"
	"strings"

	"muster/internal/lib/process"
)

const truncationMark = " ... (truncated)"

// Truncate returns output as valid UTF-8 of at most limit bytes, keeping its start.
func Truncate(output string, limit int) string {
	output = strings.ToValidUTF8(output, "\uFFFD")
	if len(output) <= limit {
		return output
	}
	mark := truncationMark
	if limit < 2*len(mark) {
		mark = ""
	}
	// The cut may split a character. The copy lets the long original be collected.
	return strings.Clone(strings.ToValidUTF8(output[:limit-len(mark)], "")) + mark
}

// Abridge is like Truncate, but keeps the end as well as the start.
func Abridge(output string, limit int) string {
	kept := &process.Capture{Limit: limit}
	_, _ = io.WriteString(kept, strings.ToValidUTF8(output, "\uFFFD")) // it takes everything
	return kept.String()
}

// capture keeps at least n bytes at each end of a program's output.
func capture(n int) *process.Capture { return &process.Capture{Limit: 4 * n} }
