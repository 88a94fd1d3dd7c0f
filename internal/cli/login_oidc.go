package cli

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/pkg/browser"
)

const (
	callbackPath = "/oidc/callback"
	// browserTimeout is as long as the servers keep a login open.
	browserTimeout = 10 * time.Minute
)

// browserFlags say how a person logs in to an OIDC provider.
type browserFlags struct {
	listenAddr *string
	noBrowser  *bool
}

func declareBrowser(flags *flag.FlagSet) browserFlags {
	return browserFlags{
		flags.String("oidc-callback-listen-addr", "localhost:8550", "The `address` to which the OIDC provider sends the browser back"),
		flags.Bool("no-browser", false, "Only print the OIDC provider's URL, and do not open it"),
	}
}

// login sends the person to the provider, and waits for their browser to come back with a code.
func (f browserFlags) login(c *call, method string, meta map[string]string) (*api.ACLToken, error) {
	listener, err := net.Listen("tcp", *f.listenAddr)
	if err != nil {
		return nil, fmt.Errorf("Cannot listen for the browser; see -oidc-callback-listen-addr: %w", err)
	}
	defer listener.Close()
	nonce := rand.Text() // the browser never sees it, so the callback's URL is of no use to others
	address, _, err := c.client.ACL().OIDCAuthURL(&api.ACLOIDCAuthURLParams{
		AuthMethod: method, RedirectURI: "http://" + *f.listenAddr + callbackPath, ClientNonce: nonce, Meta: meta,
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("Error starting the login: %w", err)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, fmt.Errorf("Error starting the login: the provider's address is %q", address)
	}
	c.warnf("Complete the login with your OIDC provider, at:\n\n    %s\n", printable(address))
	if !*f.noBrowser {
		go func() { _ = browser.OpenURL(address) }() // without a browser, the printed URL serves
	}
	state := parsed.Query().Get("state")
	code, err := awaitCode(listener, state)
	if err != nil {
		return nil, err
	}
	token, _, err := c.client.ACL().OIDCCallback(&api.ACLOIDCCallbackParams{AuthMethod: method, State: state, Code: code, ClientNonce: nonce}, nil)
	if err != nil {
		return nil, fmt.Errorf("Error logging in: %w", err)
	}
	return token, nil
}

// awaitCode returns the code of the first callback that has the state. Any page can
// make a browser call this address, so other requests do not end the wait.
func awaitCode(listener net.Listener, state string) (string, error) {
	arrived := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != callbackPath || r.FormValue("state") != state {
			http.Error(w, "This is not the login that muster is waiting for.", http.StatusBadRequest)
			return
		}
		page := "You can close this window. The terminal shows whether you are logged in.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush() // before the server is closed
		select {
		case arrived <- r.Form:
		default:
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	defer server.Close()
	select {
	case form := <-arrived:
		if form.Get("code") == "" {
			return "", fmt.Errorf("The OIDC provider refused the login: %q, %q", form.Get("error"), form.Get("error_description"))
		}
		return form.Get("code"), nil
	case <-time.After(browserTimeout):
		return "", errors.New("The browser did not come back within ten minutes")
	}
}
