package peering

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"muster/internal/model"
	"muster/internal/state"
)

// An opening is one of the three messages with which each side learns what the other holds of
// its exports. Instances are compared only in the services whose sums differ.
type opening struct {
	Held      map[string]uint64            `cbor:",omitzero"` // 1: the sum of each imported service's digests
	Differing []string                     `cbor:",omitzero"` // 2: those of them that have changed
	Digests   map[string]map[uint64]uint64 `cbor:",omitzero"` // 3: their instances' digests, by key
}

// open tells the exporter what the peer holds.
func (s *stream) open(ctx context.Context, exports *exporter) error {
	here, peer := s.Store.Snapshot(), s.ref.Name
	held := heldSums(here, peer)
	theirs, err := s.exchange(ctx, opening{Held: held})
	if err != nil {
		return err
	}
	if len(theirs.Held) > model.MaxImportedServices {
		return model.ErrTooLarge.Errorf("the peer claims to hold more than %d services", model.MaxImportedServices)
	}
	differing := exports.compare(theirs.Held)
	if theirs, err = s.exchange(ctx, opening{Differing: differing}); err != nil {
		return err
	}
	digests := map[string]map[uint64]uint64{}
	for _, name := range theirs.Differing {
		if _, isHeld := held[name]; isHeld && digests[name] == nil {
			digests[name] = here.ImportedDigests(peer, name)
		}
	}
	if theirs, err = s.exchange(ctx, opening{Digests: digests}); err != nil {
		return err
	}
	for _, name := range differing {
		exports.assume(name, theirs.Digests[name])
	}
	return nil
}

// exchange sends and receives at once, since both sides' messages may be larger than TCP buffers.
func (s *stream) exchange(ctx context.Context, ours opening) (*opening, error) {
	var sending errgroup.Group
	sending.Go(func() error { return s.send(message{Opening: &ours}) })
	theirs, err := s.receive(ctx)
	if err == nil && theirs.Opening == nil {
		err = errOutOfTurn
	}
	if err != nil {
		s.conn.close()
		_ = sending.Wait()
		return nil, err
	}
	return theirs.Opening, sending.Wait()
}

func heldSums(s *state.Snapshot, peer string) map[string]uint64 {
	held := map[string]uint64{}
	for _, service := range s.ImportedServices(peer) {
		held[strings.ToLower(service.Name)] = sumOf(service.Digest, s.ImportedDigests(peer, service.Name))
	}
	return held
}

func sumOf(service uint64, instances map[uint64]uint64) uint64 {
	for _, digest := range instances {
		service += digest
	}
	return service
}
