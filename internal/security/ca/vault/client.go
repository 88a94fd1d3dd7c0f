package vault

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/security/ca"
)

const (
	// requestTimeout leaves time for Vault to make an RSA key of 4,096 bits.
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
)

func newHTTPClient(s ca.VaultSettings) (*http.Client, error) {
	secure, err := api.SetupTLSConfig(&api.TLSConfig{
		CAFile: s.CAFile, CAPath: s.CAPath, CertFile: s.CertFile, KeyFile: s.KeyFile, InsecureSkipVerify: s.TLSSkipVerify,
	})
	if err != nil {
		return nil, fmt.Errorf("TLS for Vault: %w", err)
	}
	secure.ServerName = s.TLSServerName
	if s.CertFile != "" {
		// Vault's client certificates are often short-lived, so each connection reads the files.
		secure.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
			return &pair, err
		}
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig, transport.MaxIdleConnsPerHost = secure, 16
	return &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect}, nil
}

// checkRedirect lets a standby name the active Vault server, but never over a weaker scheme.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > 2 {
		return errors.New("too many redirects")
	}
	if earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("a redirect would send the token without TLS")
	}
	return nil
}

// fields are the body of a request.
type fields = map[string]any

// A reply has the fields of all the answers that the provider reads.
type reply struct {
	Errors []string
	Auth   struct {
		ClientToken   string `json:"client_token"`
		LeaseDuration int64  `json:"lease_duration"`
		Renewable     bool
	}
	Data struct {
		Certificate     string
		CSR             string
		KeyID           string   `json:"key_id"`
		ImportedIssuers []string `json:"imported_issuers"`
		TTL             int64
		Renewable       bool
	}
}

// A refusal is an answer with an error status.
type refusal struct {
	status int
	text   string
}

func (r *refusal) Error() string { return r.text }

func hasStatus(err error, status int) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && r.status == status
}

// send makes one request.
func (p *Provider) send(ctx context.Context, token, method, namespace, path string, body fields) (answer reply, _ error) {
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body) // it holds only what came from JSON
	}
	request, err := http.NewRequestWithContext(ctx, method, p.settings.Address+"/v1/"+path, bytes.NewReader(data))
	if err != nil {
		return answer, fmt.Errorf("cannot ask Vault: %w", err)
	}
	request.Header.Set("X-Vault-Request", "true")
	if token != "" {
		request.Header.Set("X-Vault-Token", token)
	}
	if namespace != "" {
		request.Header.Set("X-Vault-Namespace", namespace)
	}
	response, err := p.http.Do(request)
	if err != nil {
		return answer, fmt.Errorf("cannot reach Vault: %w", err)
	}
	defer response.Body.Close()
	data, err = io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &answer)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		reason := strings.Join(strings.Fields(strings.Join(answer.Errors, "; ")), " ")
		return answer, &refusal{response.StatusCode, fmt.Sprintf("Vault refused %s %s: %.500s", method, path, cmp.Or(reason, response.Status))}
	}
	if err != nil {
		return answer, fmt.Errorf("cannot read Vault's answer to %s %s: %w", method, path, err)
	}
	return answer, nil
}
