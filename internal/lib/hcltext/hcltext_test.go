package hcltext

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const limit = 4

func decode(text string) error { _, err := Decode(text, limit); return err }

func walk(text string) error {
	return Walk(text, limit, func([]string, string) error { return nil })
}

func TestDecodeAndWalkAcceptTheSameTexts(t *testing.T) {
	for _, text := range []string{
		"", "\ufeffa = 1\r\n", "a = [[[[1]]]]", `v = "value" a b c d {}`, `{"a":{"b":{"c":{"d":1}}}}`, `a = "[[[[[" # {{{{{`,
	} {
		require.NoError(t, decode(text), text)
		require.NoError(t, walk(text), text)
	}
}

func TestDecodeAndWalkRefuseWithTheSameError(t *testing.T) {
	const tooDeep = "nested more than 4 levels deep"
	for text, want := range map[string]string{
		"\na = [[[[[1]]]]]":                                    "line 2: " + tooDeep,
		"a b /* c */ c d e {}":                                 tooDeep,
		`{"a":[[[[1]]]]}`:                                      tooDeep,
		"a = <<E\r\nx\nE\nb = [[[[[1]]]]]":                     tooDeep,
		strings.Repeat("x { b = } }\n", 9) + "b = [[[[[1]]]]]": tooDeep,
		strings.Repeat("a{x{b=}}", 9) + strings.Repeat("}", 9): tooDeep,
		"these are words and not a block":                      "expected start of object",
		"a = 1\x00 b = 2":                                      "NUL",
		`"\777" = 1`:                                           "invalid HCL",
	} {
		err := decode(text)
		require.ErrorContains(t, err, want, text)
		require.EqualError(t, walk(text), err.Error(), text)
	}
}

func TestWalkShowsEveryValueOfARepeatedKey(t *testing.T) {
	for _, text := range []string{
		`a "b" { c = 1 } a "b" { c = [2, 3] } d {}`,
		`{"a": {"b": {"c": 1}}, "a": [{"b": {"c": [2, 3]}}], "d": {}, "e": null,} // comment`,
	} {
		var seen []string
		require.NoError(t, Walk(text, 8, func(path []string, value string) error {
			seen = append(seen, strings.Join(path, ".")+"="+value)
			return nil
		}))
		require.Equal(t, []string{"a.b.c=1", "a.b.c=2", "a.b.c=3", "d="}, seen, text)
	}
	require.ErrorAs(t, walk("a b c { d e {} }"), new(*DepthError))
}
