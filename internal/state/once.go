package state

import (
	"encoding/binary"
	"fmt"
	"time"

	"muster/internal/lib/codec"
	"muster/internal/model"
)

// RequestID lets an agent send a write again when it did not hear the outcome:
// the state applies it once and repeats the result. This is the client session
// of Ongaro's dissertation, section 6.3.
type RequestID struct {
	_      struct{} `cbor:",toarray"`
	Caller string   // random, one per agent process
	Seq    uint64   // from 1
	Oldest uint64   // the caller no longer waits for any write before this one
}

// callerLifetime is how long a silent caller is remembered. It is far longer
// than an agent goes on retrying one write.
const callerLifetime = 10 * time.Minute

// Results are remembered within these sizes. A small one always is.
const (
	smallResult           = 4 << 10
	maxRemembered         = 1 << 20
	maxRememberedPerEntry = 4 << 20
)

var errResultForgotten = model.ErrFailed.Errorf("the write was carried out once, but its answer was lost and is too large to repeat: read what it changed")

type caller struct {
	Oldest   uint64
	Highest  uint64 // of its writes that were applied
	LastSeen time.Time
}

type outcome struct {
	Seq     uint64
	Command string
	Value   []byte
	Err     *model.Error
}

var (
	callers = newTable[caller]("callers")
	// outcomes holds all that one log entry did for one caller, under the highest Seq among them.
	outcomes = newTable[[]outcome]("callers.outcomes")
)

func outcomesKey(caller string, seq uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(join(caller, "")), seq))
}

// Outcome returns the result of a request that has been applied already.
func (s *Snapshot) Outcome(id RequestID) (Result, bool) {
	earlier := s.outcome(id)
	if command := commands[earlier.Command]; command != nil {
		return command.recall(earlier), true
	}
	return Result{}, false
}

func (s *Snapshot) outcome(id RequestID) outcome {
	for _, group := range outcomes.scanFrom(s, join(id.Caller, ""), outcomesKey(id.Caller, id.Seq)) {
		if found := outcomeAmong(group, id.Seq); found.Command != "" {
			return found
		}
	}
	return outcome{}
}

func outcomeAmong(group []outcome, seq uint64) outcome {
	for _, o := range group {
		if o.Seq == seq {
			return o
		}
	}
	return outcome{}
}

// A visit is one caller's part in the entry that is being applied. Writing it to
// the tables once, at the end, costs far less than doing so for each command.
type visit struct {
	caller
	highest  uint64 // in outcomes
	outcomes []outcome
}

func (tx *Mutation) visitOf(id string) *visit {
	v := tx.visits[id]
	if v == nil {
		v = &visit{caller: callers.get(tx.Snapshot, id)}
		tx.visits[id] = v
	}
	return v
}

// runOnce applies a proposal unless it has been applied before.
func (tx *Mutation) runOnce(p Proposal) (Result, error) {
	command := commands[p.Command]
	if command == nil {
		return Result{}, fmt.Errorf("command %q is unknown to this version: upgrade this server", p.Command)
	}
	if p.ID.Caller == "" {
		return command.run(tx, p.Arg)
	}

	v := tx.visitOf(p.ID.Caller)
	if p.ID.Seq < v.Oldest {
		return Result{Err: model.ErrFailed.Errorf("the caller had already given up on this write")}, nil
	}
	earlier := outcomeAmong(v.outcomes, p.ID.Seq)
	if earlier.Command == "" && p.ID.Seq <= v.Highest {
		earlier = tx.outcome(p.ID)
	}
	if earlier.Command == p.Command {
		return command.recall(earlier), nil
	} else if earlier.Command != "" {
		return Result{Err: model.ErrFailed.Errorf("this request was already applied, as %s", earlier.Command)}, nil
	}
	result, err := command.run(tx, p.Arg)
	if err != nil {
		return result, err
	}
	remembered, err := tx.remember(p, result)
	v.outcomes = append(v.outcomes, remembered)
	v.Oldest, v.highest = max(v.Oldest, p.ID.Oldest), max(v.highest, p.ID.Seq)
	return result, err
}

// remember returns what a retry of the proposal will be told. Servers may differ in
// that, as in an error's wording, but never in whether they remember the proposal.
func (tx *Mutation) remember(p Proposal, result Result) (o outcome, err error) {
	o = outcome{Seq: p.ID.Seq, Command: p.Command, Err: model.Flatten(result.Err)}
	room := max(smallResult, min(maxRemembered, maxRememberedPerEntry-tx.remembered))
	// A transaction's results share memory with the state until they are encoded.
	if txn, isTxn := result.Value.(model.TxnOutcome); !isTxn || resultsSize(txn.Results) <= room {
		if o.Value, err = codec.Marshal(result.Value); err != nil || len(o.Value) <= room {
			tx.remembered += len(o.Value)
			return o, err
		}
	}
	o.Value, err = codec.Marshal(nil)
	o.Err = model.Flatten(errResultForgotten)
	return o, err
}

// endVisits lies outside every command, so it moves no index.
func (tx *Mutation) endVisits() {
	for id, v := range tx.visits {
		if len(v.outcomes) > 0 {
			outcomes.put(tx, outcomesKey(id, v.highest), v.outcomes)
			tx.forgetOutcomes(id, v.Oldest)
			callers.put(tx, id, caller{Oldest: v.Oldest, Highest: max(v.Highest, v.highest), LastSeen: tx.now})
		}
	}
}

func (tx *Mutation) forgetOutcomes(caller string, before uint64) {
	var settled []string
	limit := outcomesKey(caller, before)
	for key := range outcomes.scan(tx.Snapshot, join(caller, "")) {
		if key >= limit {
			break
		}
		settled = append(settled, key)
	}
	for _, key := range settled {
		outcomes.delete(tx, key)
	}
}

func (s *Snapshot) silentCallers(now time.Time) []string {
	var silent []string
	for id, c := range callers.scan(s, "") {
		if now.Sub(c.LastSeen) > callerLifetime {
			silent = append(silent, id)
		}
	}
	return silent
}
