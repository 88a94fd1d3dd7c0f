//go:build linux

package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/test/faults/history"
)

// mustBeDenied marks a request, so that the application can tell of one whose answer is lost.
const mustBeDenied = "X-Must-Be-Denied"

const applicationAnswer = "served"

// meshClient opens a connection for each request, so that certificates are checked all the time.
var meshClient = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (t *trial) serveApplication(w http.ResponseWriter, r *http.Request) {
	if route := r.Header.Get(mustBeDenied); route != "" {
		t.fail(fmt.Errorf("a denied request reached the application: %s", route))
	}
	fmt.Fprint(w, applicationAnswer)
}

// sendMeshTraffic makes every kind of request once.
func (t *trial) sendMeshTraffic(context.Context) {
	for _, c := range callers {
		for _, d := range destinations {
			t.recordMeshRequest(c, d, "/", c.allowed)
			if c.allowed && d.protocol == "http" {
				t.recordMeshRequest(c, d, "/x/../admin", false)
			}
		}
	}
}

func (t *trial) recordMeshRequest(c caller, d destination, path string, allowed bool) {
	made := history.MeshRequest{Route: route(c, d, path), Allowed: allowed, Call: t.now()}
	if err := meshRequest(c, d, path, allowed); err != nil {
		made.Failure = err.Error()
	}
	t.record(func(h *history.History) { h.MeshRequests = append(h.MeshRequests, made) })
	t.must(made.Check())
}

func route(c caller, d destination, path string) string { return c.name + " to " + d.name + path }

// meshRequest returns nil if the application answered.
func meshRequest(c caller, d destination, path string, allowed bool) error {
	request, err := http.NewRequest(http.MethodGet, fmt.Sprint("http://127.0.0.1:", c.upstreamPort(d), path), nil)
	if err != nil {
		return err
	}
	if !allowed {
		request.Header.Set(mustBeDenied, route(c, d, path))
	}
	response, err := meshClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && string(body) != applicationAnswer {
		return fmt.Errorf("%s: %.200s", response.Status, body)
	}
	return err
}

// changeRoot gives the authority a new key. Faults may prevent that.
func (t *trial) changeRoot() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	var der []byte
	if err == nil {
		der, err = x509.MarshalECPrivateKey(key)
	}
	t.must(err)
	config := &api.CAConfig{Provider: "consul", Config: map[string]any{
		"PrivateKey": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
	}}
	err = t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
		_, err := client.Connect().CASetConfig(config, writing(ctx))
		return err
	})
	if err != nil {
		t.say("  the root may not have changed: %v", err)
		return
	}
	t.say("  change the mesh's root")
	t.tally["root changes"]++
}

// meshCurrent checks that every agent knows the active root, that every sidecar is healthy,
// and that allowed requests pass.
func (t *trial) meshCurrent() error {
	if !t.mesh {
		return nil
	}
	var want api.CARootList
	if err := t.get(t.anyNode(), "/v1/connect/ca/roots", &want); err != nil {
		return err
	}
	err := onEach(t.nodes, func(n *node) error {
		var got api.CARootList
		if err := t.get(n, "/v1/agent/connect/ca/roots", &got); err != nil || got.ActiveRootID == want.ActiveRootID {
			return err
		}
		return fmt.Errorf("%s has the root %s, and not %s", n, got.ActiveRootID, want.ActiveRootID)
	})
	for _, d := range destinations {
		err = errors.Join(err, t.sidecarsHealthy(d), meshRequest(callers[0], d, "/", true))
	}
	return err
}

func (t *trial) sidecarsHealthy(d destination) error {
	return t.anyNode().ask(func(ctx context.Context, client *api.Client) error {
		healthy, _, err := client.Health().Connect(d.name, "", true, reading(ctx))
		if err == nil && len(healthy) != len(t.nodes) {
			return fmt.Errorf("%s has %d healthy sidecars of %d", d.name, len(healthy), len(t.nodes))
		}
		return err
	})
}
