package gossip

import (
	"cmp"
	"context"
	"slices"

	"muster/internal/model"
)

const (
	membersAsked = 3
	// maxAbout keeps a hello within its size.
	maxAbout = 32
)

// AskWhoLeft returns those of the nodes that other members saw leave. Gossip never
// tells a new member about dead ones, so a server that was down when a node left has to
// ask. Answered is false if no member answered one of the questions.
func (p *Pool) AskWhoLeft(ctx context.Context, nodeIDs []string) (left []string, answered bool) {
	peers := p.longestRunning(membersAsked)
	for about := range slices.Chunk(nodeIDs, maxAbout) {
		replies := dialAll(peers, func(m model.Member) *hello {
			conn, theirs, err := p.transport.dial(ctx, m.Addr.String(), purpose{probe: true, about: about})
			if err != nil {
				return nil
			}
			conn.Close()
			if theirs.Boot != m.Boot {
				return nil
			}
			return &theirs
		})
		replies = slices.DeleteFunc(replies, func(h *hello) bool { return h == nil })
		if len(replies) == 0 {
			return left, false
		}
		for _, id := range about {
			if slices.ContainsFunc(replies, func(h *hello) bool { return slices.Contains(h.Left, id) }) {
				left = append(left, id)
			}
		}
	}
	return left, true
}

// longestRunning returns the live members that started first, which have seen the most
// departures.
func (p *Pool) longestRunning(count int) []model.Member {
	peers := p.view.Load().peers()
	p.mu.Lock()
	defer p.mu.Unlock()
	peers = slices.DeleteFunc(peers, func(m model.Member) bool { return p.roster.boots[m.Boot] == nil })
	slices.SortFunc(peers, func(a, b model.Member) int {
		return cmp.Compare(p.roster.boots[a.Boot].started, p.roster.boots[b.Boot].started)
	})
	return peers[:min(len(peers), count)]
}

// left returns those of the nodes that this agent lists as having left.
func (v *memberView) left(nodeIDs []string) []string {
	return slices.DeleteFunc(nodeIDs[:min(len(nodeIDs), maxAbout)], func(id string) bool { return v.byNode[id].Status != model.MemberLeft })
}
