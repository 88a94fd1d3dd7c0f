package consul

import (
	"encoding/json"
	"fmt"
	"testing"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func wantData(t *testing.T, d Data, wantKept, wantRefused, wantSkipped string) {
	t.Helper()
	var kept, refused []string
	for _, record := range d.Records {
		_, name := record.Ref()
		kept = append(kept, name)
	}
	for _, refusal := range d.Omitted.Refused {
		refused = append(refused, refusal.Name)
	}
	if fmt.Sprint(kept) != wantKept || fmt.Sprint(refused) != wantRefused || fmt.Sprint(d.Omitted.Skipped) != wantSkipped {
		t.Fatalf("kept %v and omitted %+v", kept, d.Omitted)
	}
}

func id(n int) string { return fmt.Sprintf("aaaaaaaa-0000-0000-0000-%012d", n) }

func TestRefusedPolicyTakesItsUsersAlong(t *testing.T) {
	var d Data
	d.addACLs(
		parse[[]policy](t, `[{"ID":"`+id(1)+`","Name":"good"}, {"ID":"`+id(2)+`","Name":"bad","Rules":"key {"}]`),
		parse[[]role](t, `[{"ID":"`+id(3)+`","Name":"tainted","Policies":[{"ID":"`+id(2)+`"}]}]`),
		parse[[]token](t, `[
			{"AccessorID":"`+id(4)+`","SecretID":"a","Policies":[{"ID":"`+id(1)+`"},{"ID":"deleted"}]},
			{"AccessorID":"`+id(5)+`","SecretID":"b","Roles":[{"ID":"`+id(3)+`"}]},
			{"AccessorID":"`+id(6)+`","SecretID":"c","Rules":"key \"\" { policy = \"read\" }"}]`), logins{})
	wantData(t, d, "[good "+id(4)+"]", "[bad tainted "+id(5)+" "+id(6)+"]", "map[]")
	if links := d.Records[1].Token.Policies; len(links) != 1 {
		t.Errorf("the token links to %v", links)
	}
}

func TestKeysAreAsIfSessionsHadEnded(t *testing.T) {
	var d Data
	d.addKeys(
		parse[[]key](t, `[{"Key":"free"}, {"Key":"released","Session":"r"}, {"Key":"deleted","Session":"d"}, {"Key":"far","Namespace":"team"}]`),
		parse[[]session](t, `[{"ID":"r","Node":"a","Behavior":"release"}, {"ID":"d","Name":"patroni","Node":"b","Behavior":"delete"}]`))
	wantData(t, d, "[free released]", "[]", "map[keys that end with their session:1 "+foreignRecords+":1 sessions:2]")
	if got := fmt.Sprint(d.Omitted.Locks); got != "[{released r a} {deleted patroni b}]" || d.Records[1].Key.Session != "" {
		t.Errorf("got locks %s, and %+v", got, d.Records[1].Key)
	}
}

func TestNodeKeepsWhatMusterCanServe(t *testing.T) {
	hosts := catalog{}
	for _, n := range parse[[]node](t, `[{"Node":"a","Address":"192.0.2.1"}, {"Node":"a","Address":"192.0.2.2","PeerName":"peer"}]`) {
		hosts.putNode(n)
	}
	for _, s := range parse[[]service](t, `[{"ID":"web","Service":"web"}, {"ID":"consul","Service":"consul"},
		{"ID":"bad","Service":"bad","Port":-1}]`) {
		hosts.putService("A", s)
		hosts.putCheck(check{Node: "a", CheckID: s.ID, ServiceID: s.ID, Status: "unknown"})
	}
	var d Data
	d.addCatalog(hosts)
	wantData(t, d, "[a]", "[a/bad]", `map[instances of the "consul" service:1 `+foreignRecords+":1]")
	got := d.Records[0].Node
	if got.Node.Address != "192.0.2.1" || len(got.Services) != 1 || len(got.Checks) != 1 || got.Checks[0].Status != "critical" {
		t.Errorf("got %+v", got)
	}
}
