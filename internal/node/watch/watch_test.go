package watch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/consul/api"
)

// A step is one reply of an agent. An index of zero is a failure.
type step struct {
	index uint64
	body  any
}

// follow watches an agent that gives these replies, and returns the results that
// were handled and the index that each request held.
func follow(t *testing.T, params map[string]any, steps ...step) (results []any, held []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		agent := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if len(steps) == 0 {
				cancel()
				<-r.Context().Done()
				return
			}
			next := steps[0]
			steps, held = steps[1:], append(held, r.URL.Query().Get("index"))
			if next.index == 0 {
				w.WriteHeader(http.StatusInternalServerError)
			}
			w.Header().Set("X-Consul-Index", fmt.Sprint(next.index))
			w.Header().Set("X-Consul-LastContact", "0")
			_ = json.NewEncoder(w).Encode(next.body)
		})
		client, err := api.NewClient(&api.Config{HttpClient: &http.Client{Transport: inProcess{agent}}})
		query, parseErr := ParseQuery(params)
		if err := errors.Join(err, parseErr); err != nil {
			t.Fatal(err)
		}
		start, count := time.Now(), len(steps)
		if err := query.Follow(ctx, client, func(update Update) error {
			results = append(results, update.Result)
			return nil
		}, func(error) error { return nil }); err != nil {
			t.Fatal(err)
		}
		if paused := time.Since(start); paused > time.Duration(count)*lastRetry {
			t.Errorf("paused for %v of the test's clock", paused)
		}
	})
	return results, held
}

func TestAnOutageRepeatsNoResultAndHidesNoChange(t *testing.T) {
	a, b := map[string][]string{"a": {}}, map[string][]string{"b": {}}
	results, held := follow(t, map[string]any{"type": "services"},
		step{}, step{50, a}, step{51, a}, step{}, step{}, step{}, step{51, a}, step{}, step{3, b})
	if got := fmt.Sprint(results); got != "[map[a:[]] map[b:[]]]" {
		t.Errorf("handled %s", got)
	}
	if want := []string{"", "", "50", "51", "", "", "", "51", ""}; !slices.Equal(held, want) {
		t.Errorf("held %q, want %q", held, want)
	}
}

func TestAnOutageReplaysNoEvent(t *testing.T) {
	events := []api.UserEvent{{ID: "00000000-0000-0000-0000-000000000007"}, {ID: "00000000-0000-0000-0000-000000000005"}}
	results, _ := follow(t, map[string]any{"type": "event"}, step{7, events[:1]}, step{}, step{7, events[:1]}, step{5, events})
	if got := slices.Concat(results[0].([]*api.UserEvent), results[len(results)-1].([]*api.UserEvent)); len(results) != 2 || len(got) != 2 {
		t.Errorf("%d calls with %d events", len(results), len(got))
	}
}

func TestBadWatchesAreRefusedByName(t *testing.T) {
	const hook = `"type":"nodes","handler_type":"http","http_handler_config":`
	for text, want := range map[string]string{
		`"args":["x"]`:   "type must be specified",
		`"type":"nodes"`: "exactly one of",
		`"type":"nodes","args":["x"],"handler":"x"`:         "exactly one of",
		`"type":"nodes","args":[]`:                          "the program to run",
		`"type":"nodes","args":[1]`:                         "Args[0]",
		`"type":"nodes","args":["x"],"key":"k"`:             "[key]",
		`"type":"nodes","args":["x"],"handler_type":"smtp"`: "smtp",
		hook + `{"path":"/hook"}`:                           "path must be a URL",
		hook + `{"path":"http://h","timeout":"0s"}`:         "timeout must be",
		hook + `{"path":"http://h"},"args":["x"]`:           "exactly one of",
	} {
		var params map[string]any
		if err := json.Unmarshal([]byte("{"+text+"}"), &params); err != nil {
			t.Fatal(err)
		}
		if err := Validate(params); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAWebhookGetsTheResultAndReportsFailure(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprint(w, r.Method, r.Header["X-Team"], r.Header["X-Consul-Index"], r.Header["Content-Type"], string(body))
	}))
	defer server.Close()
	for skipVerify, want := range map[bool]string{true: "418 I'm a teapot PUT[ops] [7] [application/json][1]\n", false: "certificate"} {
		_, handle, err := parse(map[string]any{"type": "nodes", "handler_type": "http", "http_handler_config": map[string]any{
			"path": server.URL + "/secret", "method": "PUT", "tls_skip_verify": skipVerify, "header": map[string]any{"x-team": []any{"ops"}},
		}})
		if err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		err = handle(t.Context(), Update{7, []int{1}}, &output)
		if got := fmt.Sprintf("%v %s", err, &output); !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
