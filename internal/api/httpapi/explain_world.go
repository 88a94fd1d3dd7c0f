package httpapi

import (
	"errors"
	"fmt"

	"muster/internal/acl"
	"muster/internal/filter"
	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/explain"
	"muster/internal/mesh/intention"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/state"
)

// explainWorld implements explain.World with ordinary reads under the request's token.
type explainWorld struct {
	r       *request
	options rpc.Options
	answers map[string]explainAnswer // many branches of a chain ask the same
	failure error                    // of a read of an entry, which an entry.Source cannot report
}

type explainAnswer struct {
	reply rpc.Reply
	err   error
}

func newExplainWorld(r *request) (*explainWorld, error) {
	options, err := r.options()
	return &explainWorld{r: r, options: options, answers: map[string]explainAnswer{}}, err
}

func (w *explainWorld) do(info op.Info, datacenter string, q any) (rpc.Reply, error) {
	key := fmt.Sprintf("%s %q %#v", info.Name, datacenter, q)
	answer, asked := w.answers[key]
	if !asked {
		answer.reply, answer.err = w.r.api.Router.Do(w.r.Context(), info, rpc.Request{
			Datacenter: datacenter, Token: w.options.Token, Mode: w.options.Mode, Body: q,
		})
		w.answers[key] = answer
	}
	return answer.reply, answer.err
}

func askFor[Q, R any](w *explainWorld, operation op.Typed[Q, R], datacenter string, q Q) (none R, _ error) {
	reply, err := w.do(operation.Info(), datacenter, q)
	if err != nil {
		return none, err
	}
	return op.Decode[R](reply.Body)
}

func (w *explainWorld) listing(read *op.Read[string, []model.Instance], name, datacenter string) (found explain.Listing, _ error) {
	reply, err := w.do(read.Info(), datacenter, name)
	if err != nil {
		return found, err
	}
	found.Partial = reply.Filtered
	if rights := w.r.rights; w.options.Token == "" {
		// As with the header of other reads, an anonymous caller is not told whether anything was hidden.
		found.Partial = !rights.AllowsAll(acl.Node, "", acl.Read) || !rights.AllowsAll(acl.Service, "", acl.Read)
	}
	found.Instances, err = op.Decode[[]model.Instance](reply.Body)
	return found, err
}

func (w *explainWorld) Instances(service, datacenter string) (explain.Listing, error) {
	return w.listing(op.ServiceHealth, service, datacenter)
}

func (w *explainWorld) MeshInstances(service, datacenter string) (explain.Listing, error) {
	return w.listing(op.ConnectHealth, service, datacenter)
}

func (w *explainWorld) MeshGateways(datacenter string) (explain.Listing, error) {
	return w.listing(op.GatewayHealth, model.KindMeshGateway, datacenter)
}

func (w *explainWorld) InSubset(instances []model.Instance, expression, datacenter string) (members []model.Instance, _ error) {
	subset, err := filter.Parse[serviceEntry](expression)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		kept, err := subset.Keep([]serviceEntry{w.r.serviceEntry(datacenter, instance)})
		if err != nil {
			return nil, err
		}
		if len(kept) > 0 {
			members = append(members, instance)
		}
	}
	return members, nil
}

func (w *explainWorld) Chain(q chain.Request) (*chain.Chain, error) {
	reply, err := askFor(w, op.DiscoveryChain, w.options.Datacenter, q)
	return reply.Chain, err
}

func (w *explainWorld) Roots(datacenter string) (model.CARoots, error) {
	return askFor(w, op.ListMeshRoots, datacenter, op.None{})
}

func (w *explainWorld) Authority(datacenter string) (model.CAStatus, error) {
	return askFor(w, op.CAHealth, datacenter, op.None{})
}

func (w *explainWorld) Rules(service, datacenter string) (intention.Rules, error) {
	rules, err := askFor(w, op.IntentionRules, datacenter, service)
	return rules.WithLocalDefault(w.r.api.localDefault(datacenter)), err
}

func (w *explainWorld) Connects(source intention.Source, service, datacenter string) (bool, error) {
	verdict, err := askFor(w, op.CheckIntention, datacenter, state.IntentionRef{Source: source, Destination: service})
	return w.r.api.allows(verdict, datacenter), err
}

func (w *explainWorld) PeerMeshes() ([]model.PeerMesh, error) {
	return askFor(w, op.PeerMeshes, w.options.Datacenter, op.None{})
}

func (w *explainWorld) Imported(peer, service string) (model.ImportedMeshService, error) {
	return askFor(w, op.ImportedMeshService, w.options.Datacenter, op.PeerService{Peer: peer, Service: service})
}

func (w *explainWorld) Exports() (*entry.ExportedServices, error) {
	record, err := askFor(w, op.GetEntry, w.options.Datacenter, entry.Key{Kind: entry.KindExportedServices, Name: entry.DefaultName})
	exports, _ := record.Entry().(*entry.ExportedServices)
	return exports, err
}

func (w *explainWorld) Entries(datacenter string) entry.Source { return explainEntries{w, datacenter} }

type explainEntries struct {
	world      *explainWorld
	datacenter string
}

func (e explainEntries) Entry(key entry.Key) entry.Entry {
	record, err := askFor(e.world, op.GetEntry, e.datacenter, key)
	if err != nil && !errors.Is(err, model.ErrDenied) {
		e.world.failure = err
	}
	return record.Entry()
}
