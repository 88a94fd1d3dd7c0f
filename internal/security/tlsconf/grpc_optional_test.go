package tlsconf

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheDefaultGRPCPortsFilesDoNotStopAnAgent(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing.pem")
	opts := Options{GRPC: Port{CertFile: missing, KeyFile: missing}}
	_, err := New(opts)
	require.ErrorContains(t, err, "TLS for gRPC")

	opts.GRPCOptional = true
	store, err := New(opts)
	require.NoError(t, err)
	require.Contains(t, store.Problems(time.Now())[0], "missing.pem")
	_, err = store.GRPC().GetConfigForClient(nil)
	require.ErrorContains(t, err, "no certificate")
}
