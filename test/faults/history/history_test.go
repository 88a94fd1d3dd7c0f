package history

import (
	"strings"
	"testing"
	"time"
)

func set(key int, value string) Step { return Step{Verb: Set, Key: key, Value: value} }
func get(key int, value string) Step { return Step{Verb: Get, Key: key, Value: value} }
func cas(key int, from, to string) Step {
	return Step{Verb: CAS, Key: key, Expect: from, Value: to}
}

func op(outcome Outcome, steps ...Step) Op { return Op{Outcome: outcome, Steps: steps} }
func done(steps ...Step) Op                { return op(Done, steps...) }

// inTurn makes each operation return before the next is called.
func inTurn(ops ...Op) (h History) {
	for i, op := range ops {
		op.Call, op.Return = time.Duration(2*i), time.Duration(2*i+1)
		if verb := op.Steps[0].Verb; verb == Save || verb == Restore || verb == Clear {
			h.Snapshots = append(h.Snapshots, op)
		} else {
			h.Ops = append(h.Ops, op)
		}
	}
	return h
}

var save, restore = done(Step{Verb: Save}), done(Step{Verb: Restore})

func between(op Op, from, to time.Duration) []Op {
	op.Call, op.Return = from, to
	return []Op{op}
}

func held(from, to time.Duration, fence uint64) Tenure {
	return Tenure{Call: from, From: from, To: to, Fence: fence}
}

func looksUp(at time.Duration, addresses ...string) History {
	return History{Moves: []Move{{"a", 1}, {"b", 3}}, Absences: []Absence{{6, 8}}, Lookups: []Lookup{{"c1", at, addresses}}}
}

func deleted(accepted bool) []Token {
	return []Token{{Created: 2, Deleted: 4, Uses: []TokenUse{{"c1", 9, accepted}}}}
}

func TestCheck(t *testing.T) {
	const illegal = "not linearizable"
	for name, c := range map[string]struct {
		history History
		want    string
	}{
		"a write that is read":   {inTurn(done(set(0, "a")), done(get(0, "a")), done(set(0, "")), done(get(0, ""))), ""},
		"a lost write":           {inTurn(done(set(0, "a")), done(get(0, ""))), illegal},
		"a stale read":           {inTurn(done(set(0, "a")), done(set(0, "b")), done(get(0, "a"))), illegal},
		"a value from nowhere":   {inTurn(done(get(0, "a"))), illegal},
		"a timeout that is lost": {inTurn(op(Unknown, set(0, "a")), done(get(0, ""))), ""},
		"a timeout that is late": {inTurn(op(Unknown, set(0, "a")), done(set(0, "b")), done(get(0, "b")), done(get(0, "a"))), ""},
		"a timeout applied twice": {
			inTurn(op(Unknown, set(0, "a")), done(get(0, "a")), done(set(0, "b")), done(get(0, "a"))), illegal,
		},
		"one winner":               {inTurn(done(cas(0, "", "a")), op(Refused, cas(0, "", "b")), done(get(0, "a"))), ""},
		"two winners":              {inTurn(done(cas(0, "", "a")), done(cas(0, "", "b"))), illegal},
		"a winner told it lost":    {inTurn(op(Refused, cas(0, "", "a")), done(get(0, "a"))), illegal},
		"half a transaction":       {inTurn(op(Unknown, set(0, "a"), set(1, "b")), done(get(0, "a"), get(1, ""))), illegal},
		"a transaction rolls back": {inTurn(op(Refused, set(0, "a"), cas(1, "x", "b")), done(get(0, ""), get(1, ""))), ""},
		"a read during a write": {History{Ops: []Op{
			{Outcome: Done, Steps: []Step{set(0, "a")}, Call: 0, Return: 9},
			{Outcome: Done, Steps: []Step{get(0, "")}, Call: 1, Return: 2, Client: 1},
		}}, ""},
		"one value at two indexes": {
			inTurn(done(set(0, "a")), done(Step{Verb: Get, Value: "a", Index: 5}), done(Step{Verb: Get, Value: "a", Index: 6})), "applied twice",
		},

		"a restore":                      {inTurn(done(set(0, "a")), save, done(set(0, "b")), restore, done(get(0, "a"))), ""},
		"a restore that changes nothing": {inTurn(done(set(0, "a")), save, done(set(0, "b")), restore, done(get(0, "b"))), illegal},
		"a cluster that starts afresh":   {inTurn(done(set(0, "a")), done(Step{Verb: Clear}), done(get(0, ""))), ""},
		"a save that misses a write":     {inTurn(done(set(0, "a")), save, restore, done(get(0, ""))), illegal},
		"a write lost after a restore":   {inTurn(save, restore, done(set(0, "a")), done(get(0, ""))), illegal},

		"holders in turn":               {History{Tenures: []Tenure{held(5, 9, 8), held(1, 5, 7), held(10, 11, 0)}}, ""},
		"two holders":                   {History{Tenures: []Tenure{held(4, 4, 8), held(1, 5, 7)}}, "two holders"},
		"a holder that a restore ousts": {History{Tenures: []Tenure{held(1, 5, 7), held(4, 4, 8)}, Snapshots: between(restore, 2, 3)}, ""},
		"a fencing token used twice":    {History{Tenures: []Tenure{held(1, 2, 7), held(3, 4, 0), held(5, 6, 7)}}, "from 7 to 7"},
		"a fencing token that a restore lowers": {
			History{Tenures: []Tenure{held(1, 2, 7), held(5, 6, 3)}, Snapshots: between(restore, 3, 4)}, "from 7 to 3",
		},

		"an old address":                 {looksUp(4, "a"), ""},
		"an address from the future":     {looksUp(2, "b"), "never had"},
		"two addresses":                  {looksUp(4, "a", "b"), "never had"},
		"no address while there is none": {looksUp(7), ""},
		"no address":                     {looksUp(4), "never had"},

		"a deleted token is refused":    {History{Tokens: deleted(false)}, ""},
		"a deleted token is accepted":   {History{Tokens: deleted(true)}, "accepted it"},
		"a token that was saved":        {History{Tokens: deleted(true), Snapshots: between(save, 3, 3)}, ""},
		"a token deleted before a save": {History{Tokens: deleted(true), Snapshots: between(save, 5, 6)}, "accepted it"},

		"watchers that lag":   {History{Sightings: []Sighting{{"a", 1, 7}, {"b", 2, 3}, {"a", 3, 7}}}, ""},
		"an index that falls": {History{Sightings: []Sighting{{"a", 1, 7}, {"a", 2, 6}}}, "fell from 7 to 6"},
		"equal states":        {History{Digests: []Digest{{"a", "", 1, "x"}, {"b", "", 1, "x"}, {"b", "", 2, "y"}}}, ""},
		"different states":    {History{Digests: []Digest{{"a", "", 1, "x"}, {"b", "", 1, "y"}}}, "states differ"},
	} {
		t.Run(name, func(t *testing.T) {
			var picture strings.Builder
			err := c.history.Check(&picture)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if drawn := strings.Contains(picture.String(), "<html"); drawn != (c.want == illegal) {
				t.Errorf("picture drawn: %v", drawn)
			}
		})
	}
}
