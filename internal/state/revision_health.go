package state

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"muster/internal/model"
)

// healthSubject has a revision for each change of a check's status, under NODE-KEY/CHECK-ID.
const healthSubject model.SubjectKind = "health"

// maxKeptOutput is how much of a check's output a revision keeps.
const maxKeptOutput = 4 << 10

type healthChange struct {
	model.HealthChange
	// Services names those on the node at the time, for a check of the node itself.
	Services []string `cbor:",omitzero"`
}

func (h *healthChange) size() int {
	if h == nil {
		return 0
	}
	size := revisionOverhead + len(h.Node) + len(h.NodeID) + len(h.CheckID) + len(h.Name) + len(h.ServiceID) + len(h.ServiceName) + len(h.Output)
	for _, name := range h.Services {
		size += 16 + len(name)
	}
	return size
}

// registrationOf stands in history for an instance without checks, which can only come and go.
func registrationOf(serviceID string) *model.Check {
	return &model.Check{ID: "_registration:" + serviceID, Name: "Service registration", ServiceID: serviceID}
}

// reviseCheck records a check's move between two statuses. A check that starts out passing
// is news only if it was there before. Otherwise a large registration would fill the history.
func (tx *Mutation) reviseCheck(node *model.Node, check *model.Check, from, to model.Status) {
	if from == to || !tx.keepsRevisions() {
		return
	}
	name := node.Key() + "/" + check.ID
	if from == "" && to == model.Passing && trails.get(tx.Snapshot, trailKey(healthSubject, name)) == nil {
		return
	}
	change := &healthChange{HealthChange: model.HealthChange{
		Node: node.Name, NodeID: node.ID, CheckID: check.ID, Name: check.Name, ServiceID: check.ServiceID, Previous: from, Status: to,
	}}
	if to != model.CheckRemoved {
		output := cmp.Or(check.Output, check.Notes) // maintenance gives its reason as notes
		change.Output = strings.ToValidUTF8(strings.Clone(output[:min(len(output), maxKeptOutput)]), "")
	}
	if service := tx.Service(node.Key(), check.ServiceID); service != nil {
		change.ServiceName = service.Name
	} else {
		for _, service := range tx.Services(node.Key()) {
			change.Services = append(change.Services, service.Name)
		}
		slices.Sort(change.Services)
		change.Services = slices.Compact(change.Services)
	}
	tx.revise(healthSubject, name, revision{Health: change})
}

// HealthHistory returns the periods of the checks that concern a service, a node, or a
// service on a node, with flapping folded. They are grouped by check, oldest first.
//
// A node is given by its ID or its name. A name that no node has now stands for every
// node that had it.
func (s *Snapshot) HealthHistory(service, node string) (periods []model.HealthPeriod) {
	all := s.trailsOf(healthSubject, "", true)
	onNode := s.matchNode(node, all)
	for _, t := range all {
		if onNode(t.latest().Health) {
			periods = append(periods, periodsOf(t.trail, service)...)
		}
	}
	return periods
}

// periodsOf returns those of one check's periods that concern a service, or with "" all.
func periodsOf(t *trail, service string) (periods []model.HealthPeriod) {
	own := t.all()
	for i, r := range own {
		if service != "" && !r.Health.concerns(service) {
			continue
		}
		period := model.HealthPeriod{HealthChange: r.Health.HealthChange, Index: r.Index, From: r.time(), Author: r.Author}
		if i+1 < len(own) {
			period.Until = own[i+1].time()
		}
		periods = append(periods, period)
	}
	return model.FoldFlaps(periods)
}

func (h *healthChange) concerns(service string) bool {
	same := func(name string) bool { return strings.EqualFold(name, service) }
	return same(h.ServiceName) || slices.ContainsFunc(h.Services, same)
}

func (s *Snapshot) matchNode(node string, all []keyedTrail) func(*healthChange) bool {
	ids := map[string]bool{fold(node): true}
	if holder := s.NodeByName(node); holder != nil {
		ids[holder.ID] = true
	} else if node != "" {
		for _, t := range all {
			if slices.ContainsFunc(t.all(), func(r *revision) bool { return strings.EqualFold(r.Health.Node, node) }) {
				ids[t.latest().Health.NodeID] = true
			}
		}
		for _, event := range s.NodeEvents(node) {
			ids[event.NodeID] = true
		}
	}
	return func(h *healthChange) bool {
		if h.NodeID == "" {
			return node == "" || strings.EqualFold(h.Node, node)
		}
		return node == "" || ids[h.NodeID]
	}
}

// FlappingChecks returns the latest run of each check that is still flapping.
func (s *Snapshot) FlappingChecks(now time.Time) []model.HealthPeriod {
	var flapping []model.HealthPeriod
	for _, t := range trails.scan(s, trailKey(healthSubject, "")) {
		if now.Sub(t.latest().time()) >= model.FlapPeriod {
			continue
		}
		for _, period := range periodsOf(t, "") {
			if period.Flaps > 0 && now.Sub(period.Until) < model.FlapPeriod {
				flapping = append(flapping, period)
			}
		}
	}
	return flapping
}
