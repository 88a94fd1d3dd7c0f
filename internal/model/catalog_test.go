package model

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func pairs(n int) map[string]string {
	meta := map[string]string{}
	for i := range n {
		meta[fmt.Sprint("k", i)] = "v"
	}
	return meta
}

func TestValidateCatalogRecords(t *testing.T) {
	service := func(s Service) error {
		if s.Name == "" {
			s.Name = "web"
		}
		s.SetDefaults()
		return s.ValidateRecord()
	}
	check := func(c Check) error { c.SetDefaults(); return c.Validate() }
	node := func(n Node) error { return n.Validate() }
	long := func(n int) string { return strings.Repeat("x", n) }
	agentMeta := pairs(64)
	agentMeta["consul-version"] = "1.22.0"

	for i, tc := range []struct {
		err  error
		want string
	}{
		{node(Node{Name: "host.example.com", Meta: agentMeta}), ""},
		{node(Node{Name: long(255), Meta: map[string]string{"k8s.io/zone": "a"}}), ""},
		{node(Node{Name: long(256)}), "limit of 255"},
		{node(Node{}), "Missing node name"},
		{node(Node{Name: "a\x00b"}), "control characters"},
		{node(Node{Name: "a", ID: "x"}), "not a UUID"},
		{node(Node{Name: "a", Meta: pairs(65)}), "limit of 64"},
		{service(Service{Port: 65535, Meta: pairs(64), Weights: Weights{Passing: 65535}}), ""},
		{service(Service{Port: 65536}), "Invalid Port"},
		{service(Service{TaggedAddresses: map[string]ServiceAddress{"wan": {Port: -1}}}), "TaggedAddresses.wan.Port"},
		{service(Service{Address: "[::]"}), "Invalid service address"},
		{service(Service{Meta: pairs(65)}), "limit of 64"},
		{service(Service{Meta: map[string]string{long(128): long(512)}}), ""},
		{service(Service{Meta: map[string]string{long(129): ""}}), "too long"},
		{service(Service{Meta: map[string]string{"k": long(513)}}), "too long"},
		{service(Service{Meta: map[string]string{"a.b": ""}}), "invalid characters"},
		{service(Service{Meta: map[string]string{"consul-x": ""}}), "reserved"},
		{service(Service{Weights: Weights{Warning: 1}}), "Invalid Weights"},
		{service(Service{Ports: []ServicePort{{"a", 1, true}, {"b", 2, false}}}), ""},
		{service(Service{Ports: []ServicePort{{"a", 1, true}, {"a", 2, false}}}), "used twice"},
		{service(Service{Ports: []ServicePort{{"a", 1, false}}}), "exactly one"},
		{check(Check{Name: "disk"}), ""},
		{check(Check{ID: ServiceMaintenancePrefix + long(MaxNameBytes)}), ""},
		{check(Check{}), "Missing check"},
		{check(Check{ID: "disk", Status: "fine"}), "Invalid check status"},
	} {
		if tc.want == "" && tc.err != nil {
			t.Errorf("case %d: %v", i, tc.err)
		}
		if tc.want != "" && (!errors.Is(tc.err, ErrInvalid) || !strings.Contains(tc.err.Error(), tc.want)) {
			t.Errorf("case %d: got %v, want an invalid request that says %q", i, tc.err, tc.want)
		}
	}
	if err := service(Service{Kind: "sidecar"}); !errors.Is(err, ErrInvalid) {
		t.Errorf("a proxy: got %v", err)
	}
}

// A field that Equal forgot would make writes to it vanish.
func TestEqualSeesEveryFieldButIndexes(t *testing.T) {
	seesEveryField(t, (*Node).Equal)
	seesEveryField(t, (*Service).Equal)
	seesEveryField(t, (*Check).Equal)
	if !(&Service{Tags: []string{}, Meta: map[string]string{}}).Equal(&Service{}) {
		t.Error("empty tags and meta differ from missing ones")
	}
}

func seesEveryField[T any](t *testing.T, equal func(a, b *T) bool) {
	for field := range reflect.TypeFor[T]().Fields() {
		var zero, changed T
		fill(reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index))
		if got, want := equal(&zero, &changed), field.Name == "Indexes"; got != want {
			t.Errorf("%T with another %s: Equal = %v", zero, field.Name, got)
		}
	}
}

func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Int:
		v.SetInt(1)
	case reflect.Uint64:
		v.SetUint(1)
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("x"), reflect.Zero(v.Type().Elem()))
	case reflect.Struct:
		fill(v.Field(0))
	}
}
