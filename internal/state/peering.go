package state

import (
	"time"

	"muster/internal/model"
)

var (
	peerings       = newTable[*model.Peering]("peerings") // by name
	peeringSecrets = newTable[PeeringSecrets]("peerings.secrets")
	// peersHeard has a recent time at which each peer was heard from. It has no topic, and is
	// there so that a new leader can tell how old the imports are.
	peersHeard = newTable[time.Time]("peerings.heard")
)

// PeeringSecrets prove the dialling side to the other, which keeps only their hashes.
type PeeringSecrets struct {
	Token  string // from the token; the dialled side forgets it at its first use
	Stream string // chosen by the dialling side
}

// PeeringsTopic is the topic of Peerings.
func PeeringsTopic() Topic { return Topic{"peerings", ""} }

// PeeringTopic is the topic of Peering.
func PeeringTopic(name string) Topic { return Topic{"peering", fold(name)} }

// Peerings returns every peering, by name.
func (s *Snapshot) Peerings() []*model.Peering { return peerings.values(s, "") }

// Peering returns the peering with a name in any case, or nil.
func (s *Snapshot) Peering(name string) *model.Peering { return peerings.get(s, fold(name)) }

// PeeringByID returns the peering with an ID, or nil.
func (s *Snapshot) PeeringByID(id string) *model.Peering {
	for _, peering := range peerings.scan(s, "") {
		if peering.ID == id {
			return peering
		}
	}
	return nil
}

// PeeringSecrets returns the secrets of the named peering.
func (s *Snapshot) PeeringSecrets(name string) PeeringSecrets { return peeringSecrets.get(s, name) }

// PeerHeard returns a recent time at which the named peer was heard from, or the zero time.
func (s *Snapshot) PeerHeard(name string) time.Time { return peersHeard.get(s, name) }

// A PeeringWrite is a peering with its secrets.
type PeeringWrite struct {
	Peering model.Peering
	Secrets PeeringSecrets
}

// OfferPeering stores the secret of a new token, in place of any unused one. A stream that
// is running goes on until the token is used.
var OfferPeering = commandAt(2, "peering.offer", func(tx *Mutation, w PeeringWrite) (*model.Peering, error) {
	peering, secrets := w.Peering, w.Secrets
	if err := tx.CheckPeeringName(peering.Name, false); err != nil {
		return nil, err
	}
	peering.State = model.PeeringPending
	if old := tx.Peering(peering.Name); old != nil && !old.State.Ended() {
		peering = *old
		peering.Meta = w.Peering.Meta
		secrets.Stream = tx.PeeringSecrets(old.Name).Stream
	}
	peeringSecrets.put(tx, peering.Name, secrets)
	tx.putPeering(peering)
	return tx.Peering(peering.Name), nil
})

// EstablishPeering stores the dialling side of a peering whose token the peer has accepted.
var EstablishPeering = commandAt(2, "peering.establish", func(tx *Mutation, w PeeringWrite) (struct{}, error) {
	peering := w.Peering
	if err := tx.CheckPeeringName(peering.Name, true); err != nil {
		return struct{}{}, err
	}
	if old := tx.Peering(peering.Name); old != nil && old.PeerID != peering.PeerID {
		tx.dropImports(old.Name)
	}
	peering.State, peering.Dials = model.PeeringEstablishing, true
	peeringSecrets.put(tx, peering.Name, w.Secrets)
	peersHeard.put(tx, peering.Name, tx.now)
	tx.putPeering(peering)
	return struct{}{}, nil
})

// CheckPeeringName returns an error unless a peering that dials, or is dialled, can have the name.
func (s *Snapshot) CheckPeeringName(name string, dials bool) error {
	old := s.Peering(name)
	switch {
	case old == nil && peerings.len(s) >= model.MaxPeerings:
		return model.ErrInvalid.Errorf("this datacenter has %d peerings, which is the limit", model.MaxPeerings)
	case old == nil || old.State == model.PeeringTerminated:
		return nil
	case old.State == model.PeeringDeleting:
		return model.ErrConflict.Errorf("the peering %q is being deleted: try again in a few seconds", name)
	case old.Dials && !dials:
		return model.ErrInvalid.Errorf("the peering %q was established with the peer's token: make a new token there, or delete the peering first", name)
	case !old.Dials && dials:
		return model.ErrInvalid.Errorf("a token was made here for the peering %q: use it in the other cluster, or delete the peering first", name)
	}
	return nil
}

// A TokenUse is a dialling peer's first call.
type TokenUse struct {
	ID, PeerID string
	Secrets    PeeringSecrets // hashed
	Remote     model.PeerCluster
}

// ErrTokenSpent refuses a peering token that is not the current one.
var ErrTokenSpent = model.ErrInvalid.Errorf("the peering token has been used, or replaced by a newer one: generate another")

