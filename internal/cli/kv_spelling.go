package cli

import (
	"net/http"
	"strings"

	"github.com/hashicorp/consul/api"

	"muster/internal/model"
)

// key returns the first argument as a key. People write keys like paths, and the
// slash at the start is no part of one.
func (c *call) key() string { return strings.TrimPrefix(c.arg(0), "/") }

// kv returns the KV client to use with key. The official client drops or refuses a leading slash.
// Keys may be stored with one, so this client sends the key as given, and the agent decides which
// spelling is meant.
func (c *call) kv() *api.KV {
	given := c.arg(0)
	if !strings.HasPrefix(given, "/") || given == "/" {
		return c.client.KV()
	}
	names, _, err := c.client.KV().Keys("/"+model.UntidyFolder(given), "/", c.query())
	stored := len(names) > 0 && strings.HasPrefix(names[0], "/")
	if stored || err != nil || strings.HasPrefix(given, "//") {
		c.config.HttpClient.Transport = keyAsGiven{c.config.HttpClient.Transport, given}
	}
	return c.client.KV()
}

// keyAsGiven sends requests to one key's path.
type keyAsGiven struct {
	http.RoundTripper
	key string
}

func (t keyAsGiven) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Response == nil { // not when following a redirect
		request = request.Clone(request.Context())
		base, _, _ := strings.Cut(request.URL.Path, "/v1/kv/")
		request.URL.Path = base + "/v1/kv/" + t.key
	}
	return t.RoundTripper.RoundTrip(request)
}
