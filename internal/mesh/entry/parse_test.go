package entry

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

func recordOf(t *testing.T, text string) *Record {
	t.Helper()
	parsed, err := Parse(text)
	require.NoError(t, err)
	record, err := NewRecord(parsed)
	require.NoError(t, err)
	return record
}

func TestEverySpellingGivesTheSameEntry(t *testing.T) {
	const want = `{"Kind":"service-resolver","Name":"web","Meta":{"Team_A":"1"},"DefaultSubset":"v1","ConnectTimeout":"15s",
		"Subsets":{"v1":{"OnlyPassing":true},"v2":{}},"Failover":{"*":{"Targets":[{"Datacenter":"dc2"}]}},
		"LoadBalancer":{"Policy":"least_request","LeastRequestConfig":{"ChoiceCount":3}}}`
	const blocks = `# a comment
		kind = "service-resolver"
		name = "web"
		meta { Team_A = 1 }
		default_subset = "v1"
		connect_timeout = "15s"
		subsets "v1" { only_passing = "true" }
		subsets "v2" {}
		failover "*" { targets { datacenter = "dc2" } }
		load_balancer { policy = "least_request" }
		load_balancer { least_request_config { choice_count = "3" } }`
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(blocks)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"JSON": want, "blocks": blocks, "UTF-16": string(wide),
		"old line ends":      strings.ReplaceAll(blocks, "\n", "\r"),
		"JSON with comments": "\ufeff// web\n/* a*b */" + strings.Replace(want, `"15s",`, `15000000000, "ModifyIndex": 7,`, 1),
		"objects": `Kind = "service-resolver", Name = "web", Meta = { Team_A = "1" }, DefaultSubset = "v1", ConnectTimeout = "15s"
			Subsets = { v1 = { OnlyPassing = true }, v2 = {} }
			Failover = { "*" = { Targets = [{ Datacenter = "dc2" }] } }
			LoadBalancer = { Policy = "least_request", LeastRequestConfig = { ChoiceCount = 3 } }`,
	} {
		t.Run(name, func(t *testing.T) { require.JSONEq(t, want, string(recordOf(t, text).JSON())) })
	}
}

func TestFreeFormSettingsKeepTheirKeysAndShape(t *testing.T) {
	want := recordOf(t, `{"Kind":"proxy-defaults","Config":{"Some_Key":1.5,"a":{"b":{"c":1},"d":{}},"list":[{"x":1}]}}`)
	got := recordOf(t, "Kind = \"proxy-defaults\"\nConfig {\nSome_Key = 1.5\na \"b\" { c = 1 }\na \"d\" {}\nlist = [{ x = 1 }]\n}")
	require.Equal(t, string(want.JSON()), string(got.JSON()))
	require.Contains(t, string(got.JSON()), `"Some_Key":1.5`)
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	pages, err := filepath.Glob("../../../docs/*.md")
	require.NoError(t, err)
	example, found := regexp.MustCompile("(?s)```hcl \\w+\n(Kind.*?)```"), 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range example.FindAllSubmatch(text, -1) {
			recordOf(t, string(match[1]))
			found++
		}
	}
	require.GreaterOrEqual(t, found, 5)
}

// Terraform compares what it wrote with what it reads, after decoding both with this client.
func TestEntriesReadBackAsTheyWereWritten(t *testing.T) {
	file, err := os.ReadFile("testdata/entries.json")
	require.NoError(t, err)
	var written []json.RawMessage
	require.NoError(t, json.Unmarshal(file, &written))
	asClientSees := func(text []byte) string {
		decoded, err := api.DecodeConfigEntryFromJSON(text)
		require.NoError(t, err)
		encoded, err := json.Marshal(decoded)
		require.NoError(t, err)
		return string(encoded)
	}
	for _, text := range written {
		sent := asClientSees(text)
		encoded, err := codec.Marshal(recordOf(t, sent))
		require.NoError(t, err)
		var stored Record
		require.NoError(t, codec.UnmarshalStrict(encoded, &stored))
		shown, err := json.Marshal(&stored)
		require.NoError(t, err)
		require.JSONEq(t, sent, asClientSees(shown))
		require.True(t, stored.Same(recordOf(t, string(shown))), "what was read changes when it is written again: %s", shown)
		require.True(t, stored.Same(recordOf(t, string(text))), "the client's form differs from the file's: %s", text)
	}
}

func TestLimitsOfAnEntry(t *testing.T) {
	withConfig := func(value string) string { return `{"Kind":"proxy-defaults","Config":{"a":` + value + `}}` }
	room := MaxBytes - len(recordOf(t, withConfig(`""`)).JSON())
	recordOf(t, withConfig(`"`+strings.Repeat("x", room)+`"`))
	parsed, err := Parse(withConfig(`"` + strings.Repeat("x", room+1) + `"`))
	require.NoError(t, err)
	_, err = NewRecord(parsed)
	require.ErrorIs(t, err, model.ErrTooLarge)
	_, err = Parse(strings.Repeat(" ", MaxFileBytes+1))
	require.ErrorIs(t, err, model.ErrTooLarge)

	nested := func(depth int) string { return withConfig(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	recordOf(t, nested(MaxDepth-2))
	_, err = Parse(nested(MaxDepth - 1))
	require.ErrorIs(t, err, model.ErrInvalid)
	_, err = Parse(`{"Kind":"service-router","Name":"a","Routes":[` + strings.Repeat("{},", 20_001) + `]}`)
	require.ErrorContains(t, err, "too many entries")
}
