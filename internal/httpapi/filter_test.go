package httpapi

import (
	"errors"
	"strings"
	"testing"

	"muster/internal/model"
)

func TestFilterLimits(t *testing.T) {
	const term = `Name == "web"`
	nested := func(depth int) string { return strings.Repeat("(", depth) + term + strings.Repeat(")", depth) }
	sized := func(bytes int) string { return term + ` or Name == "` + strings.Repeat("x", bytes-len(term)-14) + `"` }
	for _, fine := range []string{
		nested(maxFilterDepth), sized(maxFilterSize), term + ` or Name == "((((((((((((("`,
		strings.Repeat(`Name == "db" or `, 400) + term,
	} {
		f, err := parseFilter(fine)
		if err != nil {
			t.Errorf("%.60s: %v", fine, err)
			continue
		}
		if kept, err := filterList(f, []struct{ Name string }{{"web"}, {"cache"}}); err != nil || len(kept) != 1 {
			t.Errorf("%.60s kept %v, %v", fine, kept, err)
		}
	}
	for _, bad := range []string{nested(maxFilterDepth + 1), sized(maxFilterSize + 1), `Name ==`} {
		if _, err := parseFilter(bad); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%.60s gave %v", bad, err)
		}
	}
}

func TestFilterFollowsListsAndMissingEntries(t *testing.T) {
	entry := serviceEntry{
		Service: agentService{
			ID:              "Checks.Name == a",
			TaggedAddresses: map[string]model.ServiceAddress{"lan": {Address: "192.0.2.1", Port: 80}},
			Connect:         map[string]any{},
		},
		Checks: []healthCheck{{Name: "a", Status: "passing"}, {Name: "b", Status: "warning", ServiceTags: []string{"v1"}}},
	}
	for expression, want := range map[string]bool{
		`Checks.Status == warning`:                         true,
		`Checks.Status=="critical"`:                        false,
		`Checks.Status != passing`:                         true,
		`not Checks.Status == passing`:                     false,
		`Checks.Name == a and Checks.Status == warning`:    true,
		`"v1" in Checks.ServiceTags`:                       true,
		`(Checks.Name matches "^c" or Checks.Name == "}")`: false,
		`Checks.ServiceTags is not empty`:                  true,
		`Service.Connect.Native == false`:                  true,
		`Service.Connect.Native != "false"`:                false,
		`Service.Connect.Native == true`:                   false,
		`Checks.0.Name == b`:                               false,
		`Service.ID == "Checks.Name == a"`:                 true,
		`Service.TaggedAddresses.lan.Port == 80`:           true,
		`Service.TaggedAddresses.lan.Port != 80`:           false,
		`Service.TaggedAddresses.wan.Port == 80`:           false,
		`Service.TaggedAddresses.wan.Port != 80`:           true,
		`"192" not in Service.TaggedAddresses.wan.Address`: true,
	} {
		f, err := parseFilter(expression)
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		} else if got, err := f.matches(entry); got != want || err != nil {
			t.Errorf("%s gave %v, %v", expression, got, err)
		}
	}
}
