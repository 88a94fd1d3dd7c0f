package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"muster/internal/config"
	"muster/internal/lib/testutil"
	"muster/internal/model"
	"muster/internal/state"
	"muster/test/harness"
)

// In a world, one of every kind of record is called bait, which callers ask for,
// and holds the treasure, which they must never be told.
const (
	bait       = "bait"
	treasure   = "treasure"
	management = "treasure-of-management"
)

type world struct {
	*Agent
	t         *testing.T
	ids       []string // of the records that the servers name
	powerless string   // a valid token that has no rights
}

func newWorld(t *testing.T) *world {
	settings := harness.New(t, bait, harness.Config{
		"data_dir": nil, "log_level": "error", "enable_debug": true, "node_meta": harness.Config{"holds": treasure},
		"encrypt": "treasureAAAAAAAAAAAAAA==",
		// The agent has no token of its own, so nothing but the test changes the state.
		"acl": harness.Config{"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": management}},
	})
	a, err := Start(&config.Sources{Dev: true, Paths: []string{settings.ConfigDir}}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	w := &world{Agent: a, t: t, ids: []string{a.identity.NodeID}}

	w.await("/v1/health/node/bait", "serfHealth")
	w.put("PUT /v1/agent/service/register", `{"Name": "bait", "Tags": ["treasure"], "Port": 1}`)
	w.put("PUT /v1/agent/check/register", `{"Name": "bait", "ServiceID": "bait", "TTL": "1h", "Status": "passing", "Notes": "treasure"}`)
	w.await("/v1/health/checks/bait", treasure)
	session := w.put("PUT /v1/session/create", `{"Name": "treasure", "TTL": "1h"}`)["ID"]
	w.put("PUT /v1/kv/bait", treasure)
	w.put("PUT /v1/kv/bait/treasure?acquire="+session, treasure)
	w.put("PUT /v1/event/fire/bait", treasure)
	w.await("/v1/event/list", bait)
	w.put("PUT /v1/coordinate/update", `{"Node": "bait", "Coord": {"Vec": [1, 0, 0, 0, 0, 0, 0, 0], "Error": 1, "Height": 1}}`)
	w.await("/v1/coordinate/nodes", bait)
	token := w.put("PUT /v1/acl/token", `{"Description": "treasure"}`)
	w.ids = append(w.ids, session, token["AccessorID"],
		w.put("POST /v1/query", `{"Name": "bait", "Service": {"Service": "bait", "Tags": ["treasure"]}}`)["ID"],
		w.put("PUT /v1/acl/policy", `{"Name": "bait", "Description": "treasure"}`)["ID"],
		w.put("PUT /v1/acl/role", `{"Name": "bait", "Description": "treasure"}`)["ID"])
	w.ids = append(w.ids, w.put("POST /v1/connect/intentions",
		`{"SourceName": "bait", "DestinationName": "bait", "Action": "allow", "Description": "treasure"}`)["ID"])
	w.put("PUT /v1/catalog/register", `{"Node": "outside", "Address": "127.0.0.1", "Service": {"Kind": "connect-proxy", "Service": "caller-proxy", "Port": 2,
		"Proxy": {"DestinationServiceName": "caller", "Upstreams": [{"DestinationName": "treasure", "LocalBindPort": 3}]}}}`)
	w.addMesh()
	w.addPeer()
	w.put("PUT /v1/catalog/maintenance/outside?enable=true&reason=treasure", "")
	w.put("PUT /v1/acl/auth-method", `{"Name": "bait", "Type": "kubernetes", "Description": "treasure",
		"Config": {"Host": "127.0.0.1:1", "ServiceAccountJWT": "treasure"}}`)
	w.ids = append(w.ids, w.put("PUT /v1/acl/binding-rule", `{"AuthMethod": "bait", "BindType": "service", "BindName": "treasure"}`)["ID"])
	w.powerless = w.put("PUT /v1/acl/token", `{}`)["SecretID"]
	return w
}

