package diagnose

import (
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
)

// maxNamed keeps a sentence about a thousand nodes short.
const maxNamed = 5

// and lists items as a sentence does.
func and(items []string) string {
	switch last := len(items) - 1; {
	case last < 1:
		return strings.Join(items, "")
	case last < maxNamed:
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed-1], ", "), len(items)-maxNamed+1)
}

// are lists items as a sentence does, followed by "is" or "are".
func are(items []string) string {
	if len(items) == 1 {
		return items[0] + " is"
	}
	return and(items) + " are"
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return count(int(d.Hours()/24), "day", "days")
	case d >= time.Hour:
		return count(int(d.Hours()), "hour", "hours")
	}
	return count(int(d.Minutes()), "minute", "minutes")
}

// quote escapes words for a shell. Names come from other agents, and must not run as code when an
// operator pastes a command.
func quote(words ...string) string { return shellescape.QuoteCommand(words) }
