package op

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/state"
)

func TestOneIntentionCannotTakeItsEntryOverTheLimitOnRegexes(t *testing.T) {
	heavy := func(source string) string {
		return `Kind = "service-intentions", Name = "db", Sources { Name = "` + source + `", Permissions = [` +
			strings.Repeat(`{ Action = "deny", HTTP { PathRegex = "a{1000}" } },`, 60) + `] }`
	}
	s := storeWithEntries(t, `Kind = "service-defaults", Name = "db", Protocol = "http"`, heavy("web"))
	_, err := prepareIntention(s, state.IntentionWrite{Entry: new(entryWrite(t, heavy("web")).Record)})
	require.NoError(t, err)
	_, err = prepareIntention(s, state.IntentionWrite{Entry: new(entryWrite(t, heavy("api")).Record)})
	require.ErrorContains(t, err, "parts together")
}
