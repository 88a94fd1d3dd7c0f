package aclmode

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"muster/internal/lib/disk"
	"muster/internal/model"
)

// Options describe an agent.
type Options struct {
	Own    Mode
	Server bool
	// AllowDowngrade makes the agent's own mode its floor, whatever it has been.
	AllowDowngrade bool
	File           string // empty keeps the floor in memory
}

// settleTime is how long a restarted server must see a stricter mode before it saves it. Just
// after a join, gossip can still show what the others advertised before ACLs were relaxed.
const settleTime = 3 * time.Second

// Floor is the laxest mode that an agent may act on. One goroutine may call Follow,
// FollowState and Save, and any may call the rest.
type Floor struct {
	opts Options
	mode atomic.Uint32
	kept atomic.Uint32

	relaxed atomic.Bool // ACLs were turned off on purpose
	exposed atomic.Bool // they were not, and the state holds ACL records

	saved     Mode      // zero if there is no file
	restarted bool      // an earlier run saved a floor
	risen     time.Time // since when mode has been above kept
}

// Open reads the floor that the agent had when it last ran.
func Open(opts Options) (*Floor, error) {
	f := &Floor{opts: opts}
	text, err := os.ReadFile(opts.File)
	switch at := slices.Index(names[:], strings.TrimSpace(string(text))); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, err
	case at < int(Off):
		return nil, fmt.Errorf("%s must hold off, allow or deny", opts.File)
	default:
		f.saved, f.restarted = Mode(at), true
	}
	f.set(f.saved, f.saved)
	f.relaxed.Store(opts.AllowDowngrade || f.saved == Off)
	return f, nil
}

func (f *Floor) set(mode, kept Mode) {
	if f.opts.AllowDowngrade {
		mode, kept = Off, Off
	}
	f.kept.Store(uint32(max(kept, f.opts.Own)))
	f.mode.Store(uint32(max(mode, kept, f.opts.Own)))
}

// Mode returns the floor, which is never below the agent's own mode.
func (f *Floor) Mode() Mode {
	if f.exposed.Load() {
		return Deny // the state does not say which default_policy it had
	}
	return Mode(f.mode.Load())
}

// Kept returns the floor that is saved and advertised. It may follow Mode by settleTime.
func (f *Floor) Kept() Mode { return Mode(f.kept.Load()) }

// Follow updates the floor from the LAN's members and a server's Raft configuration. A server's
// saved floor only rises. A client's also falls with the servers', so that relaxing ACLs needs no
// setting on clients.
func (f *Floor) Follow(members []model.Member, peers []model.Peer, now time.Time) {
	mode, kept := modeOfVoters(members, peers), f.Kept()
	if !f.opts.Server {
		if mode != 0 {
			f.set(mode, mode)
		}
		return
	}
	if Mode(f.mode.Load()) == kept {
		f.risen = now
	}
	if !f.restarted || now.Sub(f.risen) >= settleTime {
		kept = max(kept, mode)
	}
	f.set(mode, kept)
}

// Save writes the floor for the next run, if it has changed. The file says "off" only
// where ACLs were turned off on purpose.
func (f *Floor) Save() error {
	mode := f.Kept()
	if f.opts.File == "" || mode == f.saved || mode == Off && f.saved == 0 && !f.relaxed.Load() {
		return nil
	}
	if err := disk.WriteFile(f.opts.File, []byte(mode.String()+"\n")); err != nil {
		return err
	}
	f.saved = mode
	return nil
}

// Objection returns an error if the agent's settings are laxer than its floor. The error says what
// to change.
func (f *Floor) Objection() error {
	if f.exposed.Load() {
		return ErrExposed
	}
	floor := f.Mode()
	if floor == f.opts.Own {
		return nil
	}
	return fmt.Errorf("this agent has %s, and its datacenter has had %s: restart it with that, or with acl.allow_downgrade = true to relax ACLs on purpose",
		f.opts.Own.Settings(), floor.Settings())
}
