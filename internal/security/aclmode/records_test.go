package aclmode

import (
	"errors"
	"path/filepath"
	"testing"
)

func TestACLRecordsAreServedWithACLsOffOnlyOnPurpose(t *testing.T) {
	type start struct {
		own                Mode
		downgrade, records bool
		seen               []Mode // zero is off on purpose, or a server of 0.1.0
		exposed            bool
	}
	forgot := start{own: Off, records: true, seen: []Mode{Off, Off, Off}, exposed: true}
	serves := start{own: Off, records: true, seen: []Mode{Off, Off, Off}}
	for name, starts := range map[string][]start{
		"every server forgets":         {forgot, forgot, {own: Allow, records: true}},
		"a deliberate change":          {forgot, {own: Off, downgrade: true}, serves},
		"most servers have decided":    {{own: Off, records: true, seen: []Mode{Off, 0, 0}}, serves},
		"one server has decided":       {{own: Off, records: true, seen: []Mode{Off, Off, 0}, exposed: true}, forgot},
		"an upgrade before any tokens": {{own: Off, seen: []Mode{Off, 0, 0}}, forgot},
	} {
		file := filepath.Join(t.TempDir(), "acl-mode")
		for i, s := range starts {
			floor := run(t, Options{Own: s.own, Server: true, AllowDowngrade: s.downgrade, File: file}, s.seen...)
			floor.FollowState(s.records, servers(s.seen...), voters(3))
			if err := floor.Save(); err != nil {
				t.Fatal(err)
			}
			if errors.Is(floor.Objection(), ErrExposed) != s.exposed || (floor.Mode() == Deny) != s.exposed {
				t.Errorf("%s, start %d: the floor is %v (%v)", name, i, floor.Mode(), floor.Objection())
			}
			if onPurpose := s.own == Off && (s.downgrade || s.records && !s.exposed); (floor.Advertised() == 0) != onPurpose {
				t.Errorf("%s, start %d: %d is advertised", name, i, floor.Advertised())
			}
		}
	}
}
