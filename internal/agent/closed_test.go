package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/internal/api/httpapi"
	"muster/internal/mesh/entry"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// public is everything that a caller with no rights may use. Think before adding to it.
var public = []string{
	"GET /v1/status/leader", "GET /v1/status/peers", "GET /v1/summary/leader", "Status.Leader", "Status.Peers",
	"Catalog.ReadyServers", // the servers' IDs and addresses, to any token but the anonymous one
	"GET /v1/catalog/datacenters", "Catalog.Datacenters",
	"GET /v1/agent/connect/ca/roots", "GET /v1/connect/ca/roots", "CA.Roots", "CA.MeshRoots",
	"GET /v1/acl/replication", "ACL.ReplicationStatus",
	"PUT /v1/acl/bootstrap", "ACL.Bootstrap", // until it has been used
	"GET /v1/agent/version",
	"Node.Holds",
	"Client.Report",
	"Read.Confirm", // each read in it is authorised with its own token
	// These check a credential of their own. Their routes must refuse the attempts' wrong ones.
	"ACL.Login", "ACL.StartOIDCLogin", "ACL.Logout", "AutoConfig.Introduce",
	// These tell callers about their own token.
	"ACL.Resolve", "ACL.OwnToken", "GET /v1/acl/token/self", "GET /v1/summary/rights",
}

// An attempt is one way of calling a route or an operation.
type attempt struct {
	name string
	try  func(token string) answer
}

type answer struct {
	refused bool   // for want of a permission
	text    string // all that the caller was told
	data    any    // as decoded JSON, if the call succeeded
}

// TestEverythingIsClosedToCallersWithoutRights tries every route and operation, in
// many ways, on a server that has one record of every kind.
//
// If a new entry is "never reached", no attempt got as far as its permission. Give
// the world a record for it, or the attempts a parameter or a field that it needs.
func TestEverythingIsClosedToCallersWithoutRights(t *testing.T) {
	w := newWorld(t)
	table := map[string][]attempt{}
	for _, route := range httpapi.Routes() {
		table[route] = w.routeAttempts(route)
	}
	for operation := range op.All() {
		info := operation.Info()
		table[info.Name] = w.operationAttempts(operation)
		if info.Public != "" && !slices.Contains(public, info.Name) {
			t.Errorf("%s says that it is public, and is not on the list", info.Name)
		}
	}
	for _, entry := range public {
		if table[entry] == nil {
			t.Errorf("%s is on the public list, and does not exist", entry)
		}
	}
	for entry, attempts := range table {
		before := w.contents()
		for _, token := range []string{"", w.powerless} {
			if err := judge(entry, attempts, token); err != nil {
				t.Errorf("%s, with token %q: %v", entry, token, err)
			}
		}
		if after := w.contents(); after != before {
			t.Errorf("%s changed\n%s\nto\n%s", entry, before, after)
		}
	}
}

func judge(entry string, attempts []attempt, token string) error {
	open := slices.Contains(public, entry)
	reached := open
	for _, attempt := range attempts {
		got := attempt.try(token)
		if strings.Contains(got.text, treasure) || !open && informative(got.data) {
			return fmt.Errorf("%s gave away %s", attempt.name, got.text)
		}
		reached = reached || got.refused
	}
	// What is filtered instead of refused must have had something to hide.
	if reached || reads(entry) && slices.ContainsFunc(attempts, func(a attempt) bool { return informative(a.try(management).data) }) {
		return nil
	}
	return fmt.Errorf("never reached; the first attempt got %s", attempts[0].try(token).text)
}

func reads(entry string) bool {
	operation := op.Lookup(entry)
	return strings.HasPrefix(entry, "GET ") || operation != nil && operation.Info().ReadOnly
}

// informative reports whether decoded JSON holds more than the caller knew.
func informative(data any) bool {
	switch data := data.(type) {
	case []any:
		return slices.ContainsFunc(data, informative)
	case map[string]any:
		for key, value := range data {
			// Executing a prepared query repeats its service and datacenter, as in Consul.
			echo := key == "Service" && value == bait || key == "Datacenter" || key == "AreaID"
			if key == bait || !echo && informative(value) {
				return true
			}
		}
	case string:
		return data != "" && data != time.Time{}.Format(time.RFC3339)
	case float64:
		return data != 0
	}
	return false
}

// writeBodies has a body that each route accepts.
var writeBodies = []string{
	"", `{}`, `{"Name": "bait"}`, `{"Token": "bait"}`, `{"Key": "AAAAAAAAAAAAAAAAAAAAAA=="}`, `{"Status": "critical"}`,
	`{"MaxAge": "1h", "MaxSize": 0}`, `{"Name": "bait", "TTL": "1h"}`, `{"Node": "bait", "Address": "127.0.0.1"}`,
	`{"Node": "bait", "Address": "127.0.0.1", "Service": {"Service": "bait"}}`,
	`{"Node": "bait", "Coord": {"Vec": [2, 0, 0, 0, 0, 0, 0, 0]}}`,
	`{"Name": "bait", "Service": {"Service": "bait"}}`, `{"Service": {"Service": "bait"}}`,
	`{"SourceName": "bait", "DestinationName": "bait", "Action": "deny"}`, `{"Target": "bait"}`, `{"PeerName": "bait"}`,
	`{"Kind": "service-defaults", "Name": "bait"}`,
	`[{"KV": {"Verb": "set", "Key": "bait"}}]`, `[{"KV": {"Verb": "get-tree", "Key": ""}}]`,
}

