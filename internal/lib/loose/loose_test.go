package loose

import (
	"encoding/base64"
	"reflect"
	"strings"
	"testing"
	"time"
)

type sample struct {
	LockDelay time.Duration
	Flags     uint64
	Value     []byte
	Port      int
	Checks    []struct{ TTL time.Duration }
	Meta      map[string]string
}

var sampleExtras = Extras{reflect.TypeFor[sample](): {Ignored: []string{"ContentHash"}, WhenEmpty: []string{"Script"}}}

func TestJSONAsClientsSendIt(t *testing.T) {
	oneCheck := []struct{ TTL time.Duration }{{time.Second}}
	for text, want := range map[string]sample{
		`{"lockdelay": "0.001s"}`:              {LockDelay: time.Millisecond},
		`{"lock_delay": 15000000000}`:          {LockDelay: 15 * time.Second},
		`{"LockDelay": "", "Checks": null}`:    {},
		`{"LockDelay": 15.0}`:                  {LockDelay: 15},
		`{"LockDelay": 1.5e10}`:                {LockDelay: 15 * time.Second},
		`{"Script": "", "Meta": []}`:           {Meta: map[string]string{}},
		`{"Port": 0, "port": 80, "PORT": 80}`:  {Port: 80},
		`{"Flags": 18446744073709551615}`:      {Flags: 1<<64 - 1},
		`{"value": "aGk=", "content_hash": 1}`: {Value: []byte("hi")},
		`{"checks": {"ttl": "1s"}}`:            {Checks: oneCheck},
		`{"checks": [{"ttl": "1s"}]}`:          {Checks: oneCheck},
		`{"meta": {"Keep_Case": "x"}}`:         {Meta: map[string]string{"Keep_Case": "x"}},
	} {
		var got sample
		if err := sampleExtras.JSON([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v, %v", text, got, err)
		}
	}
}

func TestBadJSONNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"Port": "eighty"}`:              "Port",
		`{"Port": 1.5}`:                   "Port",
		`{"Flags": -1}`:                   "Flags",
		`{"Checks": [{"TTL": "soon"}]}`:   "TTL",
		`{"Value": "***"}`:                "Value",
		`{"LockDelay": 0.5}`:              "a duration",
		`{"LockDelay": 1e30}`:             "a duration",
		`{"LockDelay": true}`:             "a duration",
		`{"Prot": 80}`:                    `unknown field "Prot"; did you mean "Port"?`,
		`{"Delay": null}`:                 `did you mean "LockDelay"?`,
		`{"Checks": [{}, {"TLL": "1s"}]}`: `'Checks[1]' unknown field "TLL"; did you mean "TTL"?`,
		`{"Script": "true"}`:              `unknown field "Script"`,
		`{"Port": 80, "port": 81}`:        `"Port" is given twice`,
		`[{"Port": 80}, {"Port": 81}]`:    "expected one object",
		`{} {}`:                           "after the JSON value",
		`{"Port": `:                       "EOF",
	} {
		if err := sampleExtras.JSON([]byte(text), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want mention of %s", text, err, want)
		}
	}
}

func TestEntriesAreLimited(t *testing.T) {
	body := func(checks int) []byte {
		return []byte(`{"Meta": {"a": "b"}, "Checks": [null` + strings.Repeat(",null", checks-1) + `]}`)
	}
	if err := JSON(body(MaxItems-1), new(sample)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := JSON(body(MaxItems), new(sample)); err == nil || !strings.Contains(err.Error(), "too many entries") {
		t.Errorf("past the limit: %v", err)
	}
}

func largeValue() []byte {
	return []byte(`{"Value": "` + base64.StdEncoding.EncodeToString(make([]byte, 350_000)) + `"}`)
}

func TestBytesAreDecodedWhole(t *testing.T) {
	body, got := largeValue(), sample{}
	allocations := testing.AllocsPerRun(1, func() {
		if err := JSON(body, &got); err != nil {
			t.Fatal(err)
		}
	})
	if len(got.Value) != 350_000 || allocations > 200 {
		t.Errorf("%d bytes took %v allocations", len(got.Value), allocations)
	}
}

func TestDecodeReportsUnknownKeys(t *testing.T) {
	var got sample
	unknown, err := Decode(map[string]any{"port": "80", "checks": map[string]any{"ttl": "1s", "every": 1}}, &got)
	if err != nil || got.Port != 80 || !reflect.DeepEqual(unknown, []string{"Checks[0].every"}) {
		t.Errorf("got %+v, %q, %v", got, unknown, err)
	}
}
