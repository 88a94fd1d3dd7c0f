package history

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// GroupSize is how many keys an operation can span. Groups are judged separately.
const GroupSize = 2

// searchLimit bounds porcupine's search of one group, which is exponential in
// the number of unknown outcomes.
const searchLimit = time.Minute

// Verb is what a Step does.
type Verb string

const (
	Get Verb = "get"
	Set Verb = "set" // of the empty value: delete
	CAS Verb = "cas"

	Save    Verb = "save"    // a snapshot of every key
	Restore Verb = "restore" // of the last one saved
	Clear   Verb = "clear"   // a new, empty cluster takes over
)

// Outcome is what the client learnt of an Op.
type Outcome string

const (
	Done    Outcome = "done"
	Refused Outcome = "refused" // a check-and-set did not match
	Unknown Outcome = "unknown" // it may take effect at any later time, or never
)

// An Op is one request, whose steps take effect together or not at all.
type Op struct {
	Client       int
	Via          string
	Group        int
	Steps        []Step
	Outcome      Outcome
	Error        string `json:",omitempty"`
	Call, Return time.Duration
}

// A Step reads or writes one key. No value is written by two steps, so a value
// stands for its ModifyIndex. The empty value means that the key is absent.
type Step struct {
	Verb   Verb
	Key    int
	Value  string // written, or read
	Expect string `json:",omitempty"` // by a check-and-set
	Index  uint64 `json:",omitempty"` // the ModifyIndex read or expected
}

type values struct{ current, saved [GroupSize]string }

// apply returns the values after op, and whether op could have ended as it did.
func apply(before values, op Op) (after values, possible bool) {
	after = before
	for _, step := range op.Steps {
		switch {
		case step.Verb == Save:
			after.saved = after.current
		case step.Verb == Restore:
			after.current = after.saved
		case step.Verb == Clear:
			clear(after.current[:])
		case step.Verb == CAS && after.current[step.Key] != step.Expect:
			return before, op.Outcome != Done
		case step.Verb != Get:
			after.current[step.Key] = step.Value
		case op.Outcome == Done && after.current[step.Key] != step.Value:
			return before, false
		}
	}
	return after, op.Outcome != Refused
}

var model = porcupine.Model{
	Init: func() any { return values{} },
	Step: func(state, op, _ any) (bool, any) {
		after, possible := apply(state.(values), op.(Op))
		return possible, after
	},
	DescribeOperation: func(op, _ any) string { return op.(Op).String() },
	DescribeState:     func(state any) string { return fmt.Sprintf("%q", state.(values).current) },
}

func (op Op) String() string {
	var text strings.Builder
	for _, step := range op.Steps {
		fmt.Fprintf(&text, "%s %d ", step.Verb, step.Key)
		if step.Verb == CAS {
			fmt.Fprintf(&text, "%q to ", step.Expect)
		}
		fmt.Fprintf(&text, "%q, ", step.Value)
	}
	return fmt.Sprintf("%svia %s: %s", &text, op.Via, op.Outcome)
}

func (op Op) forPorcupine() porcupine.Operation {
	end := int64(op.Return)
	if op.Outcome == Unknown {
		end = math.MaxInt64
	}
	return porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Call), Return: end}
}

func linearizable(ops, snapshots []Op, picture io.Writer) error {
	groups := map[int][]porcupine.Operation{}
	for _, op := range ops {
		groups[op.Group] = append(groups[op.Group], op.forPorcupine())
	}
	for group := range groups {
		for _, op := range snapshots {
			groups[group] = append(groups[group], op.forPorcupine())
		}
	}
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		switch result, info := porcupine.CheckOperationsVerbose(model, groups[group], searchLimit); result {
		case porcupine.Illegal:
			return errors.Join(fmt.Errorf("the operations on group %d are not linearizable", group), porcupine.Visualize(model, info, picture))
		case porcupine.Unknown:
			return fmt.Errorf("group %d could not be judged within %v", group, searchLimit)
		}
	}
	return nil
}
