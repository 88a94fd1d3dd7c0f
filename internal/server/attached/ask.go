package attached

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"muster/internal/gossip"
	"muster/internal/gossip/attach"
	"muster/internal/lib/codec"
	"muster/internal/lib/pace"
	"muster/internal/model"
	"muster/internal/server/lifecycle"
)

const (
	// keyTimeout is how long a client has to answer a keyring request, as in gossip.
	keyTimeout = 5 * time.Second
	// maxKeyCalls bounds the clients that one server asks at once.
	maxKeyCalls = 2048
	// allKeysTimeout is how long a server has to ask all of its clients.
	allKeysTimeout = time.Minute
)

// Probe reports whether an attached client answers before ctx ends. One that is between
// two servers is waited for, unless its agent has restarted.
func (h *Hub) Probe(ctx context.Context, boot model.Boot) bool {
	for {
		sighting, holders := h.find(boot)
		if sighting.Status != model.MemberAlive || sighting.Restarted {
			return false
		}
		// The latest holder is the likeliest to work.
		if len(holders) > 0 && h.probeThrough(ctx, holders[len(holders)-1], boot) {
			return true
		}
		if !pace.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
}

func (h *Hub) probeThrough(ctx context.Context, holder lifecycle.Holder, boot model.Boot) (answered bool) {
	var link *attach.Link
	if holder == ownHolder {
		h.mu.Lock()
		if c := h.clients[boot]; c != nil && !c.departed {
			link = c.Link
		}
		h.mu.Unlock()
	} else {
		h.rollMu.Lock()
		link = h.peers[holder]
		h.rollMu.Unlock()
	}
	return link != nil && link.Call(ctx, attach.KindProbe, boot, &answered) == nil && answered
}

// keyReplies is the answers of one server's clients. Nearly all say the same, so they are grouped.
type keyReplies []*keyGroup

type keyGroup struct {
	Reply   gossip.KeyReply
	NodeIDs []string
}

// Keyring has every live attached client carry out a request, and adds what they said to
// the LAN pool's report.
func (h *Hub) Keyring(ctx context.Context, request model.KeyRequest, report *model.KeyReport) {
	ctx, cancel := context.WithTimeout(ctx, allKeysTimeout)
	defer cancel()
	asked := map[string]string{} // names by node ID
	for _, m := range h.Members() {
		if m.Status == model.MemberAlive {
			asked[m.NodeID] = m.Name
		}
	}
	report.NumNodes += len(asked)
	h.rollMu.Lock()
	peers := slices.Collect(maps.Values(h.peers))
	h.rollMu.Unlock()

	replies := make([]keyReplies, len(peers)+1)
	var asking sync.WaitGroup
	for i, peer := range peers {
		asking.Go(func() { _ = peer.Call(ctx, attach.KindKeys, request, &replies[i]) }) // its clients then have no answer
	}
	replies[len(peers)] = h.askForKeys(ctx, request)
	asking.Wait()
	for _, group := range slices.Concat(replies...) {
		for _, nodeID := range group.NodeIDs {
			if name, waiting := asked[nodeID]; waiting {
				delete(asked, nodeID)
				group.Reply.AddTo(report, name)
			}
		}
	}
	for _, name := range asked {
		report.Messages[name] = "no answer"
	}
}

// askForKeys passes a keyring request to this server's own clients.
func (h *Hub) askForKeys(ctx context.Context, request model.KeyRequest) keyReplies {
	if h.lan.Ring().CheckManageable() != nil {
		return nil // they have not all proved the key
	}
	h.mu.Lock()
	clients := slices.DeleteFunc(slices.Collect(maps.Values(h.clients)), func(c *client) bool { return !c.heard || !h.checkKey(c) })
	h.mu.Unlock()
	groups := map[string]*keyGroup{} // guarded by mu
	var asking errgroup.Group
	asking.SetLimit(maxKeyCalls)
	for _, c := range clients {
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, keyTimeout)
			defer cancel()
			var reply attach.KeyReply
			if err := c.Call(ctx, attach.KindKeys, request, &reply); err != nil {
				return err
			}
			same := fmt.Sprintf("%x %s", reply.Keys, reply.Error)
			h.mu.Lock()
			defer h.mu.Unlock()
			c.proofs = reply.Proofs
			if groups[same] == nil {
				groups[same] = &keyGroup{Reply: reply.KeyReply}
			}
			groups[same].NodeIDs = append(groups[same].NodeIDs, c.member.NodeID)
			return nil
		})
	}
	_ = asking.Wait() // a client that failed is missing from the groups
	return slices.Collect(maps.Values(groups))
}

// answerPeer serves what another server asks of this one's clients, until the link ends.
func (h *Hub) answerPeer(link *attach.Link, serving *sync.WaitGroup) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for {
		m, err := link.Next()
		if err != nil {
			return
		}
		serving.Go(func() {
			if err := h.answer(ctx, link, m); err != nil {
				link.Close(err)
			}
		})
	}
}

func (h *Hub) answer(ctx context.Context, link *attach.Link, m attach.Message) error {
	switch m.Kind {
	case attach.KindProbe:
		var boot model.Boot
		if err := codec.Unmarshal(m.Body, &boot); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, lifecycle.ProbeTimeout)
		defer cancel()
		link.Reply(m, h.probeThrough(ctx, ownHolder, boot))
	case attach.KindKeys:
		var request model.KeyRequest
		if err := codec.Unmarshal(m.Body, &request); err != nil {
			return err
		}
		link.Reply(m, h.askForKeys(ctx, request))
	}
	return nil
}
