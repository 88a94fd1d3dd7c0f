package migrate

import (
	"bytes"
	"slices"

	"muster/internal/model"
)

// A Plan is what would bring Muster's records of one kind in line with Consul's.
type Plan struct {
	Kind   model.ImportKind
	Total  int // in Consul
	Put    []model.ImportRecord
	Remove []model.ImportRef
	Bases  []model.ImportBase
	AsOf   uint64 // as in model.ImportBatch

	Own       []Pair // changed only in Muster
	Conflicts []Pair // changed on both sides
	// Claimed is how many of Consul's records are left alone, for either reason.
	Claimed int
	// Withheld are the IDs of removals that wait for Options.Prune.
	Withheld []string
}

// A Pair is one record on both sides. The status says what they last had in common.
type Pair struct {
	model.ImportRef
	Status model.ImportStatus
	Consul *model.ImportRecord // nil if there is none
	Muster *model.ImportRecord // likewise; known only if the status is Claimed
}

// Name returns the name by which an operator knows the record.
func (p Pair) Name() string {
	for _, record := range []*model.ImportRecord{p.Consul, p.Muster} {
		if record != nil {
			_, name := record.Ref()
			return name
		}
	}
	return p.ID
}

func (p Pair) consulDigest() string {
	if p.Consul == nil {
		return ""
	}
	return p.Consul.Digest
}

// moved reports whether it is the node of one of Muster's agents.
func (p Pair) moved() bool { return p.Kind == model.ImportNodes && p.Status.Pinned }

// equal reports whether both sides have the same, or both have nothing.
func (p Pair) equal() bool {
	a, b := p.Consul, p.Muster
	switch {
	case a == nil || b == nil:
		return a == nil && p.Status.Missing
	case a.Key != nil: // each side counts its own locks
		return a.Key.Flags == b.Key.Flags && bytes.Equal(a.Key.Value, b.Key.Value)
	case a.Token != nil && p.Status.Digest == "" && a.Token.IsOnlyManagement() && b.Token.IsOnlyManagement():
		return true // both clusters were configured with it, and each chose an accessor
	}
	return a.Digest == b.Digest
}

// A Side is Consul or Muster.
type Side string

// The sides.
const (
	Consul Side = "consul"
	Muster Side = "muster"
)

// fewRemovals is how many records may go at once whatever their share.
const fewRemovals = 10

// neverAVersion is lower than any version after the first import, and is not that of a missing record.
const neverAVersion = 1

// plan judges some records of a kind. Stay is how many of that kind are in Consul and were imported.
func (m *Migration) plan(kind model.ImportKind, pairs []Pair, stay int) Plan {
	p := Plan{Kind: kind}
	var lost []string
	for _, pair := range pairs {
		if pair.Consul != nil {
			p.Total++
		}
		switch status := pair.Status; {
		case status.Claimed:
			m.planClaimed(&p, pair)
		case pair.Consul != nil:
			if status.Digest != pair.Consul.Digest || status.Missing {
				p.Put = append(p.Put, *pair.Consul)
			}
		case status.Digest == "":
		case status.Agent || status.Missing: // nothing is lost, and a node that stayed would look alive
			p.Remove = append(p.Remove, pair.ImportRef)
		default:
			lost = append(lost, pair.ID)
		}
	}
	if m.withholds(len(lost), stay) {
		p.Withheld = lost
		return p
	}
	for _, id := range lost {
		p.Remove = append(p.Remove, model.ImportRef{Kind: kind, ID: id})
	}
	return p
}

// withholds reports whether removals more likely mean the wrong cluster, or one being
// taken apart, than a change to follow.
func (o Options) withholds(removals, stay int) bool {
	return !o.Prune && removals > max(fewRemovals, stay)
}

func (m *Migration) planClaimed(p *Plan, pair Pair) {
	status := pair.Status
	base := model.ImportBase{ImportRef: pair.ImportRef, Digest: pair.consulDigest(), Version: status.Version}
	chosen := len(m.Only) == 0 || slices.Contains(m.Only, pair.Name())
	switch {
	case pair.moved():
		if pair.Muster != nil && len(pair.Muster.Node.Services) > 0 {
			p.Own = append(p.Own, pair)
		}
	case pair.equal():
		// From here on either side may change it again. What was never imported stays Muster's, but for a key.
		if m.supported && !status.Pinned && (status.Digest != "" || pair.Kind == model.ImportKeys) {
			p.Bases = append(p.Bases, base)
		}
		return
	case m.Overwrite && !status.Pinned && pair.Consul != nil:
		p.Put = append(p.Put, *pair.Consul)
		return
	case base.Digest == status.Digest:
		p.Own = append(p.Own, pair)
	case chosen && m.Prefer == Muster:
		base.Version = neverAVersion
		p.Bases, p.Own = append(p.Bases, base), append(p.Own, pair)
	case chosen && m.Prefer == Consul && !status.Pinned:
		// Muster's version counts as imported, so it is replaced unless it changes meanwhile.
		base.Digest = "superseded"
		p.Bases = append(p.Bases, base)
		if pair.Consul == nil {
			p.Remove = append(p.Remove, pair.ImportRef)
		} else {
			p.Put = append(p.Put, *pair.Consul)
		}
		return
	default:
		p.Conflicts = append(p.Conflicts, pair)
	}
	if pair.Consul != nil {
		p.Claimed++
	}
}