// UsePeeringToken spends a token, and gives the peering to the holder of a stream secret.
var UsePeeringToken = commandAt(2, "peering.use-token", func(tx *Mutation, use TokenUse) (struct{}, error) {
	old := tx.PeeringByID(use.ID)
	if old == nil || old.Dials || use.Secrets.Token == "" || tx.PeeringSecrets(old.Name).Token != use.Secrets.Token {
		return struct{}{}, ErrTokenSpent
	}
	peering := *old
	if !old.Remote.IsSame(&use.Remote) {
		tx.dropImports(old.Name)
		peering.Remote = use.Remote
	}
	peering.PeerID = use.PeerID
	peering.State, peering.Failure, peering.Heard = model.PeeringEstablishing, "", time.Time{}
	peeringSecrets.put(tx, peering.Name, PeeringSecrets{Stream: use.Secrets.Stream})
	peersHeard.put(tx, peering.Name, tx.now)
	tx.putPeering(peering)
	return struct{}{}, nil
})

// A StreamRef names a peering as a stream knew it, so that a late command of that stream cannot
// touch one that has been established anew.
type StreamRef struct{ Name, ID, PeerID string }

// StreamOf returns the reference for a peering's stream.
func StreamOf(p *model.Peering) StreamRef { return StreamRef{p.Name, p.ID, p.PeerID} }

// Streamed returns the peering that a stream serves, or nil.
func (s *Snapshot) Streamed(ref StreamRef) *model.Peering {
	if peering := s.Peering(ref.Name); peering != nil && StreamOf(peering) == ref {
		return peering
	}
	return nil
}

// A StreamReport says whether a peering's stream works.
type StreamReport struct {
	Stream  StreamRef
	Heard   time.Time
	Failure string // empty if it works
}

// ReportStream makes a peering active or failing.
var ReportStream = commandAt(2, "peering.report", func(tx *Mutation, report StreamReport) (struct{}, error) {
	old := tx.Streamed(report.Stream)
	if old == nil || old.State.Ended() {
		return struct{}{}, nil
	}
	peersHeard.put(tx, old.Name, report.Heard)
	peering := *old
	peering.State, peering.Failure, peering.Heard = model.PeeringActive, "", time.Time{}
	if report.Failure != "" {
		peering.State, peering.Failure, peering.Heard = model.PeeringFailing, report.Failure, report.Heard
	}
	tx.putPeering(peering)
	return struct{}{}, nil
})

// DeletePeering ends the named peering at once. Its record stays until the leader has tried to tell the peer.
var DeletePeering = commandAt(2, "peering.delete", func(tx *Mutation, name string) (struct{}, error) {
	old := tx.Peering(name)
	switch {
	case old == nil || old.State == model.PeeringDeleting:
	case old.State == model.PeeringPending || old.State == model.PeeringTerminated:
		tx.removePeering(old.Name)
	default:
		tx.dropImports(old.Name)
		peering := *old
		peering.State, peering.DeletedAt, peering.Failure, peering.Heard = model.PeeringDeleting, tx.now, "", time.Time{}
		secrets := tx.PeeringSecrets(old.Name)
		if !old.Dials {
			secrets.Token = ""
		}
		peeringSecrets.put(tx, old.Name, secrets)
		tx.putPeering(peering)
	}
	return struct{}{}, nil
})

// EndPeering records that a stream has ended for good. It removes a peering that was deleted
// here. Any other was deleted by the peer, and stays as terminated.
var EndPeering = commandAt(2, "peering.end", func(tx *Mutation, ref StreamRef) (struct{}, error) {
	old := tx.Streamed(ref)
	switch {
	case old == nil:
	case old.State == model.PeeringDeleting:
		tx.removePeering(old.Name)
	default:
		tx.dropImports(old.Name)
		peering := *old
		peering.State, peering.Failure, peering.Heard = model.PeeringTerminated, "", time.Time{}
		peering.Remote = model.PeerCluster{Datacenter: old.Remote.Datacenter}
		// A token that was made to establish the peering anew stays good.
		if token := tx.PeeringSecrets(old.Name).Token; token != "" && !old.Dials {
			peering.State, peering.PeerID, peering.Remote = model.PeeringPending, "", model.PeerCluster{}
			peeringSecrets.put(tx, old.Name, PeeringSecrets{Token: token})
		} else {
			peeringSecrets.delete(tx, old.Name)
		}
		tx.putPeering(peering)
	}
	return struct{}{}, nil
})

func (tx *Mutation) putPeering(peering model.Peering) {
	old := tx.Peering(peering.Name)
	peering.Indexes, peering.DomainIndex = model.Indexes{}, tx.index()
	if old != nil && old.Remote.TrustDomain == peering.Remote.TrustDomain {
		peering.DomainIndex = old.DomainIndex
	}
	if old != nil && old.ID == peering.ID {
		peering.Indexes = old.Indexes
		if encodeAlike(old, &peering) {
			return
		}
	}
	peering.Indexes = tx.stamp(peering.Indexes)
	peerings.put(tx, peering.Name, &peering)
	tx.touch(PeeringTopic(peering.Name))
	tx.touch(PeeringsTopic())
}

func (tx *Mutation) removePeering(name string) {
	peerings.delete(tx, name)
	peeringSecrets.delete(tx, name)
	peersHeard.delete(tx, name)
	tx.retire(PeeringTopic(name))
	tx.touch(PeeringsTopic())
}
