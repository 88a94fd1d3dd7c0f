package state

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

type meshRig struct {
	*Direct
	t *testing.T
}

func newMeshRig(t *testing.T, level int) meshRig {
	m := meshRig{&Direct{Store: NewStore()}, t}
	if level > 1 {
		m.raise()
	}
	return m
}

func (m meshRig) must(_ any, err error) {
	m.t.Helper()
	require.NoError(m.t, err)
}

func (m meshRig) raise()         { m.must(RaiseLevel.Submit(m.t.Context(), m, Level)) }
func (m meshRig) now() *Snapshot { return m.Store.Snapshot() }
func (m meshRig) collect()       { m.must(Collect.Submit(m.t.Context(), m, m.now().LastIndex())) }

func (m meshRig) put(node string, service *model.Service, checks ...*model.Check) {
	m.must(Register.Submit(m.t.Context(), m, Registration{Node: model.Node{Name: node}, SkipNodeUpdate: true, Service: service, Checks: checks}))
}

func (m meshRig) drop(node, id string) {
	m.must(Deregister.Submit(m.t.Context(), m, Deregistration{Node: node, ServiceID: id}))
}

func (m meshRig) write(text string) error {
	e, err := entry.Parse(text)
	require.NoError(m.t, err)
	record, err := entry.Prepare(e)
	require.NoError(m.t, err)
	_, err = SetEntry.Submit(m.t.Context(), m, EntryWrite{Record: *record})
	return err
}

func proxyFor(id, destination string) *model.Service {
	s := &model.Service{Kind: model.KindConnectProxy, ID: id, Name: destination + "-proxy", Port: 21000}
	s.SetMesh(&model.ProxyConfig{DestinationServiceName: destination}, nil)
	return s
}

func placesOf(instances []model.Instance) (places []string) {
	for _, i := range instances {
		places = append(places, i.Node.Name+"/"+i.Service.ID)
	}
	return places
}

func TestGatewaysServeWhatTheirEntriesName(t *testing.T) {
	m := newMeshRig(t, 2)
	for _, name := range []string{"plain", "web", "tcp", "consul"} {
		m.put("a", &model.Service{ID: name, Name: name})
	}
	m.put("a", proxyFor("p", "web"))
	m.put("a", proxyFor("q", "tcp"))
	m.put("b", &model.Service{ID: "out", Name: "out", Kind: model.KindTerminatingGateway})
	m.put("b", &model.Service{ID: "impostor", Name: "out"})
	m.put("c", &model.Service{ID: "in", Name: "in", Kind: model.KindIngressGateway})
	for _, text := range []string{
		`kind="service-defaults" name="web" protocol="http"`,
		`kind="terminating-gateway" name="out" services=[{name="*"}, {name="named"}]`,
		`kind="ingress-gateway" name="in" listeners=[{port=80, protocol="http", services=[{name="*"}]}, {port=81, services=[{name="plain"}]}]`,
		`kind="api-gateway" name="api" listeners=[{name="l", port=82, protocol="tcp"}]`,
		`kind="tcp-route" name="r" parents=[{name="api"}] services=[{name="tcp"}]`,
	} {
		require.NoError(t, m.write(text))
	}
	s := m.now()
	for name, want := range map[string]string{
		"WEB": "[a/p] [c/in]", "tcp": "[a/q] []", "plain": "[b/out] [c/in]", "named": "[b/out] []",
		"consul": "[] []", "web-proxy": "[] []", "missing": "[] []",
	} {
		require.Equal(t, want, fmt.Sprint(placesOf(s.MeshInstances(name)), placesOf(s.IngressInstances(name))), name)
	}
	for gateway, want := range map[string]string{
		"out": "named:0 out:0* plain:0* ", "in": "plain:81 web:80* ", "api": "tcp:82 ", "missing": "",
	} {
		var got string
		served, _ := s.GatewayServices(gateway)
		for _, link := range served {
			got += fmt.Sprintf("%s:%d%s ", link.Service.Name, link.Port, map[bool]string{true: "*"}[link.FromWildcard])
		}
		require.Equal(t, want, got, gateway)
	}
}

func TestAVirtualIPOutlastsARedeployAndIsNotReused(t *testing.T) {
	m := newMeshRig(t, 2)
	m.put("a", proxyFor("p", "web"))
	require.Equal(t, model.ServiceAddress{Address: "240.0.0.1", Port: 21000}, m.now().MeshInstances("web")[0].Service.TaggedAddresses[model.VirtualAddressTag])
	before := m.now().LastIndex()
	m.put("a", proxyFor("p", "web"))
	require.Equal(t, before, m.now().LastIndex(), "registering the same proxy again changes nothing")

	m.drop("a", "p")
	m.put("b", proxyFor("p", "web"))
	m.collect()
	require.Equal(t, "240.0.0.1", m.now().VirtualIPs("web").Automatic)

	m.drop("b", "p")
	m.collect()
	require.Empty(t, m.now().AllVirtualIPs())
	m.put("a", proxyFor("p", "db"))
	require.Equal(t, "240.0.0.2", m.now().VirtualIPs("db").Automatic)
}

