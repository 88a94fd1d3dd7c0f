//go:build clients

package clients

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// await polls until look returns want. It is slower and more patient than
// testutil.Eventually, since a look may run a program and a session takes 20 s to expire.
func await(t *testing.T, want string, look func() (string, error)) {
	t.Helper()
	for deadline := time.Now().Add(3 * testutil.Patience); ; time.Sleep(250 * time.Millisecond) {
		got, err := look()
		if err == nil && got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still %q (error: %v), want %q", got, err, want)
		}
	}
}

// set joins the distinct words in order.
func set(words []string) string {
	slices.Sort(words)
	return strings.Join(slices.Compact(words), " ")
}

var httpClient = &http.Client{Timeout: testutil.Patience}

// fetch returns the body of a successful response. Headers are names and values in turn.
func fetch(method, url, body string, headers ...string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s: %s", method, url, response.Status, data)
	}
	return string(data), err
}

func fetchJSON(out any, method, url, body string, headers ...string) error {
	text, err := fetch(method, url, body, headers...)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(text), out)
}

// awaitPort waits until DNS offers this port for a name, and no other.
func awaitPort(t *testing.T, agent *harness.Agent, name string, port int) {
	t.Helper()
	await(t, fmt.Sprint(port), func() (string, error) {
		reply, err := agent.Lookup(name, dns.TypeSRV)
		if err != nil {
			return "", err
		}
		var ports []string
		for _, record := range reply.Answer {
			ports = append(ports, fmt.Sprint(record.(*dns.SRV).Port))
		}
		return set(ports), nil
	})
}
