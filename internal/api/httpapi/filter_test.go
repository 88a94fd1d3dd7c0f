package httpapi

import (
	"errors"
	"strings"
	"testing"

	"muster/internal/filter"
	"muster/internal/model"
)

func TestFilterFollowsListsAndMissingEntries(t *testing.T) {
	entry := serviceEntry{
		Service: agentService{
			ID:              "Checks.Name == a",
			TaggedAddresses: map[string]model.ServiceAddress{"lan": {Address: "192.0.2.1", Port: 80}},
			Connect:         &model.ConnectConfig{},
			Proxy:           &model.ProxyConfig{Upstreams: []model.Upstream{{DestinationName: "db"}}},
			Tags:            []string{"/api", "v1"},
			Meta:            map[string]string{"path": "/metrics", "bare": "metrics", "deep": "/a/b~1c", "/key": "x", "odd": `== "/x"`},
		},
		Checks: []healthCheck{{Name: "a", Status: "passing"}, {Name: "b", Status: "warning", ServiceTags: []string{"v1"}}},
	}
	for expression, want := range map[string]bool{
		`Checks.Status == warning`:                              true,
		`Checks.Status=="critical"`:                             false,
		`Checks.Status != passing`:                              true,
		`not Checks.Status == passing`:                          false,
		`Checks.Name == a and Checks.Status == warning`:         true,
		`"v1" in Checks.ServiceTags`:                            true,
		`(Checks.Name matches "^c" or Checks.Name == "}")`:      false,
		`Checks.ServiceTags is not empty`:                       true,
		`Service.Connect.Native == false`:                       true,
		`Service.Connect.Native != "false"`:                     false,
		`Service.Connect.Native == true`:                        false,
		`Service.Meta.path == "/metrics"`:                       true,
		`Service.Meta.bare=="/metrics"`:                         false,
		`Service.Meta.path != "/metrics"`:                       false,
		`Service.Meta.deep == "/a/b~1c"`:                        true,
		`Service.Meta.bare matches "/metrics"`:                  false,
		`Service.Meta.bare not contains "/met"`:                 true,
		`Service.Meta["/key"] == x`:                             true,
		"Service.Meta.odd == `== \"/x\"`":                       true,
		`"/api" in Service.Tags and "/v1" not in Service.Tags`:  true,
		`"/api" in "/Service/Tags"`:                             true,
		`Service.Meta.none == ""`:                               false,
		`Service.TaggedAddresses["wan"].Port == 81`:             false,
		`Service.TaggedAddresses["lan-2"]["Port"] != 81`:        true,
		`Service.TaggedAddresses["lan"].Port == 80`:             true,
		`Service.Proxy.Upstreams.DestinationName == db`:         true,
		`Service.Proxy.DestinationServiceName == ""`:            true,
		`Service.Proxy.TransparentProxy.DialedDirectly == true`: false,
		`Checks.7.Name == a`:                                    false,
		`all Checks as c { c.Status == passing }`:               false,
		`any Checks as c { all c.ServiceTags as i, tag { i == 0 and tag == v1 and c.Name == b } }`: true,
		`any Service.Meta as key { key == path }`:                                                  true,
		`any Service.Meta as _, value { value == path }`:                                           false,
		`Checks.0.Name == b`:                               false,
		`Service.ID == "Checks.Name == a"`:                 true,
		`Service.TaggedAddresses.lan.Port == 80`:           true,
		`Service.TaggedAddresses.lan.Port != 80`:           false,
		`Service.TaggedAddresses.wan.Port == 80`:           false,
		`Service.TaggedAddresses.wan.Port != 80`:           true,
		`"192" not in Service.TaggedAddresses.wan.Address`: true,
	} {
		f, err := filter.Parse[serviceEntry](expression)
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		} else if kept, err := f.Keep([]serviceEntry{entry}); err != nil || (len(kept) == 1) != want {
			t.Errorf("%s kept %d, %v", expression, len(kept), err)
		}
	}
}

func TestABadSelectorIsRefusedWithoutItems(t *testing.T) {
	for expression, want := range map[string]string{
		`Service.Tgas contains a`:                             `did you mean "Tags"?`,
		`Service.ID == a or Checks.Staus == passing`:          `did you mean "Status"?`,
		`Service.TaggedAddresses["lan"].Prot == 1`:            `did you mean "Port"?`,
		`Service.Connect.Nativ == true`:                       `did you mean "Native"?`,
		`Service.Meta.a.b == c`:                               "has no parts",
		`Service.Port == eighty`:                              "invalid syntax",
		`Service.Tags == a`:                                   "Invalid match operator",
		`a in Checks`:                                         "Invalid match operator",
		`Service.ID matches "("`:                              "missing closing",
		`any Service.ID as c { c == a }`:                      "not a list",
		`any Checks as a { any Checks as b { a.Name == b } }`: "inside another",
	} {
		if _, err := filter.Parse[serviceEntry](expression); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want mention of %s", expression, err, want)
		}
	}
}
