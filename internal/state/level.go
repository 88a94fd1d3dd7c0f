package state

import "muster/internal/model"

// Level is the newest format level that this build can hold. Release 0.1.0 is level 1.
//
// A state has a level too, which only rises. The leader raises it with one command
// once every server advertises the new level, and an older build can then no longer
// open the data. Until then nothing may be stored that an older build would not store:
//
//   - A new command is declared with commandAt.
//   - A new field of a stored type is tagged `cbor:",omitzero" level:"2"`. A proposal
//     in which it is set needs that level, whichever command carries it.
//   - A change to what a released command does, or a write to a new table or topic,
//     goes under `if tx.Level() >= 2`.
//   - What existing records need at the new level, such as an index, goes in migrations.
const Level = 2

// Level returns the level that a build needs to hold this state.
func (s *Snapshot) Level() int { return max(1, s.Generation) }

// migrations holds what is done to a state as it reaches each level.
var migrations = map[int]func(*Mutation){
	2: func(tx *Mutation) {
		tx.stepClock(0)
		tx.clampTokenTimes()
		tx.indexMesh()
	},
}

// RaiseLevel brings the state to a level, unless it is there already.
var RaiseLevel = commandAt(2, "level.raise", func(tx *Mutation, level int) (struct{}, error) {
	tx.raiseLevel(level)
	return struct{}{}, nil
})

func (tx *Mutation) raiseLevel(to int) {
	for level := tx.Level() + 1; level <= to; level++ {
		tx.Generation = level
		if migrate := migrations[level]; migrate != nil {
			migrate(tx)
		}
	}
}

// Admit returns model.ErrUnsupported if a proposal needs a level that the state has not reached.
func (s *Snapshot) Admit(p Proposal) error {
	if p.Level > s.Level() {
		return model.ErrUnsupported.Errorf("this request (%s) is not available until every server is upgraded", p.Command)
	}
	return nil
}
