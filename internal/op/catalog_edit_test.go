package op

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"muster/internal/model"
	"muster/internal/state"
)

func tagged(id string, tags, bytesEach int) *model.Service {
	service := &model.Service{Name: id, Tags: slices.Repeat([]string{strings.Repeat("t", bytesEach)}, tags)}
	service.SetDefaults()
	return service
}

func checksFor(serviceID, prefix string, n int) (checks []*model.Check) {
	for i := range n {
		checks = append(checks, &model.Check{ID: fmt.Sprint(prefix, i), ServiceID: serviceID, Status: model.Passing})
	}
	return checks
}

func expectRefusal(t *testing.T, name string, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (!errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

// crowdedCatalog adds to node a a service that is at its limit of checks, and one
// that was stored before there were limits.
func crowdedCatalog(t *testing.T) *state.Snapshot {
	direct := smallCatalog(t)
	for _, r := range []state.Registration{
		{Service: tagged("full", 1, 1), Checks: checksFor("full", "f", model.MaxChecks)},
		{Service: tagged("huge", 5000, 1), Checks: checksFor("huge", "h", 5000)},
	} {
		r.Node = model.Node{Name: "a"}
		if _, err := state.Register.Submit(t.Context(), direct, r); err != nil {
			t.Fatal(err)
		}
	}
	return direct.Store.Snapshot()
}

func TestAServiceCannotGrowPastItsLimits(t *testing.T) {
	s := crowdedCatalog(t)
	for name, c := range map[string]struct {
		service *model.Service
		checks  []*model.Check
		want    string
	}{
		"most tags":               {tagged("x", model.MaxTags, 1), nil, ""},
		"one tag more":            {tagged("x", model.MaxTags+1, 1), nil, "2049 tags"},
		"long tags":               {tagged("x", 2, model.MaxTagBytes/2), nil, "bytes of tags"},
		"most checks":             {tagged("x", 100, 15), checksFor("x", "x", model.MaxChecks), ""},
		"tags times checks":       {tagged("x", 100, 100), checksFor("x", "x", 300), "repeated"},
		"checks of the node":      {nil, checksFor("", "x", model.MaxChecks), "the node would have 1001 checks"},
		"one check at a time":     {nil, checksFor("full", "x", 1), "1001 checks"},
		"tags after checks":       {tagged("full", 100, 100), nil, "repeated"},
		"updating a stored one":   {tagged("huge", 5000, 1), checksFor("huge", "h", 3), ""},
		"shrinking a stored one":  {tagged("huge", 4000, 1), nil, ""},
		"growing a stored one":    {nil, checksFor("huge", "x", 1), "5001 checks"},
		"another service's check": {tagged("x", 0, 0), checksFor("x", "f", 1), `belongs to service "full"`},
		"a check without its ID":  {nil, checksFor("", "f", 1), `belongs to service "full"`},
		"one ID twice":            {nil, append(checksFor("web", "x", 1), checksFor("db", "x", 1)...), `belongs to service "web"`},
	} {
		_, err := Register.Prepare(s, state.Registration{Node: model.Node{Name: "A"}, Service: c.service, Checks: c.checks})
		expectRefusal(t, name, err, c.want)
	}
}

func TestAnAgentHasRoomToReplaceItsChecks(t *testing.T) {
	s := crowdedCatalog(t)
	for name, c := range map[string]struct {
		sync state.NodeSync
		want string
	}{
		"a second set":   {state.NodeSync{Checks: checksFor("full", "x", model.MaxChecks)}, ""},
		"more than that": {state.NodeSync{Checks: checksFor("full", "x", model.MaxChecks+1)}, "checks"},
		"a stored one":   {state.NodeSync{Checks: checksFor("huge", "h", 1)}, ""},
		"a move":         {state.NodeSync{Checks: checksFor("web", "f", 1)}, ""},
		"tags":           {state.NodeSync{Services: []*model.Service{tagged("x", 5000, 1)}}, "5000 tags"},
		"no service":     {state.NodeSync{Checks: checksFor("gone", "x", 1)}, "Missing service"},
	} {
		c.sync.Boot.NodeID = testNodeID
		_, err := SyncNode.Prepare(s, c.sync)
		expectRefusal(t, name, err, c.want)
	}
}

func TestATransactionIsJudgedInOrder(t *testing.T) {
	s := crowdedCatalog(t)
	check := func(verb model.Verb, id, serviceID string) model.TxnOp {
		return model.TxnOp{Verb: verb, NodeName: "a", Check: &model.Check{ID: id, ServiceID: serviceID, Status: model.Passing}}
	}
	service := func(verb model.Verb, service *model.Service) model.TxnOp {
		return model.TxnOp{Verb: verb, NodeName: "a", Service: service}
	}
	set, remove := model.VerbSet, model.VerbDelete
	for name, c := range map[string]struct {
		ops  []model.TxnOp
		want string
	}{
		"too many tags":     {[]model.TxnOp{service(set, tagged("x", 5000, 1))}, "5000 tags"},
		"one check more":    {[]model.TxnOp{check(set, "x", "full")}, "1001 checks"},
		"one for another":   {[]model.TxnOp{check(remove, "f0", ""), check(set, "x", "full")}, ""},
		"a taken ID":        {[]model.TxnOp{check(set, "d", "web")}, `belongs to service "db"`},
		"a freed ID":        {[]model.TxnOp{check(remove, "d", ""), check(set, "d", "web")}, ""},
		"a deleted service": {[]model.TxnOp{service(remove, tagged("db", 0, 0)), check(set, "d", "web")}, ""},
		"a deleted node":    {[]model.TxnOp{{Verb: remove, Node: &model.Node{Name: "a"}}, check(set, "d", "")}, ""},
	} {
		var err error
		edits := txnEdits{}
		for _, op := range c.ops {
			err = errors.Join(err, edits.vet(s, op))
		}
		expectRefusal(t, name, err, c.want)
	}
}

func TestANodesTokenMayReportItsChecks(t *testing.T) {
	s := smallCatalog(t).Store.Snapshot()
	for _, status := range []model.Status{model.Critical, model.Warning, model.Passing} {
		sync := state.NodeSync{Boot: model.Boot{NodeID: testNodeID}, Checks: []*model.Check{{ID: "w", ServiceID: "web", Status: status}}}
		if err := SyncNode.Untyped.Authorize(granting("node:a:write"), s, sync); err != nil {
			t.Errorf("%s: %v", status, err)
		}
		if err := SyncNode.Untyped.Authorize(granting("node:a:read"), s, sync); !errors.Is(err, model.ErrDenied) {
			t.Errorf("%s without node:write: %v", status, err)
		}
	}
}
