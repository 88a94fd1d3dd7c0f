package cloud

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const staticKeys = "access_key_id=STATIC secret_access_key=secret-of-STATIC"

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// isolateAWS hides the machine's own AWS settings, and points the metadata service
// and every other endpoint at a loopback server that fails the test.
func isolateAWS(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "ECS_") {
			t.Setenv(name, "") // restores it afterwards
			require.NoError(t, os.Unsetenv(name))
		}
	}
	unexpected := serve(t, func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	})
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", unexpected)
	t.Setenv("AWS_ENDPOINT_URL", unexpected)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("USERPROFILE", os.Getenv("HOME"))
	setFile(t, "AWS_CONFIG_FILE", "")
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "")
}

func setFile(t *testing.T, variable, content string) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	t.Setenv(variable, path)
}

var signedHeaders = regexp.MustCompile(`SignedHeaders=([^,]+)`)

// serveSigned is an endpoint that signs what it receives again, and expects the same signature.
// The secret of key K is "secret-of-K".
func serveSigned(t *testing.T, service, region, key, token string, handler http.HandlerFunc) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		again, _ := http.NewRequest(r.Method, "http://"+r.Host+r.RequestURI, bytes.NewReader(body))
		if match := signedHeaders.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
			for name := range strings.SplitSeq(match[1], ";") {
				if name != "host" && name != "content-length" {
					again.Header.Set(name, r.Header.Get(name))
				}
			}
		}
		hash := sha256.Sum256(body)
		keys := aws.Credentials{AccessKeyID: key, SecretAccessKey: "secret-of-" + key, SessionToken: token}
		assert.NoError(t, v4.NewSigner().SignHTTP(r.Context(), keys, again, hex.EncodeToString(hash[:]), service, region, signedAt(r)))
		assert.Equal(t, again.Header.Get("Authorization"), r.Header.Get("Authorization"))
		assert.Equal(t, token, r.Header.Get("X-Amz-Security-Token"))
		handler(w, r)
	})
}

func signedAt(r *http.Request) time.Time {
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	return at
}

func writeInstances(w http.ResponseWriter, nextToken string, instances ...string) {
	fmt.Fprint(w, `<?xml version="1.0" encoding="UTF-8"?>
		<DescribeInstancesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><reservationSet>`)
	for _, instance := range instances {
		fmt.Fprintf(w, `<item><reservationId>r-1</reservationId><instancesSet><item><instanceId>i-1</instanceId>%s</item></instancesSet></item>`, instance)
	}
	fmt.Fprintf(w, `</reservationSet><nextToken>%s</nextToken></DescribeInstancesResponse>`, nextToken)
}

func oneInstance(w http.ResponseWriter, _ *http.Request) {
	writeInstances(w, "", "<privateIpAddress>127.0.0.2</privateIpAddress>")
}

func requireOneInstance(t *testing.T, settings string) {
	t.Helper()
	addrs, err := Discover(t.Context(), "provider=aws tag_key=role tag_value=server "+settings)
	require.NoError(t, err)
	require.Equal(t, []string{"127.0.0.2"}, addrs)
}
