package model_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"muster/internal/lib/loose"
	"muster/internal/model"
)

func serviceDefinition(t *testing.T, body string) (def model.ServiceDefinition) {
	t.Helper()
	if err := loose.JSON([]byte(body), &def); err != nil {
		t.Fatal(err)
	}
	return def
}

func TestServiceChecksGetTheirIDs(t *testing.T) {
	for body, want := range map[string][]string{
		`{"name":"web","check":{},"checks":[{"args":[]}]}`:                               nil,
		`{"name":"web","check":{"ttl":"1s","name":"beat"}}`:                              {"service:web"},
		`{"name":"web","id":"w1","check":{"ttl":"1s"},"checks":[{"ttl":"2s"}]}`:          {"service:w1:1", "service:w1:2"},
		`{"name":"web","checks":[{"ttl":"1s","CheckID":"a"},{"ttl":"1s","id":"b"}, {}]}`: {"a", "b"},
	} {
		def := serviceDefinition(t, body).Normalized()
		var ids []string
		for _, check := range def.Checks {
			ids = append(ids, check.ID)
		}
		if diff := cmp.Diff(want, ids); diff != "" {
			t.Errorf("%s: %s", body, diff)
		}
		if diff := cmp.Diff(def, def.Normalized()); diff != "" {
			t.Errorf("%s changes when normalized again: %s", body, diff)
		}
	}
}

func TestAServicesIPAddressIsTagged(t *testing.T) {
	def := serviceDefinition(t, `{"name":"web","address":"10.0.0.1","port":80,"tagged_addresses":{"wan_ipv4":{"address":"192.0.2.1"}}}`)
	want := map[string]model.ServiceAddress{"lan_ipv4": {Address: "10.0.0.1", Port: 80}, "wan_ipv4": {Address: "192.0.2.1"}}
	if diff := cmp.Diff(want, def.Normalized().TaggedAddresses); diff != "" {
		t.Error(diff)
	}
	if len(def.TaggedAddresses) != 1 {
		t.Errorf("the original was changed: %v", def.TaggedAddresses)
	}
}

func TestServiceDefinitionValidate(t *testing.T) {
	for _, c := range []struct {
		fields string
		kind   error
		text   string
	}{
		{`"connect":{"native":false,"sidecar_service":null},"proxy":{"MeshGateway":{},"LocalServicePort":0}`, nil, ""},
		{`"check":{"ScriptArgs":["true"],"interval":"1s"}`, nil, ""},
		{`"check":{"grpc":":50051/pkg.Service","interval":"1s"}`, nil, ""},
		{`"check":{"os_service":"w32time","interval":"1s"}`, model.ErrUnsupported, "OSService"},
		{`"id":"consul"`, model.ErrInvalid, "belongs to the servers"},
		{`"check":{"id":"serfHealth","ttl":"1s"}`, model.ErrInvalid, "reserved"},
		{`"checks":[{"id":"a","ttl":"1s"},{"id":"a","ttl":"1s"}]`, model.ErrInvalid, "two checks"},
		{`"check":{"name":"nothing"}`, model.ErrInvalid, "set one of"},
		{`"check":{"ttl":"1s","status":"fluffy"}`, model.ErrInvalid, "fluffy"},
		{`"check":{"ttl":"-1s"}`, model.ErrInvalid, "negative"},
		{`"check":{"ttl":"1s","interval":"1s"}`, model.ErrInvalid, "both"},
		{`"check":{"alias_service":"db","interval":"1s"}`, model.ErrInvalid, "alias"},
		{`"check":{"tcp":"localhost:80"}`, model.ErrInvalid, "Interval must be > 0"},
		{`"check":{"tcp":"localhost","interval":"1s"}`, model.ErrInvalid, "host and a port"},
		{`"check":{"http":"localhost:80","interval":"1s"}`, model.ErrInvalid, "http://"},
		{`"check":{"http":"http://localhost","interval":"1s","header":{"A":["x\ny"]}}`, model.ErrInvalid, `Header "A"`},
		{`"check":{"docker_container_id":"c","interval":"1s"}`, model.ErrInvalid, "Args"},
		{`"check":{"ttl":"1s","failures_before_warning":3,"failures_before_critical":2}`, model.ErrInvalid, "higher"},
	} {
		err := serviceDefinition(t, `{"name":"web",`+c.fields+`}`).Validate()
		if !errors.Is(err, c.kind) || err != nil && !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v, want %v with %q", c.fields, err, c.kind, c.text)
		}
	}
}
