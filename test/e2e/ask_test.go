package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// This file holds the ways in which every story asks an agent and checks the answer.

// askAs makes a request such as "GET /v1/kv/a", and returns its status and body as one text.
func askAs(a *harness.Agent, token, request, body string) string {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, a.URL()+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	r.Close = true
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: testutil.Patience}).Do(r)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body) // a body cut short will not match
	return fmt.Sprint(response.StatusCode, " ", string(reply))
}

func answersAs(a *harness.Agent, token, request, pattern string) error {
	if got := askAs(a, token, request, ""); !regexp.MustCompile("^" + pattern).MatchString(got) {
		return fmt.Errorf("%s on %s: got %.300s, want %s", request, a.Name(), got, pattern)
	}
	return nil
}

func expectAs(t *testing.T, a *harness.Agent, token, request, pattern string) {
	t.Helper()
	if err := answersAs(a, token, request, pattern); err != nil {
		t.Error(err)
	}
}

func awaitAs(t *testing.T, a *harness.Agent, token, request, pattern string) {
	t.Helper()
	testutil.Eventually(t, func() error { return answersAs(a, token, request, pattern) })
}

// expectRun checks a command's exit code, and that its output matches a pattern.
func expectRun(t *testing.T, a *harness.Agent, code int, pattern string, args ...string) {
	t.Helper()
	result := a.Run(args...)
	if result.Code != code || !regexp.MustCompile("(?m)"+pattern).MatchString(result.Stdout+result.Stderr) {
		t.Fatalf("muster %q: %+v; want exit %d and %q", args, result, code, pattern)
	}
}

// awaitRun repeats a command until its standard output matches a pattern.
func awaitRun(t *testing.T, a *harness.Agent, pattern string, args ...string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if result := a.Run(args...); !regexp.MustCompile("(?m)" + pattern).MatchString(result.Stdout) {
			return fmt.Errorf("muster %q: %+v; want %q", args, result, pattern)
		}
		return nil
	})
}

// awaitRefusal repeats a command until it fails for the given reason.
func awaitRefusal(t *testing.T, a *harness.Agent, reason string, args ...string) {
	t.Helper()
	testutil.Eventually(t, func() error {
		if result := a.Run(args...); result.Code == 0 || !strings.Contains(result.Stderr, reason) {
			return fmt.Errorf("muster %q: %+v; want %q", args, result, reason)
		}
		return nil
	})
}
