package aclmode

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"muster/internal/model"
)

// servers returns members of a cluster that advertise these modes.
func servers(modes ...Mode) (members []model.Member) {
	for i, mode := range modes {
		members = append(members, model.Member{
			Boot: model.Boot{NodeID: fmt.Sprint(i)}, ClusterID: "c", Status: model.MemberAlive, Server: &model.ServerInfo{ACLMode: uint8(mode)},
		})
	}
	return members
}

func voters(count int) (peers []model.Peer) {
	for i := range count {
		peers = append(peers, model.Peer{NodeID: fmt.Sprint(i), Voter: true})
	}
	return peers
}

func TestWhatTheServersHold(t *testing.T) {
	newcomers := servers(Deny, Off, Off)
	newcomers[1].ClusterID, newcomers[2].ClusterID = "", ""
	released := servers(0, 0, Off)
	released[0].ACLs, released[1].ACLs = true, true
	gone := servers(Off, Deny)
	gone[1].Status = model.MemberLeft
	for name, test := range map[string]struct {
		members []model.Member
		peers   []model.Peer
		want    Mode
	}{
		"no server":                  {[]model.Member{{ACLs: true}}, nil, 0},
		"one of three forgot":        {servers(Deny, Off, Deny), voters(3), Deny},
		"one of two forgot":          {servers(Allow, Deny), voters(2), Deny},
		"a round has just begun":     {servers(Deny, Allow, Allow), voters(3), Allow},
		"only one voter is seen yet": {servers(Deny), voters(3), Off},
		"a stricter non-voter":       {servers(Off, Deny), append(voters(1), model.Peer{NodeID: "1"}), Off},
		"newcomers do not count":     {newcomers, nil, Deny},
		"nor servers that left":      {gone, nil, Off},
		"servers of 0.1.0":           {released, nil, Allow},
		"a mode of a later release":  {servers(9), nil, Deny},
	} {
		if got := modeOfVoters(test.members, test.peers); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

// run starts an agent, shows it some servers, and returns its floor once it is saved.
func run(t *testing.T, opts Options, seen ...Mode) *Floor {
	t.Helper()
	floor, err := Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	floor.Follow(servers(seen...), nil, time.Time{})
	if err := floor.Save(); err != nil {
		t.Fatal(err)
	}
	return floor
}

func TestFloorAcrossRestarts(t *testing.T) {
	type start struct {
		own       Mode
		downgrade bool
		seen      []Mode
		want      Mode
	}
	for name, test := range map[string]struct {
		server bool
		starts []start
	}{
		"every server forgets": {true, []start{{Deny, false, nil, Deny}, {Off, false, []Mode{Off, Off, Off}, Deny}}},
		"a server learns":      {true, []start{{Allow, false, []Mode{Deny}, Deny}, {Allow, false, nil, Deny}}},
		"a deliberate change":  {true, []start{{Deny, false, nil, Deny}, {Off, true, []Mode{Deny}, Off}, {Off, false, []Mode{Off}, Off}}},
		"a client follows":     {false, []start{{Off, false, []Mode{Deny}, Deny}, {Off, false, nil, Deny}, {Off, false, []Mode{Allow}, Allow}}},
		"a stricter client":    {false, []start{{Deny, false, []Mode{Off}, Deny}}},
	} {
		file := filepath.Join(t.TempDir(), "acl-mode")
		for i, s := range test.starts {
			floor := run(t, Options{Own: s.own, Server: test.server, AllowDowngrade: s.downgrade, File: file}, s.seen...)
			if floor.Mode() != s.want || (floor.Objection() != nil) != (s.want > s.own) {
				t.Errorf("%s, start %d: the floor is %v, want %v (%v)", name, i, floor.Mode(), s.want, floor.Objection())
			}
		}
	}
}

func TestRestartedServerActsAtOnceAndKeepsOnlyWhatLasts(t *testing.T) {
	opts := Options{Own: Allow, Server: true, File: filepath.Join(t.TempDir(), "acl-mode")}
	run(t, opts)
	floor := run(t, opts)
	for i, step := range []struct {
		at               time.Duration
		seen, mode, kept Mode
	}{
		{0, Deny, Deny, Allow},
		{time.Second, Allow, Allow, Allow},
		{time.Hour, Deny, Deny, Allow},
		{time.Hour + settleTime, Deny, Deny, Deny},
		{2 * time.Hour, Allow, Deny, Deny},
	} {
		floor.Follow(servers(step.seen), nil, time.Time{}.Add(step.at))
		if floor.Mode() != step.mode || floor.Kept() != step.kept {
			t.Errorf("step %d: the floor is %v, and %v is kept", i, floor.Mode(), floor.Kept())
		}
	}
}

func TestDamagedFileOpensNothing(t *testing.T) {
	file := filepath.Join(t.TempDir(), "acl-mode")
	for _, text := range []string{"", "den"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(Options{Own: Off, File: file}); err == nil || !strings.Contains(err.Error(), file) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
