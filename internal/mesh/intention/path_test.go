package intention

import (
	"math/rand/v2"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPath(t *testing.T) {
	for sent, want := range map[string]string{
		"": "/", "*": "*", "/a/b/": "/a/b/", "/.well-known/x": "/.well-known/x",
		"/x/../admin": "/admin", "//admin": "/admin", "/%61dmin": "/admin", "/x/%2e%2E/admin": "/admin",
		`/x\..\admin`: "/admin", "/../..": "/", "/a/b/..": "/a/", "/a/.": "/a/",
		"/a%2fb": "/a%2Fb", "/%2561": "/%2561", "/café": "/caf%C3%A9", "/a#b": "/a%23b", "/a:b;c=d": "/a:b;c=d",
	} {
		got, err := Normalization{}.Path(sent)
		require.NoError(t, err, sent)
		require.Equal(t, want, got, sent)
	}
	for _, sent := range []string{"admin", "/%", "/%6", "/%zz", "/%+1", "/a%00", "/%%32%65"} {
		_, err := Normalization{}.Path(sent)
		require.ErrorIs(t, err, ErrMalformedPath, sent)
	}
}

func TestPathFollowsTheMeshEntry(t *testing.T) {
	const sent = "//a/..%2fb"
	for n, want := range map[Normalization]string{
		{Disabled: true}:                     sent,
		{Disabled: true, MergeSlashes: true}: "/a/..%2fb",
		{EscapedSlashes: KeepEscapedSlashes}: "/a/..%2Fb",
		{EscapedSlashes: UnescapeSlashes}:    "/b",
	} {
		got, err := n.Path(sent)
		require.NoError(t, err)
		require.Equal(t, want, got, n)
	}
	_, err := Normalization{EscapedSlashes: RejectEscapedSlashes}.Path(sent)
	require.ErrorIs(t, err, ErrEscapedSlash)
}

func TestNoSpellingGetsRoundARule(t *testing.T) {
	p := permitting(t, true, `
		{ Action = "deny", HTTP { PathPrefix = "/admin/" } },
		{ Action = "deny", HTTP { PathExact = "/v1/jobs:purge" } },
		{ Action = "deny", HTTP { PathExact = "/café" } },
		{ Action = "deny", HTTP { PathRegex = "/keys/.*" } }`)
	for _, sent := range []string{
		"/x/../admin/", "//admin/", "/%61dmin/", "/admin%2Fusers", "/%2Fadmin/", "/admin%5cusers", "/x/..%2Fadmin/", "/x/..;/admin/",
		"/admin;v=1/users", "/admin%2F..%2Fx", "/v1/jobs%3Apurge", "/v1/jobs:purge;x", "/caf%c3%a9", "/keys%2F%0A",
	} {
		require.False(t, p.Request(web, get(t, sent)).Allowed, sent)
	}
	for _, sent := range []string{"/administrator", "/projects/a%2Fb", "/a%20b", "/a;v=1", "/%2561dmin/"} {
		require.True(t, p.Request(web, get(t, sent)).Allowed, sent)
	}
}

func TestARuleWithEscapesAllowsItsOwnPath(t *testing.T) {
	for _, written := range []string{"/a%20b", "/a%2fb", "/a;v=1", "/café"} {
		p := permitting(t, false, `{ Action = "allow", HTTP { PathExact = "`+written+`" } }`)
		require.True(t, p.Request(web, get(t, written)).Allowed, written)
	}
}

func TestKeptSlashesStayInsideTheirSegment(t *testing.T) {
	rules := rulesOf(t, false, `Name = "db"
		Sources = [{ Name = "web", Permissions = [{ Action = "allow", HTTP { PathRegex = "/projects/[^/]+" } }] }]`)
	for action, want := range map[string]bool{"": false, KeepEscapedSlashes: true} {
		p, err := Compile(rules, Normalization{EscapedSlashes: action})
		require.NoError(t, err)
		require.Equal(t, want, p.Request(web, get(t, "/projects/a%2Fb")).Allowed)
	}
}

// Whatever is sent, normalising again changes nothing, and an application that decodes the
// path that was allowed does not find /admin in it, whether or not it then cleans the path.
func TestRandomPaths(t *testing.T) {
	p := permitting(t, true, `{ Action = "deny", HTTP { PathPrefix = "/admin" } }`)
	pieces := []string{"/", "/", "admin", "%61dmin", "x", ".", "..", "%2e", "%2F", "%5C", `\`, ";", "%25", "%3B"}
	random := rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		sent := "/"
		for range random.IntN(8) {
			sent += pieces[random.IntN(len(pieces))]
		}
		request := get(t, sent)
		require.Equal(t, request.Path, get(t, request.Path).Path, sent)
		if !p.Request(web, request).Allowed {
			continue
		}
		decoded, err := url.PathUnescape(request.Path)
		require.NoError(t, err)
		for _, seen := range []string{decoded, path.Clean(decoded), path.Clean(strings.ReplaceAll(decoded, `\`, "/"))} {
			require.False(t, strings.HasPrefix(seen, "/admin"), "%s is read as %s", sent, seen)
		}
	}
}
