package cli

import (
	"maps"
	"net/http"
	"net/url"
)

// addParams gives the official client's requests parameters that it does not know, until
// remove is called.
func (c *connection) addParams(params url.Values) (remove func()) {
	plain := c.config.HttpClient.Transport
	c.config.HttpClient.Transport = addedParams{plain, params}
	return func() { c.config.HttpClient.Transport = plain }
}

// getWith reads a route that the official client does not know.
func (c *connection) getWith(path string, params url.Values, reply any) error {
	defer c.addParams(params)()
	_, err := c.client.Raw().Query(path, reply, c.query())
	return err
}

// putWith writes to one.
func (c *connection) putWith(path string, params url.Values, body, reply any) error {
	defer c.addParams(params)()
	_, err := c.client.Raw().Write(path, body, reply, nil)
	return err
}

type addedParams struct {
	http.RoundTripper
	params url.Values
}

func (t addedParams) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	query := request.URL.Query()
	maps.Copy(query, t.params)
	request.URL.RawQuery = query.Encode()
	return t.RoundTripper.RoundTrip(request)
}

// givenParams returns those of the flags that were on the command line, as parameters of the same names.
func (c *call) givenParams(flags ...string) url.Values {
	params := url.Values{}
	for _, name := range flags {
		if c.given(name) {
			params.Set(name, c.flags.Lookup(name).Value.String())
		}
	}
	return params
}
