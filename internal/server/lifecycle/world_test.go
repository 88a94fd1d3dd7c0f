package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

const (
	tick        = 100 * time.Millisecond
	detectAfter = 6 * time.Second // how long gossip takes to notice a death
	reconnect   = 72 * time.Hour
)

type fataler interface {
	Helper()
	Fatalf(string, ...any)
}

// machine is a simulated agent and its disk.
type machine struct {
	id, secret, name string
	addr             netip.AddrPort
	reapAfter        time.Duration
	rights           *acl.Rights
	server           *model.ServerInfo

	boot     model.Boot
	up, cut  bool
	left     bool
	since    time.Time // of the last change to up or cut
	unheard  bool      // gossip does not know of it
	request  *Request
	verdict  model.Verdict
	err      error
	claimsAt time.Time
}

func (m *machine) reachable() bool { return m.up && !m.cut }

// world runs a planner against the real state, with simulated agents, gossip,
// probes and time. Like the leader, it steps only on news or when a plan asks.
type world struct {
	t        fataler
	log      *state.Direct
	planner  *Planner
	machines []*machine
	gossip   map[string]model.Member
	probes   map[Probe]time.Time // to when their results are due
	lag      time.Duration       // before gossip shows a new boot
	acls     bool
	version  string // of every agent
	next     time.Time
	serial   int
	writes   int
	probed   int
}

func newWorld(t fataler) *world {
	w := &world{t: t, gossip: map[string]model.Member{}}
	w.log = &state.Direct{Store: state.NewStore(), Now: time.Unix(1e9, 0)}
	w.elect()
	return w
}

func (w *world) now() time.Time           { return w.log.Now }
func (w *world) catalog() *state.Snapshot { return w.log.Store.Snapshot() }

// elect starts a new leadership, which has not heard of members that are dead.
func (w *world) elect() {
	w.planner, w.probes, w.next = NewPlanner(reconnect), map[Probe]time.Time{}, time.Time{}
	maps.DeleteFunc(w.gossip, func(_ string, m model.Member) bool { return m.Status != model.MemberAlive })
	for _, m := range w.machines {
		m.request = nil
	}
}

func (w *world) newAddr() netip.AddrPort {
	w.serial++
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(w.serial >> 8), byte(w.serial)}), 8301)
}

// add starts a new machine, after any edits.
func (w *world) add(name string, edits ...func(*machine)) *machine {
	m := &machine{name: name, addr: w.newAddr(), rights: acl.Unrestricted}
	m.id, m.secret = fmt.Sprintf("%08d-0000-0000-0000-000000000000", w.serial), fmt.Sprint("secret", w.serial)
	for _, edit := range edits {
		edit(m)
	}
	w.machines = append(w.machines, m)
	w.start(m)
	return m
}

func (w *world) start(m *machine) {
	w.serial++
	m.boot = model.Boot{NodeID: m.id, BootID: fmt.Sprint("boot", w.serial)}
	m.up, m.left, m.since, m.claimsAt = true, false, w.now(), w.now()
	m.request, m.verdict, m.err = nil, model.Verdict{}, nil
}

func (w *world) kill(m *machine)             { m.up, m.since = false, w.now() }
func (w *world) leave(m *machine)            { m.up, m.left, m.since = false, true, w.now() }
func (w *world) setCut(m *machine, cut bool) { m.cut, m.since = cut, w.now() }

func (w *world) rename(m *machine, name string) {
	m.name = name
	w.start(m)
}

func (w *world) run(d time.Duration) {
	w.t.Helper()
	for end := w.now().Add(d); w.now().Before(end); w.log.Now = w.now().Add(tick) {
		before := w.catalog()
		w.spread()
		w.claim()
		for w.answerProbes(); !w.now().Before(w.next); w.answerProbes() {
			w.step()
		}
		w.checkNobodyHarmed(before)
	}
}

// skip moves the clock on without ticks, over a time in which nothing happens.
func (w *world) skip(d time.Duration) { w.log.Now = w.now().Add(d) }

func (w *world) spread() {
	before := maps.Clone(w.gossip)
	running := map[model.Boot]bool{}
	for _, m := range w.machines {
		running[m.boot] = m.reachable()
	}
	for _, m := range w.machines {
		member, known := w.gossip[m.id]
		age := w.now().Sub(m.since)
		switch {
		case m.unheard:
			delete(w.gossip, m.id)
		case m.reachable() && age >= w.lag && (member.Boot == m.boot || !running[member.Boot]):
			w.gossip[m.id] = model.Member{
				Boot: m.boot, Name: m.name, Addr: m.addr, Status: model.MemberAlive, ReapAfter: m.reapAfter, ACLs: w.acls, Server: m.server,
				Version: w.version, Waiting: m.verdict.Outcome == model.ClaimNameHeld && m.verdict.Keeps == "",
			}
		case !known || m.reachable() || running[member.Boot] || member.Status != model.MemberAlive:
		case m.left && member.Boot == m.boot:
			member.Status = model.MemberLeft
			w.gossip[m.id] = member
		case age >= detectAfter:
			member.Status = model.MemberFailed
			w.gossip[m.id] = member
		}
	}
	if !maps.Equal(before, w.gossip) || len(w.planner.members) != len(w.gossip) {
		w.observe()
	}
}

