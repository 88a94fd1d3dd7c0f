package state

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

type note struct {
	ID, Name, Author, Text string
	model.Indexes
}

// declareNotes adds a collection to the format for the length of one test.
func declareNotes(t *testing.T) (*Collection[note], lookup[note]) {
	oldTables, oldTombstones, oldCommands := tables, allTombstones, maps.Clone(commands)
	t.Cleanup(func() { tables, allTombstones, commands = oldTables, oldTombstones, oldCommands })
	byAuthor := newLookup("notes.authors", func(n *note) string { return n.Author })
	return newCollection(schema[note]{
		table: "notes", command: "note", level: Level, noun: "note", topic: Topic{"notes", ""},
		id:      func(n *note) *string { return &n.ID },
		indexes: func(n *note) *model.Indexes { return &n.Indexes },
		name:    func(n *note) string { return n.Name },
		lookups: []lookup[note]{byAuthor}, replicated: true,
	}), byAuthor
}

func TestACollectionKeepsItsLookupsStampsAndTopicInStep(t *testing.T) {
	notes, byAuthor := declareNotes(t)
	log := storeAt(t, Level)
	now := log.Store.Snapshot
	set := func(w RecordWrite[note]) (*note, error) { return notes.Set.Submit(t.Context(), log, w) }

	made, err := set(RecordWrite[note]{Record: note{ID: "A", Name: "First", Author: "Ann"}, Create: true})
	require.NoError(t, err)
	require.Equal(t, "a", made.ID)
	require.Equal(t, made, notes.ByName(now(), "FIRST"))
	require.Equal(t, []string{"a"}, byAuthor.ids(now(), "ann"))

	_, err = set(RecordWrite[note]{Record: note{ID: "b", Name: "first"}, Create: true})
	require.EqualError(t, err, `Invalid Note: A Note with Name "first" already exists`)
	_, err = set(RecordWrite[note]{Record: note{ID: "b", Name: "second"}})
	require.ErrorIs(t, err, model.ErrNotFound)
	_, err = set(RecordWrite[note]{Record: note{ID: "a", Name: "First", Author: "Ann"}})
	require.NoError(t, err)
	require.Equal(t, made.ModifyIndex, now().LastIndex(), "the same content is no change")

	edit := RecordWrite[note]{Record: note{ID: "a", Name: "Renamed", Author: "Bob"}, CAS: &made.ModifyIndex}
	edited, err := set(edit)
	require.NoError(t, err)
	require.Equal(t, model.Indexes{CreateIndex: made.CreateIndex, ModifyIndex: made.ModifyIndex + 1}, edited.Indexes)
	require.Equal(t, edited.ModifyIndex, now().Index(notes.Topic()))
	require.Nil(t, notes.ByName(now(), "first"))
	require.Empty(t, byAuthor.ids(now(), "ann"))
	_, err = set(edit)
	require.ErrorIs(t, err, model.ErrConflict)

	_, err = notes.Delete.Submit(t.Context(), log, "A")
	require.NoError(t, err)
	require.Empty(t, byAuthor.ids(now(), "bob"))
	require.Equal(t, edited.ModifyIndex+1, now().Index(notes.Topic()))
	changes, complete := notes.Since(now(), edited.ModifyIndex)
	require.True(t, complete)
	require.Equal(t, Changes[note]{Deleted: []string{"a"}}, changes)
	_, err = notes.Delete.Submit(t.Context(), log, "a")
	require.ErrorIs(t, err, model.ErrNotFound)
}

// Few IDs and names, so that they are often reused and swapped.
func TestACopyOfACollectionFollowsAnyChanges(t *testing.T) {
	notes, _ := declareNotes(t)
	primary, secondary := storeAt(t, Level), storeAt(t, Level)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() string { return fmt.Sprint(random.IntN(5)) }
	content := func(s *Snapshot) (lines []string) {
		for _, n := range notes.All(s) {
			lines = append(lines, fmt.Sprint(n.ID, n.Name, n.Text, notes.ByName(s, n.Name).ID))
		}
		return lines
	}
	var have uint64
	for step := range 1000 {
		switch s := primary.Store.Snapshot(); random.IntN(6) {
		case 0, 1:
			_, _ = notes.Set.Submit(t.Context(), primary, RecordWrite[note]{Record: note{ID: pick(), Name: pick(), Text: pick()}, Create: true})
		case 2:
			_, _ = notes.Delete.Submit(t.Context(), primary, pick())
		case 3:
			_, err := Collect.Submit(t.Context(), primary, s.LastIndex())
			require.NoError(t, err)
		default:
			changes, isDelta := notes.Since(s, have)
			if !isDelta {
				changes.Records = notes.All(s)
			}
			sent, err := changes.Encode()
			require.NoError(t, err)
			require.NoError(t, notes.StoreCopy(t.Context(), secondary, secondary.Store.Snapshot(), sent, !isDelta))
			require.Equal(t, content(s), content(secondary.Store.Snapshot()), "step %d", step)
			have = s.LastIndex()
		}
	}
}

type proposerFunc func(Proposal) (any, error)

func (f proposerFunc) Propose(_ context.Context, p Proposal) (any, error) { return f(p) }

func TestCopiedRecordsAreSplitIntoEntriesByCountAndSize(t *testing.T) {
	notes, _ := declareNotes(t)
	entriesFor := func(count, size int) (entries int) {
		var changes Changes[note]
		for i := range count {
			changes.Records = append(changes.Records, &note{ID: fmt.Sprint(i), Text: strings.Repeat("x", size)})
		}
		sent, err := changes.Encode()
		require.NoError(t, err)
		counter := proposerFunc(func(Proposal) (any, error) {
			entries++
			return struct{}{}, nil
		})
		require.NoError(t, notes.StoreCopy(t.Context(), counter, NewStore().Snapshot(), sent, true))
		return entries
	}
	require.Equal(t, 0, entriesFor(0, 0))
	require.Equal(t, 1, entriesFor(copiedRecordsPerEntry, 1))
	require.Equal(t, 2, entriesFor(copiedRecordsPerEntry+1, 1))
	require.Equal(t, 2, entriesFor(4, copiedBytesPerEntry/3))
	require.Equal(t, 2, entriesFor(2, copiedBytesPerEntry+1))
}

func TestSubmitRefusesAResultOfAnotherType(t *testing.T) {
	wrong := proposerFunc(func(Proposal) (any, error) { return "yes", nil })
	_, err := Policies.Delete.Submit(t.Context(), wrong, "a")
	require.EqualError(t, err, "the result of acl.policy.delete is a string, not a bool")
}
