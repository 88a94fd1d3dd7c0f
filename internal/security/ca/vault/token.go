package vault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// session is the token in use.
type session struct {
	token     string
	renewable bool
	renewAt   time.Time // zero for a token that never expires
	known     bool      // Vault has said how long the token lasts
}

func newSession(token string, seconds int64, renewable bool) *session {
	s := &session{token: token, renewable: renewable, known: true}
	if seconds > 0 {
		s.renewAt = time.Now().Add(time.Duration(seconds) * time.Second / 2)
	}
	return s
}

func (p *Provider) logsIn() bool { return p.settings.AuthMethod.Type != "" }

// call makes a request with the provider's token. If that came from a login and is
// refused, it logs in again, once.
func (p *Provider) call(ctx context.Context, method, namespace, path string, body fields) (reply, error) {
	s := p.session.Load()
	if s.token != "" {
		answer, err := p.send(ctx, s.token, method, namespace, path, body)
		if !p.logsIn() || !hasStatus(err, http.StatusForbidden) || p.stillValid(ctx, s) {
			return answer, err
		}
	}
	if err := p.login(ctx, s); err != nil {
		return reply{}, err
	}
	return p.send(ctx, p.session.Load().token, method, namespace, path, body)
}

// stillValid tells a missing right from a dead token, so that the former makes no new tokens.
func (p *Provider) stillValid(ctx context.Context, s *session) bool {
	_, err := p.send(ctx, s.token, http.MethodGet, p.settings.Namespace, "auth/token/lookup-self", nil)
	return err == nil
}

// Refresh renews the token once half of its life has passed, or logs in for another.
func (p *Provider) Refresh(ctx context.Context) error {
	s := p.session.Load()
	switch {
	case s.token == "":
		return p.login(ctx, s)
	case !s.known:
		answer, err := p.send(ctx, s.token, http.MethodGet, p.settings.Namespace, "auth/token/lookup-self", nil)
		if err == nil {
			p.session.CompareAndSwap(s, newSession(s.token, answer.Data.TTL, answer.Data.Renewable))
		}
		return err
	case s.renewAt.IsZero() || time.Now().Before(s.renewAt):
		return nil
	case !s.renewable && p.logsIn():
		return p.login(ctx, s)
	case !s.renewable:
		return errors.New("the Vault token is past half of its life and cannot be renewed: set another")
	}
	answer, err := p.send(ctx, s.token, http.MethodPost, p.settings.Namespace, "auth/token/renew-self", fields{})
	if err != nil && p.logsIn() {
		return p.login(ctx, s)
	}
	if err == nil {
		p.session.CompareAndSwap(s, newSession(s.token, max(answer.Auth.LeaseDuration, 1), answer.Auth.Renewable))
	}
	return err
}

// login replaces the session old. Callers that arrive together share one login.
func (p *Provider) login(ctx context.Context, old *session) error {
	_, err, _ := p.logins.Do("", func() (any, error) {
		if p.session.Load() != old {
			return nil, nil
		}
		method := p.settings.AuthMethod
		params, err := loginParams(method.Type, method.Params)
		if err != nil {
			return nil, err
		}
		answer, err := p.send(ctx, "", http.MethodPost, p.settings.Namespace, "auth/"+method.MountPath+"/login", params)
		if err == nil {
			p.session.Store(newSession(answer.Auth.ClientToken, answer.Auth.LeaseDuration, answer.Auth.Renewable))
		}
		return nil, err
	})
	return err
}

const serviceAccountToken = "/var/run/secrets/kubernetes.io/serviceaccount/token"

// fileParams are, for each auth method, the parameters that name a file, and the login's field that the file fills.
var fileParams = map[string]map[string]string{
	"approle":    {"role_id_file_path": "role_id", "secret_id_file_path": "secret_id"},
	"jwt":        {"path": "jwt"},
	"kubernetes": {"token_path": "jwt"},
}

// loginParams reads the files anew for each login, since platforms replace them.
func loginParams(method string, given map[string]any) (params fields, err error) {
	params = fields{}
	maps.Copy(params, given)
	if method == "kubernetes" && params["jwt"] == nil && params["token_path"] == nil {
		params["token_path"] = serviceAccountToken
	}
	for param, field := range fileParams[method] {
		if path, named := params[param].(string); named {
			delete(params, param)
			if params[field], err = readSecret(path); err != nil {
				return nil, fmt.Errorf("AuthMethod.Params.%s: %w", param, err)
			}
		}
	}
	return params, nil
}

// secretDirs hold the only files that a login may send. Otherwise whoever may configure
// the authority could have any file of a server sent to an address of their choice.
var secretDirs = []string{"/run/secrets/", "/var/run/secrets/"}

const maxSecretBytes = 64 << 10

func readSecret(path string) (string, error) {
	for _, dir := range secretDirs {
		name, inside := strings.CutPrefix(filepath.Clean(path), dir)
		if !inside {
			continue
		}
		file, err := os.OpenInRoot(dir, name)
		if err != nil {
			return "", err
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxSecretBytes))
		return strings.TrimSpace(string(data)), err
	}
	return "", fmt.Errorf("%.200q is not under %s", path, strings.Join(secretDirs, " or "))
}