func (w *world) observe() {
	members := slices.SortedFunc(maps.Values(w.gossip), func(a, b model.Member) int { return strings.Compare(a.NodeID, b.NodeID) })
	w.planner.Observe(members, w.now())
	w.next = time.Time{}
}

func (w *world) claim() {
	for _, m := range w.machines {
		settled := m.verdict.Outcome == model.ClaimGranted && w.catalog().Holds(m.boot)
		if !m.reachable() || m.request != nil || settled || w.now().Before(m.claimsAt) || !m.rights.Allows(acl.Node, m.name, acl.Write) {
			continue
		}
		m.request = w.planner.Claim(model.Claim{
			Node:   model.Node{ID: m.id, Name: m.name, Address: m.addr.Addr().String(), Meta: map[string]string{"claimed": "yes"}},
			BootID: m.boot.BootID, Secret: m.secret, Addr: m.addr, ReapAfter: m.reapAfter,
		}, m.rights, w.now())
		w.next = time.Time{}
	}
}

func (w *world) at(addr netip.AddrPort) model.Boot {
	for _, m := range w.machines {
		if m.reachable() && m.addr == addr {
			return m.boot
		}
	}
	return model.Boot{}
}

func (w *world) answerProbes() {
	for probe, due := range w.probes {
		if !w.now().Before(due) {
			delete(w.probes, probe)
			w.planner.Probed(probe, w.at(probe.Addr), w.now())
			w.next = time.Time{}
		}
	}
}

func (w *world) step() {
	w.t.Helper()
	plan := w.planner.Step(w.catalog(), w.now())
	w.next = plan.Next
	for _, probe := range plan.Probes {
		w.probed++
		w.probes[probe] = w.now()
		if w.at(probe.Addr) == (model.Boot{}) {
			w.probes[probe] = w.now().Add(ProbeTimeout) // a dead machine refuses nothing
		}
	}
	for _, answer := range plan.Answers {
		for _, m := range w.machines {
			if m.request == answer.Request {
				m.request, m.verdict, m.err = nil, answer.Verdict, answer.Err
			}
		}
	}
	for _, change := range plan.Changes {
		index := w.catalog().LastIndex()
		w.writes++
		if err := change.Submit(context.Background(), w.log); err != nil {
			w.t.Fatalf("%+v: %v", change, err)
		}
		if w.catalog().LastIndex() == index {
			w.t.Fatalf("%+v changed nothing", change)
		}
	}
}

// checkNobodyHarmed holds at every tick of every test: an agent that runs and is
// in reach keeps its node.
func (w *world) checkNobodyHarmed(before *state.Snapshot) {
	w.t.Helper()
	for _, m := range w.machines {
		steady := m.reachable() && w.now().Sub(m.since) > silenceTTL
		if steady && before.Holds(m.boot) && !w.catalog().Holds(m.boot) {
			w.t.Fatalf("%s lost its node while alive; history: %s", m.name, w.history())
		}
	}
}

// nodes shows the catalog as "name=machine", with "!" after a critical node.
func (w *world) nodes() string {
	var shown []string
	for _, node := range w.catalog().Nodes() {
		text := fmt.Sprint(node.Name, "=", slices.IndexFunc(w.machines, func(m *machine) bool { return m.id == node.ID }))
		if check := w.catalog().Check(node.Key(), model.SerfCheckID); check != nil && check.Status != model.Passing {
			text += "!"
		}
		shown = append(shown, text)
	}
	return strings.Join(shown, " ")
}

func (w *world) history() string {
	var shown []string
	for _, event := range w.catalog().NodeEvents("") {
		shown = append(shown, fmt.Sprint(event.Node, ":", event.Kind))
	}
	return strings.Join(shown, " ")
}

// after runs for d, and then expects the catalog to be as nodes shows it.
func (w *world) after(d time.Duration, nodes string) {
	w.t.Helper()
	w.run(d)
	if got := w.nodes(); got != nodes {
		w.t.Fatalf("catalog is %q, want %q; history: %s", got, nodes, w.history())
	}
}

func (w *world) expect(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s is %v, want %v", what, got, want)
	}
}
