package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
)

// withReply makes one request through the official client and decodes the body
// that the client would throw away. Joining and force-leave say there what came
// of them, because Consul's clients expect a 200 whatever it was.
func (c *connection) withReply(reply any, request func() error) error {
	tap, err := c.tapped(request)
	if err != nil || len(tap.body) == 0 {
		return err
	}
	return json.Unmarshal(tap.body, reply)
}

// tapped makes one request through the official client, and returns its response.
func (c *connection) tapped(request func() error) (*bodyTap, error) {
	tap := &bodyTap{RoundTripper: c.config.HttpClient.Transport}
	c.config.HttpClient.Transport = tap
	defer func() { c.config.HttpClient.Transport = tap.RoundTripper }()
	return tap, request()
}

// bodyTap keeps a copy of the latest response's headers and body.
type bodyTap struct {
	http.RoundTripper
	header http.Header
	body   []byte
}

func (t *bodyTap) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	t.header = response.Header
	if t.body, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(t.body))
	return response, nil
}