func TestRaisingTheLevelListsTheProxiesThatWereStored(t *testing.T) {
	m := newMeshRig(t, 1)
	m.put("a", proxyFor("p", "web"))
	m.put("a", &model.Service{ID: "g", Name: "g", Kind: model.KindMeshGateway})
	require.Empty(t, m.now().BareInstances("web-proxy")[0].Service.TaggedAddresses)
	require.Empty(t, m.now().MeshInstances("web"))
	require.ErrorIs(t, m.now().RequireMesh(), model.ErrUnsupported)

	m.raise()
	require.Equal(t, []string{"a/p"}, placesOf(m.now().MeshInstances("web")))
	require.Equal(t, []string{"a/g"}, placesOf(m.now().Gateways(model.KindMeshGateway)))
	require.Equal(t, "240.0.0.1", m.now().VirtualIPs("web").Automatic)
}

func TestAChangeWakesOnlyItsOwnService(t *testing.T) {
	m := newMeshRig(t, 2)
	m.put("a", proxyFor("p", "web"))
	watch := m.Store.Watch(m.now().MeshInstanceTopics("web")...)
	defer watch.Close()
	m.put("a", proxyFor("q", "db"), &model.Check{ID: "c", ServiceID: "q", Status: model.Critical})
	m.put("a", &model.Service{ID: "web", Name: "web"})
	require.NoError(t, m.write(`kind="terminating-gateway" name="out" services=[{name="db"}]`))
	require.False(t, signalled(watch))
}

func (m meshRig) randomStep(random *rand.Rand) {
	pick := func(items ...string) string { return items[random.IntN(len(items))] }
	node, id, name := pick("a", "b"), pick("1", "2", "3"), pick("web", "db")
	switch random.IntN(13) {
	case 0, 1:
		m.put(node, proxyFor(id, name))
	case 2:
		s := &model.Service{ID: id, Name: name}
		s.SetMesh(nil, &model.ConnectConfig{Native: random.IntN(2) == 0})
		m.put(node, s)
	case 3:
		m.put(node, &model.Service{ID: id, Name: "gw", Kind: pick(model.KindTerminatingGateway, model.KindIngressGateway)})
	case 4:
		m.put(node, nil, &model.Check{ID: "c", Status: model.Status(pick("passing", "critical"))})
	case 5, 6:
		m.drop(node, pick(id, id, ""))
	case 7:
		_ = m.write(fmt.Sprintf(`kind="terminating-gateway" name="gw" services=[{name=%q}]`, pick(name, "*")))
	case 8: // refused unless the protocols fit
		_ = m.write(fmt.Sprintf(`kind="ingress-gateway" name="gw" listeners=[{port=1, protocol="http", services=[{name=%q}]}]`, pick(name, "*")))
	case 9:
		_ = m.write(fmt.Sprintf(`kind="service-defaults" name=%q protocol=%q`, name, pick("http", "tcp")))
	case 10:
		key := entry.Key{Kind: entry.Kind(pick("terminating-gateway", "ingress-gateway", "service-defaults")), Name: pick("gw", name)}
		_, _ = DeleteEntry.Submit(m.t.Context(), m, EntryDelete{Key: key})
	case 11:
		m.collect()
	case 12: // a rename, unless the name is taken
		_, _ = Register.Submit(m.t.Context(), m, Registration{Node: model.Node{ID: "id", Name: node}})
	}
}

// Whatever changes one of the mesh's results raises its index and wakes its watchers, and a
// delta gives what a whole read does.
func TestMeshResultsAndTheirTopicsAgree(t *testing.T) {
	reads := map[string]func(*Snapshot) (any, []Topic){
		"connect": func(s *Snapshot) (any, []Topic) { return s.MeshInstances("web"), s.MeshInstanceTopics("web") },
		"bare":    func(s *Snapshot) (any, []Topic) { return s.BareMeshInstances("web"), s.BareMeshInstanceTopics("web") },
		"ingress": func(s *Snapshot) (any, []Topic) { return s.IngressInstances("web"), s.IngressInstanceTopics("web") },
		"served":  func(s *Snapshot) (any, []Topic) { return s.GatewayServices("gw") },
		"names":   func(s *Snapshot) (any, []Topic) { return s.AllVirtualIPs(), []Topic{MeshNamesTopic()} },
		"kind": func(s *Snapshot) (any, []Topic) {
			return s.Gateways(model.KindIngressGateway), []Topic{GatewaysTopic(model.KindIngressGateway)}
		},
	}
	for seed := range uint64(10) {
		m, random := newMeshRig(t, 2), rand.New(rand.NewPCG(seed, 0))
		for step := range 300 {
			before, watches := m.now(), map[string]*Watch{}
			for name, read := range reads {
				_, topics := read(before)
				watches[name] = m.Store.Watch(topics...)
			}
			m.randomStep(random)
			after, where := m.now(), fmt.Sprint("seed ", seed, " step ", step)
			for name, read := range reads {
				was, oldTopics := read(before)
				is, topics := read(after)
				require.GreaterOrEqual(t, after.HighestIndex(topics), before.HighestIndex(oldTopics), "%s %s", where, name)
				if !reflect.DeepEqual(was, is) {
					require.Greater(t, after.HighestIndex(topics), before.HighestIndex(oldTopics), "%s %s", where, name)
					require.True(t, signalled(watches[name]), "%s %s", where, name)
				}
				watches[name].Close()
			}
			instances := after.MeshInstances("web")
			if delta, known := after.MeshInstancesSince("web", before.HighestIndex(before.MeshInstanceTopics("web"))); known {
				require.Equal(t, instances, model.PatchInstances(before.MeshInstances("web"), delta), where)
			}
			if len(instances)+len(after.IngressInstances("web")) > 0 {
				require.NotEmpty(t, after.VirtualIPs("web").Automatic, where)
			}
		}
	}
}
