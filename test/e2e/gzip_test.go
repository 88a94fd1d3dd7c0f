package e2e

import (
	"compress/gzip"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLargeAnswersAreGzippedOnRequest(t *testing.T) {
	t.Parallel()
	c := startForPlainCalls(t)
	noise := make([]byte, 50_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for key, value := range map[string]string{"text": strings.Repeat("port = 80\n", 5000), "small": "1", "noise": string(noise)} {
		c.expect("PUT /v1/kv/"+key, value, 200, "true")
	}
	for _, tc := range []struct{ path, accept, want string }{
		{"text", "gzip", "gzip"},
		{"text?cached", "br, GZIP;q=0.5", "gzip"},
		{"text?cached", "gzip", "gzip"},
		{"text?raw", "gzip", "gzip"},
		{"text", "gzip; q=0", ""},
		{"text", "br", ""},
		{"small", "gzip", ""},
		{"noise", "gzip", ""},
	} {
		plain := c.expect("GET /v1/kv/"+tc.path, "", 200, "")
		_, header, body := c.send("GET /v1/kv/"+tc.path, "", "Accept-Encoding", tc.accept)
		require.Equal(t, tc.want, header.Get("Content-Encoding"), tc)
		if tc.want == "gzip" {
			require.Equal(t, "Accept-Encoding", header.Get("Vary"))
			reader, err := gzip.NewReader(strings.NewReader(body))
			must(t, err)
			data, err := io.ReadAll(reader)
			must(t, err)
			body = string(data)
		}
		require.Equal(t, plain, body, tc)
	}
}
