package migrate

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"

	"muster/internal/migrate/consul"
	"muster/internal/model"
)

// Consul's leader removes or fails the node of an agent that has gone, and does so again every
// minute. It also removes any node that has a serfHealth check and no agent. So a node of Muster's
// is two nodes in Consul, neither with an ID:
//
//   - a stand-in, NAME-muster, has its services and checks, and the leader never touches it;
//   - a bare node, NAME, answers lookups of the node while no agent of Consul's has that name.
//
// Pruning the old agent from gossip would end those removals, but an agent that comes back soon
// after a prune is not marked alive.
const (
	standInSuffix   = "-muster"
	standInLiveness = "musterHealth" // in place of serfHealth
)

// An exporter shows Muster's own nodes in Consul's catalog. It compares them with what it reads
// there, so it also mends what others have changed.
type exporter struct {
	mirror   *nodeMirror
	observed map[string]*model.NodeDetail // the mirror's nodes in Consul, by lower-case name

	mu sync.Mutex
	// sent has the digests of services as they were written, by node and ID, since an older
	// Consul does not give every field back.
	sent map[string]map[string]string
}

func newExporter(mirror *nodeMirror) *exporter {
	return &exporter{mirror: mirror, observed: map[string]*model.NodeDetail{}, sent: map[string]map[string]string{}}
}

// observe replaces some or all of the observed nodes, and has those that they stand for judged again.
func (e *exporter) observe(ids []string, mirrored []*model.NodeDetail, all bool) {
	if all {
		ids = append(keysOf(e.observed), ids...)
	}
	for _, id := range ids {
		if old := e.observed[id]; old != nil {
			e.mirror.dirty[standsFor(old)] = true
			delete(e.observed, id)
		}
		e.mirror.dirty[strings.TrimSuffix(id, standInSuffix)] = true
	}
	for _, detail := range mirrored {
		e.observed[strings.ToLower(detail.Node.Name)] = detail
		e.mirror.dirty[standsFor(detail)] = true
	}
}

func standsFor(detail *model.NodeDetail) string {
	return strings.ToLower(detail.Node.Meta[consul.MirrorMark])
}

// export brings Consul in line for some nodes, and returns how many it changed.
func (e *exporter) export(ctx context.Context, pairs []Pair) (written int, _ error) {
	err := consul.Each(ctx, pairs, func(ctx context.Context, _ int, pair Pair) error {
		changed, err := e.exportNode(ctx, pair)
		e.mu.Lock()
		defer e.mu.Unlock()
		if changed {
			written++
			e.mirror.unread[pair.ID], e.mirror.unread[pair.ID+standInSuffix] = true, true
		}
		if consul.IsRefusal(err) {
			e.mirror.clashes[pair.ID] = model.Refusal{Kind: model.ImportNodes, Name: pair.Name(), Reason: "Consul does not take it: " + err.Error()}
			return nil
		}
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("cannot write nodes to Consul: %w", err)
	}
	return written, nil
}

// shown returns what Consul is to show of a node, or nil. A node without an agent that Consul
// has too, or has deleted, is Consul's there.
func shown(pair Pair) *model.NodeDetail {
	if pair.Muster == nil || !pair.moved() && (pair.Consul != nil || pair.Status.Digest != "") {
		return nil
	}
	return pair.Muster.Node
}

// exportNode writes the stand-in first, since callers depend on it.
func (e *exporter) exportNode(ctx context.Context, pair Pair) (changed bool, err error) {
	from, want, name := e.mirror.From, shown(pair), pair.ID+standInSuffix
	standIn, bare := e.observed[name], e.observed[pair.ID]
	taken := e.mirror.source[name] != nil || standIn != nil && standsFor(standIn) != pair.ID
	switch wanted := want != nil && len(want.Services) > 0; {
	case wanted && taken:
		return false, fmt.Errorf("%w: another node there is named %s", consul.ErrRefused, name)
	case wanted:
		changed, err = e.writeStandIn(ctx, pair.ID, want, standIn)
	case standIn != nil && !taken:
		e.mu.Lock()
		delete(e.sent, pair.ID)
		e.mu.Unlock()
		changed, err = true, from.RemoveNode(ctx, standIn.Node.Name)
	}
	switch {
	case err != nil, pair.Consul != nil, bare != nil && standsFor(bare) != pair.ID:
		return changed, err
	case want == nil && bare != nil:
		return true, from.RemoveNode(ctx, bare.Node.Name)
	case want != nil && (bare == nil || !marked(want.Node, "").Equal(bare.Node)):
		return true, from.PutBareNode(ctx, marked(want.Node, ""))
	}
	return changed, nil
}

// marked returns a node as the mirror writes it.
func marked(node *model.Node, suffix string) *model.Node {
	meta := map[string]string{}
	maps.Copy(meta, node.Meta)
	meta[consul.MirrorMark] = node.Name
	return &model.Node{Name: node.Name + suffix, Address: node.Address, TaggedAddresses: node.TaggedAddresses, Meta: meta}
}

// writeStandIn sends what differs. A service comes in one write with its checks, and after the
// node's, so it never looks healthy for lack of them.
func (e *exporter) writeStandIn(ctx context.Context, id string, want, have *model.NodeDetail) (changed bool, _ error) {
	from, node := e.mirror.From, marked(want.Node, standInSuffix)
	if have == nil {
		have = &model.NodeDetail{Node: &model.Node{}}
	}
	services, checks := map[string]string{}, map[string]*model.Check{} // what is left in them is surplus
	for _, service := range have.Services {
		services[service.ID] = consul.ServiceDigest(service)
	}
	for _, check := range have.Checks {
		checks[check.ID] = check
	}
	differing := map[string][]*model.Check{} // by service ID
	for _, check := range want.Checks {
		check = &model.Check{ID: check.ID, Name: check.Name, Status: check.Status, Notes: check.Notes, Output: check.Output, ServiceID: check.ServiceID}
		if check.ID == model.SerfCheckID {
			check.ID = standInLiveness
		}
		if old := checks[check.ID]; old == nil || !old.Equal(check) {
			differing[check.ServiceID] = append(differing[check.ServiceID], check)
		}
		delete(checks, check.ID)
	}
	if !node.Equal(have.Node) || len(differing[""]) > 0 {
		changed = true
		if err := from.Register(ctx, node, nil, differing[""]); err != nil {
			return changed, err
		}
	}
	sent := e.sentTo(id)
	var refusal error // one service that Consul refuses does not hold the others up
	for _, service := range want.Services {
		digest := consul.ServiceDigest(service)
		observed, present := services[service.ID]
		delete(services, service.ID)
		if present && (observed == digest || sent[service.ID] == digest) && len(differing[service.ID]) == 0 {
			continue
		}
		changed = true
		switch err := from.Register(ctx, node, service, differing[service.ID]); {
		case consul.IsRefusal(err):
			refusal = fmt.Errorf("its service %s: %w", service.ID, err)
		case err != nil:
			return changed, err
		default:
			sent[service.ID] = digest
		}
	}
	for serviceID := range services {
		delete(sent, serviceID)
		if err := from.Deregister(ctx, node.Name, "ServiceID", serviceID); err != nil {
			return true, err
		}
	}
	for checkID, check := range checks {
		if _, gone := services[check.ServiceID]; gone {
			continue
		}
		if err := from.Deregister(ctx, node.Name, "CheckID", checkID); err != nil {
			return true, err
		}
	}
	return changed || len(services)+len(checks) > 0, refusal
}

func (e *exporter) sentTo(id string) map[string]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.sent[id] == nil {
		e.sent[id] = map[string]string{}
	}
	return e.sent[id]
}
