// Package explain says why one service cannot reach another through the mesh. It walks the
// path that the traffic takes, and stops at the first thing that is wrong.
//
// It does no I/O. All that it knows comes from a World, which reads with the caller's token,
// so a report holds nothing that the caller could not have read.
package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"muster/internal/mesh/chain"
	"muster/internal/mesh/entry"
	"muster/internal/mesh/intention"
	"muster/internal/model"
)

// A Question asks whether a service can reach another.
type Question struct {
	Source, Destination string
	// At most one of these is set. Without DestinationPeer, the source's upstream may still name one.
	SourcePeer, DestinationPeer string
	Datacenter                  string   // the source's
	Request                     *Request // nil to ask about any traffic
	Now                         time.Time
}

// A World reads the cluster for the caller. It fails with model.ErrDenied for what that may not read.
type World interface {
	Network
	Authorities
}

// Authorities reads the certificate authority of each datacenter.
type Authorities interface {
	Roots(datacenter string) (model.CARoots, error)
	Authority(datacenter string) (model.CAStatus, error)
}

// ErrElsewhere is the error of a Network that holds one datacenter, and is asked about another.
var ErrElsewhere = errors.New("another datacenter decides this")

// A Network reads what decides where traffic goes, and whether it is let in.
type Network interface {
	// Instances returns a service's own instances, and MeshInstances those that take its mesh traffic.
	Instances(service, datacenter string) (Listing, error)
	MeshInstances(service, datacenter string) (Listing, error)
	MeshGateways(datacenter string) (Listing, error)
	// InSubset returns the instances that a subset's filter selects.
	InSubset(instances []model.Instance, filter, datacenter string) ([]model.Instance, error)
	// Entries finds none that the caller may not read.
	Entries(datacenter string) entry.Source
	Chain(chain.Request) (*chain.Chain, error)
	Rules(service, datacenter string) (intention.Rules, error)
	// Connects decides for a bare connection. It needs fewer rights than Rules.
	Connects(source intention.Source, service, datacenter string) (bool, error)

	PeerMeshes() ([]model.PeerMesh, error)
	// Imported returns a peer's service, which has no name unless it takes mesh traffic.
	Imported(peer, service string) (model.ImportedMeshService, error)
	// Exports returns the exported-services entry, or nil.
	Exports() (*entry.ExportedServices, error)
}

// A Listing is the instances that the caller may read.
type Listing struct {
	Instances []model.Instance
	Partial   bool // there may be others
}

// Status is what became of a step.
type Status string

// The statuses, from best to worst.
const (
	OK      Status = "ok"
	Unknown Status = "unknown"
	Wrong   Status = "wrong"
)

// A Step is one finding along the path.
type Step struct {
	Name    string // upstream, chain, instances, sidecars, certificates or intention
	Status  Status
	Summary string
	Command string `json:",omitempty"` // what to type; a word in capitals is the operator's to fill in
}

// A Report is the path as far as it was followed. Only its last step can be wrong.
type Report struct {
	Source, Destination string
	Status              Status // the worst of the steps
	Steps               []Step
}

// A walk is one question on its way to a report.
type walk struct {
	Question
	world       Network
	authorities Authorities
	steps       []Step
	stage       string // the name of the steps that are being added

	upstream chain.Request
	branches []*branch
	// Thousands of branches may share a few targets, and so these.
	choices  map[*chain.Target]*choice
	policies map[chain.Address]*intention.Policy
}

// errWrong ends a walk at the step that was just added.
var errWrong = errors.New("a step is wrong")

func newWalk(world Network, q Question) *walk {
	return &walk{
		Question: q, world: world, upstream: chain.Request{Service: q.Destination, Datacenter: q.Datacenter},
		choices: map[*chain.Target]*choice{}, policies: map[chain.Address]*intention.Policy{},
	}
}

// Explain answers a question. It fails only if the world does, for a reason other than rights.
func Explain(world World, q Question) (Report, error) {
	w := newWalk(world, q)
	w.authorities = world
	report := Report{Source: w.caller().String(), Destination: q.Destination, Status: OK}
	for _, stage := range []struct {
		name string
		run  func() error
	}{
		{"upstream", w.checkUpstream},
		{"chain", w.followChain},
		{"instances", w.eachBranch(w.checkInstances)},
		{"sidecars", w.eachBranch(w.checkSidecars)},
		{"certificates", w.checkCertificates},
		{"intention", w.eachBranch(w.checkIntentions)},
	} {
		w.stage = stage.name
		err := w.passOver(stage.run())
		if errors.Is(err, errWrong) {
			report.Status, report.Steps = Wrong, w.steps
			return report, nil
		}
		if err != nil {
			return Report{}, err
		}
	}
	if slices.ContainsFunc(w.steps, func(step Step) bool { return step.Status == Unknown }) {
		report.Status = Unknown
	}
	report.Steps = w.steps
	return report, nil
}

// isUnreadable reports whether an error leaves a step unknown, and says nothing of the path.
func isUnreadable(err error) bool {
	return errors.Is(err, model.ErrDenied) || errors.Is(err, ErrElsewhere)
}

// passOver turns a refusal into an unknown step, so that the walk goes on.
func (w *walk) passOver(err error) error {
	if isUnreadable(err) {
		w.unknown("%v", err)
		return nil
	}
	return err
}

// add leaves out a step that says what another branch's did.
func (w *walk) add(status Status, command, format string, args ...any) {
	step := Step{Name: w.stage, Status: status, Summary: fmt.Sprintf(format, args...), Command: command}
	if !slices.Contains(w.steps, step) {
		w.steps = append(w.steps, step)
	}
}

func (w *walk) ok(format string, args ...any) { w.add(OK, "", format, args...) }

func (w *walk) unknown(format string, args ...any) { w.add(Unknown, "", format, args...) }

func (w *walk) wrong(command, format string, args ...any) error {
	w.add(Wrong, command, format, args...)
	return errWrong
}

// wrongUnless is wrong for a conclusion from listings, which instances that are hidden could overturn.
func (w *walk) wrongUnless(partial bool, command, format string, args ...any) error {
	if !partial {
		return w.wrong(command, format, args...)
	}
	w.unknown("As far as this token may read: "+format, args...)
	return nil
}

// muster returns a command line. Names come from other people, and must not run as code when it is pasted.
func muster(args ...string) string {
	return shellescape.QuoteCommand(append([]string{"muster"}, args...))
}

// editEntry returns the command line that changes an entry.
func editEntry(kind entry.Kind, name string) string {
	return muster("config", "read", "-kind", string(kind), "-name", name) + ` > entry.json && "${EDITOR:-vi}" entry.json && muster config write entry.json`
}

// maxListed keeps a sentence about a thousand things short.
const maxListed = 5

func list(items []string) string {
	if len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], ", "), len(items)-maxListed)
	}
	return strings.Join(items, ", ")
}
