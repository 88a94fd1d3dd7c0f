package proxy

import (
	"crypto/x509"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
)

// requireCutOff keeps web's connection to db busy until a request needs a handshake, which fails.
func requireCutOff(t *testing.T, m *testMesh) {
	t.Helper()
	for deadline := time.Now().Add(testutil.Patience); m.web.get("/").StatusCode == http.StatusOK; time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "requests still pass")
	}
}

func eachSide(t *testing.T, test func(t *testing.T, m *testMesh, side *testProxy)) {
	for _, protocol := range []plan.Protocol{plan.HTTP, plan.HTTP2} {
		for _, name := range []string{"web", "db"} {
			t.Run(string(protocol)+" "+name, func(t *testing.T) {
				t.Parallel()
				m := startMesh(t, protocol, named(t, "db"))
				test(t, m, map[string]*testProxy{"web": m.web, "db": m.db}[name])
			})
		}
	}
}

func TestBusyConnectionDoesNotOutliveItsRoot(t *testing.T) {
	t.Parallel()
	eachSide(t, func(t *testing.T, m *testMesh, side *testProxy) {
		other := newCA(t).pem
		side.edit(func(d draft) { d.Proxy.Roots = []string{m.ca.pem, other} })
		require.Equal(t, "db", m.web.get("/").body)

		side.edit(func(d draft) { d.Proxy.Roots = []string{m.ca.pem} })
		require.Equal(t, map[string]int{"db": 5}, m.web.tally(5), "a peer that is still trusted loses no request")

		side.edit(func(d draft) { d.Proxy.Roots = []string{other} })
		requireCutOff(t, m)
	})
}

func TestBusyConnectionDoesNotOutliveItsCertificate(t *testing.T) {
	t.Parallel()
	eachSide(t, func(t *testing.T, m *testMesh, side *testProxy) {
		side.edit(func(d draft) {
			name := d.Proxy.Service
			d.Certificates[name] = m.ca.sign(&x509.Certificate{URIs: []*url.URL{identity(name).URL()}, NotAfter: time.Now().Add(2 * time.Second)})
		})
		requireCutOff(t, m)
	})
}
