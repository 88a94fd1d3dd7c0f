package state

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"muster/internal/lib/codec"
)

func savedKeys(t testing.TB) []byte {
	direct := &Direct{Store: NewStore()}
	for _, key := range []string{"a", "b/c"} {
		if _, err := SetKey.Submit(t.Context(), direct, KVSet{Key: key, Value: []byte("value")}); err != nil {
			t.Fatal(err)
		}
	}
	var saved bytes.Buffer
	if err := direct.Store.Snapshot().Save(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes()
}

func TestEveryCutOrFlippedSnapshotIsRefused(t *testing.T) {
	saved := savedKeys(t)
	for i := range saved {
		if _, err := Load(bytes.NewReader(saved[:i])); err == nil {
			t.Errorf("loaded the first %d of %d bytes", i, len(saved))
		}
		flipped := slices.Clone(saved)
		flipped[i] ^= 1
		if _, err := Load(bytes.NewReader(flipped)); err == nil {
			t.Errorf("loaded with byte %d changed", i)
		}
	}
}

// What loads at all saves and loads again to the same state.
func FuzzLoad(f *testing.F) {
	f.Add(savedKeys(f))
	f.Add([]byte(snapshotMagic + "\x01\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Load(bytes.NewReader(data))
		if err != nil {
			return
		}
		var saved bytes.Buffer
		if err := first.Save(&saved); err != nil {
			t.Fatal(err)
		}
		second, err := Load(&saved)
		if err != nil {
			t.Fatal(err)
		}
		a, _ := first.Hash()
		if b, _ := second.Hash(); a != b {
			t.Errorf("hash %s became %s", a, b)
		}
	})
}

func TestAnEntryThatCannotBeReadAppliesNothing(t *testing.T) {
	good, _ := SetKey.Proposal(KVSet{Key: "a"})
	newField, _ := codec.Marshal(map[string]string{"Key": "b", "FromTheFuture": "x"})
	encode := func(last Proposal) []byte {
		data, _ := EncodeEntry(time.Time{}, good, last)
		return data
	}
	sound := encode(good)
	for want, data := range map[string][]byte{
		"unknown to this version":       encode(Proposal{Command: "from.the.future", Arg: good.Arg}),
		"not one this version can read": encode(Proposal{Command: good.Command, Arg: newField}),
		"checksum":                      sound[:len(sound)-1],
		"cut short":                     sound[:2],
		"format 2":                      append([]byte{2}, sound[1:]...),
	} {
		store := NewStore()
		if _, err := store.Apply(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if store.Snapshot().Key("a") != nil {
			t.Errorf("%s: part of the entry was applied", want)
		}
	}
}

// declare adds a command for the length of a test.
func declare(t *testing.T, level int, apply func(*Mutation, KVSet) (bool, error)) Command[KVSet, bool] {
	delete(commands, t.Name())
	t.Cleanup(func() { delete(commands, t.Name()) })
	return commandAt(level, t.Name(), apply)
}

func TestRewordingAnErrorLeavesTheHashAlone(t *testing.T) {
	hashAfter := func(text string) string {
		p, _ := declare(t, 1, func(*Mutation, KVSet) (bool, error) { return false, errors.New(text) }).Proposal(KVSet{})
		p.ID = RequestID{Caller: "agent", Seq: 1, Oldest: 1}
		direct := &Direct{Store: NewStore(), Now: time.Unix(1, 0)}
		_, _ = direct.Propose(t.Context(), p)
		hash, err := direct.Store.Snapshot().Hash()
		if kept, _ := direct.Store.Snapshot().Outcome(p.ID); err != nil || fmt.Sprint(kept.Err) != text {
			t.Fatal(kept, err)
		}
		return hash
	}
	if before, after := hashAfter("refused"), hashAfter("refused, and here is why"); before != after {
		t.Errorf("hash %s became %s", before, after)
	}
}

func TestWritesInAnyOrderAndBatchesAreAppliedOnce(t *testing.T) {
	const writes = 40
	for seed := range uint64(50) {
		random, store, sent := rand.New(rand.NewPCG(seed, 0)), NewStore(), map[RequestID]bool{}
		for range 30 {
			var batch []Proposal
			for range 1 + random.IntN(8) {
				id := RequestID{Caller: fmt.Sprint("agent", random.IntN(2)), Seq: 1 + random.Uint64N(writes), Oldest: 1}
				// Applied again, it would find its key and answer false.
				p, _ := SetKey.Proposal(KVSet{Key: fmt.Sprint(id), CAS: new(uint64(0))})
				p.ID, sent[id] = id, true
				batch = append(batch, p)
			}
			entry, _ := EncodeEntry(time.Time{}, batch...)
			results, err := store.Apply(entry)
			if err != nil || slices.ContainsFunc(results, func(r Result) bool { return r.Value != true }) {
				t.Fatalf("seed %d: got %v, %v", seed, results, err)
			}
		}
		for seq := range uint64(writes) {
			id := RequestID{Caller: "agent0", Seq: seq + 1, Oldest: 1}
			if _, known := store.Snapshot().Outcome(id); known != sent[id] {
				t.Fatalf("seed %d: write %d is known: %v", seed, id.Seq, known)
			}
		}
	}
}

func TestARepeatedWriteIsAppliedOnce(t *testing.T) {
	direct := &Direct{Store: NewStore()}
	create := func(seq, oldest uint64) (any, error) {
		p, _ := SetKey.Proposal(KVSet{Key: "a", CAS: new(uint64(0))})
		p.ID = RequestID{Caller: "agent", Seq: seq, Oldest: oldest}
		return direct.Propose(t.Context(), p)
	}
	if won, err := create(1, 1); won != true {
		t.Fatal(won, err)
	}
	// The memory of it survives a snapshot, and the key's deletion.
	_, _ = DeleteKey.Submit(t.Context(), direct, KVDelete{Key: "a"})
	var saved bytes.Buffer
	saveErr := direct.Store.Snapshot().Save(&saved)
	loaded, err := Load(&saved)
	if err := errors.Join(saveErr, err); err != nil {
		t.Fatal(err)
	}
	direct.Store.Replace(loaded)
	if won, err := create(1, 1); won != true || direct.Store.Snapshot().Key("a") != nil {
		t.Errorf("the repeat gave %v, %v, and left %v", won, err, direct.Store.Snapshot().Key("a"))
	}

	// Once the caller has moved on, a straggler is refused and its outcome forgotten.
	_, _ = create(2, 2)
	if _, err := create(1, 1); err == nil {
		t.Error("a write that was given up on was applied")
	}
	if n := direct.Store.Snapshot().Counts()["callers.outcomes"]; n != 1 {
		t.Errorf("%d outcomes are remembered", n)
	}
	direct.Now = direct.Now.Add(callerLifetime + time.Second)
	_, _ = Collect.Submit(t.Context(), direct, 0)
	if counts := direct.Store.Snapshot().Counts(); counts["callers"]+counts["callers.outcomes"] != 0 {
		t.Errorf("a silent caller is remembered: %v", counts)
	}
}
