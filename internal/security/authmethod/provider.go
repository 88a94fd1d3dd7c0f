package authmethod

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

// Limits on one request to an identity provider.
const (
	providerTimeout  = 10 * time.Second
	maxProviderReply = 1 << 20
	maxRedirects     = 5
)

// ErrProvider marks a failure to get an answer from an identity provider. The
// credential may be good.
var ErrProvider = errors.New("the identity provider is not available")

// newClient returns a client that trusts the CAs in a PEM text, or the system's if it is empty.
func newClient(field, caPEM string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = maxChecking
	if caPEM != "" {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(caPEM)) {
			return nil, fmt.Errorf("%s holds no PEM certificate", field)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: providerTimeout, CheckRedirect: checkRedirect}, nil
}

// checkRedirect keeps credentials from going elsewhere, and keys from coming without TLS.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	first := earlier[0]
	switch {
	case first.Method != http.MethodGet || first.Header.Get("Authorization") != "":
		return http.ErrUseLastResponse
	case first.URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects from HTTPS to HTTP")
	case len(earlier) > maxRedirects:
		return errors.New("it redirects too often")
	}
	return nil
}

func checkURL(field, text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("%s must be a URL that starts with https:// or http://", field)
	}
	return nil
}

// A statusError is an answer other than success.
type statusError struct {
	url    string
	status int
	body   []byte
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered %d: %.300q", e.url, e.status, e.body)
}

// exchange sends a request and returns the body of a successful answer. It fails with
// ErrProvider, unless the provider refused the request.
func exchange(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProvider, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxProviderReply))
	if err != nil {
		return nil, fmt.Errorf("%w: reading the answer of %s: %w", ErrProvider, request.URL.Redacted(), err)
	}
	refusal := &statusError{request.URL.Redacted(), response.StatusCode, body}
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%w: %w", ErrProvider, refusal)
	case status >= http.StatusMultipleChoices:
		return nil, refusal
	}
	return body, nil
}

// get reads a document, with a bearer token unless that is empty.
func get(ctx context.Context, client *http.Client, address, bearer string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	return exchange(client, request)
}

// providerFault marks an error as ErrProvider, once.
func providerFault(err error) error {
	if err == nil || errors.Is(err, ErrProvider) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrProvider, err)
}
