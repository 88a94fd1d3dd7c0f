package snapshot

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"testing"
)

func TestRecordsHaveConsulsNames(t *testing.T) {
	archive, err := load(bytes.NewReader(consulArchive(t)))
	check(t, err)
	var lines bytes.Buffer
	counts := map[string]int{}
	for record := range archive.Records {
		counts[record.Type]++
		check(t, json.NewEncoder(&lines).Encode(record))
	}
	stored := archive.State.Counts()
	want := map[string]int{
		"SnapshotHeader": 1, "Register": 3 + 2 + stored["checks"], "KVS": 2, "PreparedQuery": 1, "ACLPolicy": 4, "ACLRole": 1, "ACLToken": 3,
		"ConfigEntry": 1,
	}
	if !maps.Equal(counts, want) {
		t.Errorf("got %v, want %v", counts, want)
	}
	for _, pattern := range []string{
		`^{"Data":{"Version":1,"ID":"\d+-\d+-\d+",.*"Type":"SnapshotHeader"}`,
		`"Node":"\w+",.*"Service":{.*"Service":"\w+"},"Check":null.*"Type":"Register"}`,
		`"Check":{"Node":"\w+","CheckID":"serfHealth","Name":"Serf Health Status"`,
		`"Value":"aGVsbG8A/w==".*"Type":"KVS"}`,
	} {
		if !regexp.MustCompile(pattern).Match(lines.Bytes()) {
			t.Errorf("no line matches %s in\n%s", pattern, &lines)
		}
	}
}
