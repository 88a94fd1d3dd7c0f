package vault

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/security/ca"
)

// The tests in test/clients use Vault itself. These cover what it cannot be made to do there.

// standIn answers each path with "STATUS BODY", and returns a provider and a log of its requests.
func standIn(t *testing.T, access string, answers map[string]string) (*Provider, func() string) {
	var mu sync.Mutex
	var log []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		path := strings.TrimPrefix(r.URL.Path, "/v1/")
		log = append(log, path)
		status, body := http.StatusOK, "{}"
		if answer, known := answers[path]; known {
			_, _ = fmt.Sscan(answer, &status)
			body = answer[len("200 "):]
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	settings, _, err := ca.ParseSettings("vault", fmt.Sprintf(`{"Address": %q, "RootPKIPath": "root", "IntermediatePKIPath": "dc1", %s}`, server.URL, access))
	require.NoError(t, err)
	p, err := New(&settings)
	require.NoError(t, err)
	return p, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(log, " ")
	}
}

func TestEngineThatFailsGetsNoSecondRoot(t *testing.T) {
	p, requests := standIn(t, `"Token": "t"`, map[string]string{"root/cert/ca_chain": `500 {"errors": ["storage is down"]}`})
	_, err := p.Root(t.Context(), "id.consul")
	require.ErrorContains(t, err, "storage is down")
	require.NotContains(t, requests(), "generate")
}

func TestTokenIsRenewedAtHalfItsLife(t *testing.T) {
	p, requests := standIn(t, `"Token": "t"`, map[string]string{
		"auth/token/lookup-self": `200 {"data": {"ttl": 3600, "renewable": true}}`,
		"auth/token/renew-self":  `200 {"auth": {"lease_duration": 3600, "renewable": false}}`,
	})
	age := func() { p.session.Load().renewAt = time.Now() }
	require.NoError(t, p.Refresh(t.Context()))
	require.NoError(t, p.Refresh(t.Context()))
	require.WithinDuration(t, time.Now().Add(30*time.Minute), p.session.Load().renewAt, 10*time.Minute)
	age()
	require.NoError(t, p.Refresh(t.Context()))
	require.Equal(t, "auth/token/lookup-self auth/token/renew-self", requests())
	age()
	require.ErrorContains(t, p.Refresh(t.Context()), "cannot be renewed")
}

func TestMissingRightCausesNoNewLogin(t *testing.T) {
	p, requests := standIn(t, `"AuthMethod": {"Type": "jwt", "Params": {"jwt": "j"}}`, map[string]string{
		"auth/jwt/login": `200 {"auth": {"client_token": "t"}}`, "sys/mounts/root": `403 {"errors": ["permission denied"]}`,
	})
	for range 3 {
		_, err := p.Root(t.Context(), "id.consul")
		require.ErrorContains(t, err, "permission denied")
	}
	require.Equal(t, 1, strings.Count(requests(), "login"))
}

func TestLoginSendsNoFileFromElsewhere(t *testing.T) {
	for _, path := range []string{t.TempDir() + "/key.pem", "/run/secrets/../.." + t.TempDir() + "/key.pem"} {
		p, requests := standIn(t, fmt.Sprintf(`"AuthMethod": {"Type": "jwt", "Params": {"path": %q}}`, path), nil)
		require.ErrorContains(t, p.Refresh(t.Context()), "is not under /run/secrets/")
		require.Empty(t, requests())
	}
}
