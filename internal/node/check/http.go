package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"muster/internal/model"
)

// userAgent is Consul's, since access logs and firewalls filter on it.
const userAgent = "Consul Health Check"

const maxRedirects = 10

func (p Prober) probeHTTP(ctx context.Context, def model.CheckDefinition) Result {
	request, err := newRequest(ctx, def)
	if err != nil {
		return failedRequest(err)
	}
	// A kept connection would hide a service that accepts no new ones.
	client := http.Client{Transport: &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		DisableKeepAlives: true,
		TLSClientConfig:   p.tlsConfig(def),
		ForceAttemptHTTP2: true,
		// The transport lets a dial outlive its request, so each step needs a limit.
		TLSHandshakeTimeout: def.Timeout,
		DialContext:         (&net.Dialer{Timeout: def.Timeout}).DialContext,
	}}
	client.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		switch {
		case def.DisableRedirects:
			return http.ErrUseLastResponse
		case len(earlier) >= maxRedirects:
			return fmt.Errorf("stopped after %d redirects", maxRedirects)
		case request.Header.Get("Referer") == "":
			next.Header.Del("Referer") // net/http would send the query to the next host
		}
		return nil
	}
	response, err := client.Do(request)
	if err != nil {
		return failedRequest(err)
	}
	defer response.Body.Close()

	answer := fmt.Sprintf("HTTP %s %s: %s", request.Method, publicURL(request.URL), response.Status)
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(def.OutputMaxSize)))
	if err != nil && !endedByReset(response, err) {
		// A service that dies or hangs after its headers has not answered.
		return failed("%s, but the body broke off: %v", answer, err)
	}
	output := fmt.Sprintf("%s Output: %s", answer, body)
	switch {
	case response.StatusCode/100 == 2:
		return Result{model.Passing, output}
	case response.StatusCode == http.StatusTooManyRequests:
		return Result{model.Warning, output}
	}
	return Result{model.Critical, output}
}

// endedByReset reports whether a body with no stated length ended in a connection
// reset, which then counts as its normal end. A script under inetd causes one by
// exiting without reading the request.
func endedByReset(response *http.Response, err error) bool {
	untilClosed := response.ProtoMajor == 1 && response.ContentLength < 0 && len(response.TransferEncoding) == 0
	return untilClosed && errors.Is(err, syscall.ECONNRESET)
}

// publicURL leaves out the user, the password and the query.
func publicURL(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// failedRequest shortens the URL in an error of net/http, which may be a redirect's.
func failedRequest(err error) Result {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		address, unparsed := url.Parse(failure.URL)
		if unparsed != nil {
			return failed("the check's URL is not valid")
		}
		failure.URL = publicURL(address)
	}
	return failed("%v", err)
}

func newRequest(ctx context.Context, def model.CheckDefinition) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(def.Method, http.MethodGet), def.HTTP, strings.NewReader(def.Body))
	if err != nil {
		return nil, err
	}
	for name, values := range def.Header {
		for _, value := range values {
			request.Header.Add(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	for name, value := range map[string]string{"User-Agent": userAgent, "Accept": "text/plain, text/*, */*"} {
		if request.Header.Get(name) == "" {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}