// addMesh gives the bait an entry, a proxy and a gateway.
func (w *world) addMesh() {
	w.put("PUT /v1/config", `{"Kind": "service-defaults", "Name": "bait", "Meta": {"holds": "treasure"}}`)
	w.put("PUT /v1/agent/service/register", `{"Kind": "connect-proxy", "Name": "bait-proxy", "Tags": ["treasure"], "Port": 4,
		"Proxy": {"DestinationServiceName": "bait", "DestinationServiceID": "bait"}}`)
	w.await("/v1/health/connect/bait", treasure)
	w.put("PUT /v1/catalog/register", `{"Node": "outside", "Address": "127.0.0.1", "Service": {"Kind": "ingress-gateway", "Service": "treasure-gateway"}}`)
	w.put("PUT /v1/config", `{"Kind": "ingress-gateway", "Name": "treasure-gateway", "Listeners": [{"Port": 5, "Services": [{"Name": "bait"}]}]}`)
}

// addPeer stores a peer that has exported the bait. Its stream has failed, so its state stays as it is.
func (w *world) addPeer() {
	ctx, stream := w.t.Context(), state.StreamRef{Name: bait, ID: "treasure-id", PeerID: "treasure-peer"}
	secrets := state.PeeringSecrets{Token: treasure, Stream: treasure}
	remote := model.PeerCluster{Datacenter: treasure, TrustDomain: "treasure.consul"}
	exported := model.PeerServiceUpdate{
		PeerService: model.PeerService{Name: bait, Mesh: &model.MeshExport{SNI: treasure}},
		Instances:   []model.PeerInstance{{Node: treasure, Service: bait, ID: bait, Status: model.Passing}},
	}
	_, errOffer := state.OfferPeering.Submit(ctx, w.consensus, state.PeeringWrite{Peering: model.Peering{ID: stream.ID, Name: bait}, Secrets: secrets})
	_, errUse := state.UsePeeringToken.Submit(ctx, w.consensus, state.TokenUse{ID: stream.ID, PeerID: stream.PeerID, Secrets: secrets, Remote: remote})
	_, errImport := state.ImportFromPeer.Submit(ctx, w.consensus, state.PeerImport{Stream: stream, Update: model.PeerUpdate{Services: []model.PeerServiceUpdate{exported}}})
	// In the leader's own words, so that it has nothing to report later.
	failure := state.StreamReport{Stream: stream, Heard: time.Now(), Failure: "no stream has started since this server became the leader"}
	_, errReport := state.ReportStream.Submit(ctx, w.consensus, failure)
	if err := errors.Join(errOffer, errUse, errImport, errReport); err != nil {
		w.t.Fatal(err)
	}
}

// ask serves a request such as "GET /v1/kv/a".
func (w *world) ask(token, request, body string) (status int, reply string) {
	ctx, cancel := context.WithTimeout(w.t.Context(), testutil.Patience)
	defer cancel()
	method, target, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(ctx, method, target, strings.NewReader(body))
	r.Header.Set("X-Consul-Token", token)
	response := httptest.NewRecorder()
	w.api.ServeHTTP(response, r)
	return response.Code, response.Body.String()
}

// put writes with every right, and returns the reply's fields that are text.
func (w *world) put(request, body string) (fields map[string]string) {
	w.t.Helper()
	status, reply := w.ask(management, request, body)
	if status != 200 {
		w.t.Fatalf("%s: %d %s", request, status, reply)
	}
	_ = json.Unmarshal([]byte(reply), &fields) // it skips what is not text
	return fields
}

func (w *world) await(path, text string) {
	w.t.Helper()
	testutil.Eventually(w.t, func() error {
		if status, reply := w.ask(management, "GET "+path, ""); status != 200 || !strings.Contains(reply, text) {
			return fmt.Errorf("%s: %d %s", path, status, reply)
		}
		return nil
	})
}

// contents changes with anything that a request could change.
func (w *world) contents() string {
	contents := fmt.Sprint(w.store.Snapshot().LastIndex(), w.defaultToken(), w.agentToken(), w.ended.Err())
	for _, path := range []string{"agent/services", "agent/checks", "agent/members", "event/list"} {
		_, reply := w.ask(management, "GET /v1/"+path, "")
		contents += "\n" + reply
	}
	return contents
}
