// Package history holds what the fault tester's clients saw, and judges it.
// It does no I/O apart from drawing a failure.
package history

import (
	"errors"
	"io"
	"time"
)

// History is everything observed in one run. Times count from its start.
type History struct {
	Ops       []Op
	Tenures   []Tenure
	Sightings []Sighting
	Digests   []Digest
	// Snapshots are the saves, restores and clears. Each has one step, and acts on every group of keys.
	Snapshots []Op
	Moves     []Move
	Absences  []Absence
	Lookups   []Lookup
	Tokens    []Token

	MeshRequests []MeshRequest
}

// Check returns every promise that the history breaks. If its operations are not
// linearizable, it draws the first group of keys that shows it, as HTML, to picture.
func (h *History) Check(picture io.Writer) error {
	_, diverged := h.CompareDigests()
	tenures := h.undisturbedTenures()
	return errors.Join(
		linearizable(h.Ops, h.Snapshots, picture), appliedOnce(h.Ops), exclusive(tenures), fenced(tenures),
		monotonic(h.Sightings), diverged, h.resolved(), refused(h.RevokedTokens()),
	)
}

// A Tenure is a time throughout which a session certainly held the lock: its
// acquire had returned, its release was not sent, and it was still alive afterwards.
type Tenure struct {
	Session  string
	Call     time.Duration // when its acquire was sent
	From, To time.Duration
	Fence    uint64 // the key's ModifyIndex from that acquire, or 0 if it was not read
}

// A Sighting is one answer to a watcher's blocking query.
type Sighting struct {
	Watcher string
	At      time.Duration
	Index   uint64
}

// A Digest is the hash of one server's state just after a Raft entry.
type Digest struct {
	Server  string
	History string
	Index   uint64
	Hash    string
}

// A Move is a request to give the service a new address. It may have failed.
type Move struct {
	Address string
	Call    time.Duration
}

// An Absence is a time in which an agent may rightly not know the service.
type Absence struct{ From, To time.Duration }

// A Lookup is a DNS answer for the service, other than SERVFAIL.
type Lookup struct {
	Via       string
	Return    time.Duration
	Addresses []string
}

// A Token was made after Created and deleted before Deleted.
type Token struct {
	Accessor, Secret string
	Created, Deleted time.Duration
	Uses             []TokenUse
}

// A TokenUse is a consistent read under a token whose deletion had been acknowledged.
type TokenUse struct {
	Via      string
	Call     time.Duration
	Accepted bool
}
