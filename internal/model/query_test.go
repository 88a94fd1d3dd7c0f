package model

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestQueryValidation(t *testing.T) {
	template := func(q *PreparedQuery) *PreparedQuery {
		q.Template.Type = NamePrefixMatch
		return q
	}
	for want, change := range map[string]func(*PreparedQuery){
		"bound to a session": func(q *PreparedQuery) { q.Name = "" },
		"Name is longer":     func(q *PreparedQuery) { q.Name = strings.Repeat("n", MaxQueryName+1) },
		"Bad Token":          func(q *PreparedQuery) { q.Token = HiddenToken },
		"Service name":       func(q *PreparedQuery) { q.Service.Service = "" },
		`Bad DNS TTL "10"`:   func(q *PreparedQuery) { q.DNS.TTL = "10" },
		`Bad DNS TTL "-1s"`:  func(q *PreparedQuery) { q.DNS.TTL = "-1s" },
		"Bad NearestN":       func(q *PreparedQuery) { q.Service.Failover.NearestN = -1 },
		"Targets cannot": func(q *PreparedQuery) {
			q.Service.Failover = QueryFailover{NearestN: 1, Targets: make([]QueryTarget, 1)}
		},
		"needs a Datacenter":               func(q *PreparedQuery) { q.Service.Failover.Targets = make([]QueryTarget, 1) },
		"and not both":                     func(q *PreparedQuery) { q.Service.Failover.Targets = []QueryTarget{{Peer: "p", Datacenter: "d"}} },
		"namespaces":                       func(q *PreparedQuery) { q.Service.Namespace = "team" },
		"Bad Template.Type":                func(q *PreparedQuery) { q.Template.Type = "glob" },
		"Bad Template.Regexp":              func(q *PreparedQuery) { template(q).Template.Regexp = "(" },
		"Regexp is longer":                 func(q *PreparedQuery) { template(q).Template.Regexp = strings.Repeat("a", MaxQueryRegexp+1) },
		`"${name}" in Service.Tags`:        func(q *PreparedQuery) { template(q).Service.Tags = []string{"${name}"} },
		`"${name.full" in Service.Service`: func(q *PreparedQuery) { template(q).Service.Service = "${name.full" },
	} {
		query := PreparedQuery{Name: strings.Repeat("n", MaxQueryName), Service: ServiceQuery{Service: "web", Namespace: "default"}}
		if err := query.Validate(); err != nil {
			t.Fatal(err)
		}
		change(&query)
		err := query.Validate()
		if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestRenderQuery(t *testing.T) {
	for text, want := range map[string]string{
		"${name.full}":                      "Geo-db-${name.full}",
		"${name.prefix}/${ name.suffix }":   "geo-/db-${name.full}",
		"${match(1)}.${match(9)}":           "db.",
		"${match(99999999999999999999999)}": "",
		"$${name.full} $5${agent.segment}":  "${name.full} $5",
	} {
		template := PreparedQuery{
			Name: "geo-", Template: QueryTemplate{Type: NamePrefixMatch, Regexp: `-(\w+)-`},
			Service: ServiceQuery{Service: text, Tags: []string{text}, NodeMeta: map[string]string{"k": text}},
		}
		// The caller's name is only ever text.
		got, err := template.Render("Geo-db-${name.full}")
		if err != nil {
			t.Fatal(err)
		}
		if s := got.Service; s.Service != want || s.Tags[0] != want || s.NodeMeta["k"] != want {
			t.Errorf("%s gave %+v, want %q", text, s, want)
		}
		if s := template.Service; s.Tags[0] != text || s.NodeMeta["k"] != text {
			t.Errorf("%s: rendering changed the template", text)
		}
	}
}

func TestQueryAdmits(t *testing.T) {
	instance := Instance{
		Node:    &Node{Meta: map[string]string{"rack": "1"}},
		Service: &Service{Tags: []string{"Blue"}, Meta: map[string]string{"v": "2"}},
		Checks:  []*Check{{ID: "slow", Status: Warning}, {ID: "disk", Status: Critical}},
	}
	disk := []string{"disk"}
	for i, c := range []struct {
		query ServiceQuery
		want  bool
	}{
		{ServiceQuery{}, false},
		{ServiceQuery{IgnoreCheckIDs: disk}, true},
		{ServiceQuery{IgnoreCheckIDs: disk, OnlyPassing: true}, false},
		{ServiceQuery{IgnoreCheckIDs: []string{"disk", "slow"}, OnlyPassing: true}, true},
		{ServiceQuery{IgnoreCheckIDs: disk, Tags: []string{"blue", "!green"}}, true},
		{ServiceQuery{IgnoreCheckIDs: disk, Tags: []string{"blue", "green"}}, false},
		{ServiceQuery{IgnoreCheckIDs: disk, Tags: []string{"!BLUE"}}, false},
		{ServiceQuery{IgnoreCheckIDs: disk, NodeMeta: instance.Node.Meta, ServiceMeta: instance.Service.Meta}, true},
		{ServiceQuery{IgnoreCheckIDs: disk, NodeMeta: map[string]string{"rack": "2"}}, false},
		{ServiceQuery{IgnoreCheckIDs: disk, ServiceMeta: map[string]string{"absent": ""}}, false},
	} {
		if got := c.query.Admits(instance); got != c.want {
			t.Errorf("case %d: admitted %v", i, got)
		}
	}
}

func TestFailoverOrder(t *testing.T) {
	for want, failover := range map[string]QueryFailover{
		"":             {},
		"near mid":     {NearestN: 2},
		"near mid far": {NearestN: 9},
		"near far mid": {NearestN: 1, Datacenters: []string{"FAR", "near", "home", "unknown", "mid"}},
		"far near":     {Targets: []QueryTarget{{Datacenter: "far"}, {Datacenter: "near"}}},
	} {
		var got []string
		for _, target := range failover.Order("home", []string{"home", "near", "mid", "far"}) {
			got = append(got, target.Datacenter+target.Peer)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%+v gave %v, want %s", failover, got, want)
		}
	}
}