var loginBodies = map[string]string{
	"/acl/login":         `{"AuthMethod": "bait", "BearerToken": "bait"}`,
	"/acl/login/test":    `{"AuthMethod": "bait", "BearerToken": "bait"}`,
	"/acl/oidc/auth-url": `{"AuthMethod": "bait", "RedirectURI": "http://localhost/"}`,
	"/acl/oidc/callback": `{"AuthMethod": "bait", "State": "bait", "Code": "bait"}`,
}

func (w *world) routeAttempts(route string) (attempts []attempt) {
	subjects, bodies := []string{""}, []string{""}
	if strings.HasSuffix(route, "/") {
		subjects = []string{bait, "", "any", "name/bait", "bait/execute", "bait/explain"}
		for _, id := range w.ids {
			subjects = append(subjects, id, id+"/clone")
		}
	}
	if strings.Contains(route, "/config/") {
		subjects = []string{"service-defaults", "service-defaults/bait"}
	}
	if !reads(route) {
		bodies = writeBodies
	}
	queries := []string{"", "recurse", "keys", "stale", "cached", "wan=1", "enable=true&id=" + w.ids[0]}
	if strings.Contains(route, "/connect/intentions") || strings.Contains(route, "/connect/explain") {
		queries = []string{"source=bait&destination=bait&by=source&name=bait"}
	}
	if strings.Contains(route, "/catalog/maintenance/") {
		queries = []string{"enable=true"}
	}
	if strings.Contains(route, "/connect/plan") {
		queries = []string{"proxy-id=bait-proxy", "sidecar-for=bait", `definition={"Service":"bait"}`}
	}
	if strings.Contains(route, "/history/health") {
		queries = []string{"", "node=bait", "service=bait"}
	}
	if strings.HasSuffix(route, "/consul-trust") {
		bodies = []string{`{"Roots": ["bait"]}`}
	}
	// Few, since a caller's refusals are delayed after the first ten.
	for ending, body := range loginBodies {
		if strings.HasSuffix(route, ending) {
			queries, bodies = []string{""}, []string{body}
		}
	}
	for _, subject := range subjects {
		for _, query := range queries {
			for _, body := range bodies {
				request := route + subject + "?" + query
				attempts = append(attempts, attempt{request + " " + body, func(token string) answer {
					status, text := w.ask(token, request, body)
					got := answer{refused: status == http.StatusForbidden || deniedInText(text), text: text}
					if status < 400 && text != "" && json.Unmarshal([]byte(text), &got.data) != nil {
						got.data = text
					}
					return got
				}})
			}
		}
	}
	return attempts
}

// deniedInText finds the refusal of a transaction, which comes as part of its outcome.
func deniedInText(text string) bool { return strings.Contains(text, string(model.ErrDenied)) }

func (w *world) operationAttempts(operation op.Operation) (attempts []attempt) {
	zero, _ := operation.Decode(nil)
	requests := []any{zero}
	switch zero.(type) {
	case []model.TxnOp:
		requests = nil
		for _, verb := range []model.Verb{model.VerbSet, model.VerbGet, model.VerbGetTree, model.VerbDeleteTree} {
			requests = append(requests, []model.TxnOp{{Verb: verb, KV: &model.KVEntry{Key: bait}}})
		}
	case model.Login:
		requests = append(requests, model.Login{AuthMethod: bait, BearerToken: bait})
	case state.EntryWrite:
		record, err := baitRecord()
		if err != nil {
			w.t.Fatal(err)
		}
		requests = append(requests, state.EntryWrite{Record: *record})
	default:
		for _, text := range append([]string{bait, "any", "127.0.0.1", "service-defaults", "ingress-gateway", "kv"}, w.ids...) {
			request := reflect.New(reflect.TypeOf(zero)).Elem()
			fill(request, text)
			requests = append(requests, request.Interface())
		}
	}
	for _, request := range requests {
		attempts = append(attempts, attempt{fmt.Sprintf("%+v", request), func(token string) answer {
			reply, err := w.router.Do(w.t.Context(), operation.Info(), rpc.Request{Token: token, Body: request})
			if err != nil {
				return answer{refused: errors.Is(err, model.ErrDenied), text: err.Error()}
			}
			if outcome, ok := reply.Body.(model.TxnOutcome); ok && len(outcome.Errors) > 0 {
				return answer{refused: deniedInText(outcome.Errors[0].What), text: fmt.Sprint(outcome)}
			}
			text, err := json.Marshal(reply.Body)
			if err != nil {
				return answer{text: "a stream", data: "a stream"}
			}
			got := answer{text: string(text)}
			_ = json.Unmarshal(text, &got.data) // it was encoded just now
			return got
		}})
	}
	return attempts
}

func baitRecord() (*entry.Record, error) {
	parsed, err := entry.Parse(`{"Kind": "service-defaults", "Name": "bait"}`)
	if err != nil {
		return nil, err
	}
	return entry.NewRecord(parsed)
}

// fill sets every string in a value, and gives each list one item.
func fill(value reflect.Value, text string) {
	if !value.CanSet() {
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(text)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem(), text)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0), text)
	case reflect.Struct:
		for i := range value.NumField() {
			fill(value.Field(i), text)
		}
	}
}
