package entry

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEntrysRegularExpressionsAreBoundedTogether(t *testing.T) {
	for kind, c := range map[Kind]struct{ frame, item string }{
		KindServiceIntentions: {`Sources { Name = "web", Permissions = [%s] }`, `{ Action = "deny", HTTP { PathRegex = %q } },`},
		KindServiceRouter:     {`Routes = [%s]`, `{ Match { HTTP { QueryParam = [{ Name = "a", Regex = %q }] } } },`},
		KindHTTPRoute: {
			`Rules = [{ Services = [{ Name = "web" }], Matches = [%s] }]`, `{ Headers = [{ Match = "regex", Name = "a", Value = %q }] },`,
		},
	} {
		parse := func(count int, expression string) error {
			items := strings.Repeat(fmt.Sprintf(c.item, expression), count)
			_, err := Parse(fmt.Sprintf("Kind = %q\nName = \"db\"\n", kind) + fmt.Sprintf(c.frame, items))
			return err
		}
		require.NoError(t, parse(99, "a{1000}"), kind)
		require.ErrorContains(t, parse(100, "a{1000}"), "parts together", kind)
		require.ErrorContains(t, parse(MaxRegexes+1, "a"), "1001 regular expressions", kind)
		require.NoError(t, parse(1, `\Qa.b\E`), kind)
		require.ErrorContains(t, parse(1, `\Qa.b`), "is invalid", kind)
	}
}
