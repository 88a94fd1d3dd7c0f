package entry

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func parseIntentions(name, sources string) (Entry, error) {
	return Parse("Kind = \"service-intentions\"\nName = \"" + name + "\"\nSources = [" + sources + "]")
}

func webMay(http string) string {
	return `{ Name = "web", Permissions = [{ Action = "allow", HTTP { ` + http + ` } }] }`
}

func TestBadIntentionsAreRefusedWithTheirField(t *testing.T) {
	const allowed = `{ Name = "web", Action = "allow" }`
	for sources, want := range map[string]string{
		``:                                    "Sources must have at least one",
		allowed + "," + allowed:               `Sources[1].Name "web" is a source more than once`,
		`{ Name = "web" }`:                    "exactly one of Action and Permissions",
		`{ Name = "web*", Action = "allow" }`: "no wildcard",
		`{ Name = "web", Action = "permit" }`: "Sources[0].Action must be one of allow, deny",
		`{ Name = "web", Action = "deny", Namespace = "team" }`:  "Sources[0].Namespace",
		`{ Name = "web", Action = "deny", Peer = "*" }`:          "Sources[0].Peer",
		`{ Name = "web", Action = "deny", LegacyID = "7" }`:      "not a UUID",
		`{ Name = "web", Permissions = [{ Action = "allow" }] }`: "Permissions[0].HTTP is required",
		webMay(``): "needs a path, a header or a method",
		webMay(`PathExact = "/a", PathPrefix = "/"`):         "only one of",
		webMay(`PathPrefix = "admin"`):                       "must start with /",
		webMay(`PathPrefix = "/a/../b"`):                     "would match nothing",
		webMay(`PathExact = "/a?b=1"`):                       "would match nothing",
		webMay(`PathRegex = "a)|(b"`):                        "PathRegex is invalid",
		webMay(`PathRegex = "\\Qa"`):                         "PathRegex is invalid",
		webMay(`Methods = ["FETCH"]`):                        "Methods[0]",
		webMay(`Header = [{ Name = "a" }]`):                  "Header[0] needs exactly one",
		webMay(`Header = [{ Name = ":path", Exact = "/" }]`): "must be one of :authority, :method",
		webMay(`Header = [` + strings.Repeat(`{ Name = "a", Regex = "a" },`, MaxRegexes+1) + `]`): "regular expressions, and the limit",
	} {
		_, err := parseIntentions("db", sources)
		require.ErrorIs(t, err, model.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	_, err := parseIntentions("*", webMay(`PathPrefix = "/"`))
	require.ErrorContains(t, err, "cannot be used with the destination *")
}

func TestIntentionsReadBackAsWritten(t *testing.T) {
	const text = `{"Kind":"service-intentions","Name":"db","Sources":[{"Name":"*","Action":"deny"},` +
		`{"Name":"web","Action":"allow","Precedence":9,"Type":"consul",` +
		`"LegacyID":"8f246b77-f3e1-ff88-5b48-8ec93abf3e05","LegacyCreateTime":"2020-01-02T03:04:05Z"}]}`
	e, err := Parse(text)
	require.NoError(t, err)
	record, err := NewRecord(e)
	require.NoError(t, err)
	require.JSONEq(t, text, string(record.JSON()))
}
