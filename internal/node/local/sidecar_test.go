package local

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// withSidecar gives the sidecar a TTL check, so that nothing probes its port.
func withSidecar(def model.ServiceDefinition) model.ServiceDefinition {
	def.Connect = &model.ConnectDefinition{SidecarService: &model.SidecarDefinition{Check: &model.CheckDefinition{Probe: ttl(time.Hour)}}}
	return def
}

func meshRigged(t *testing.T, config Config, test func(*rig)) {
	rigged(t, Config{}, func(r *rig) {
		_, err := state.RaiseLevel.Submit(r.t.Context(), r.catalog.log, state.Level)
		r.must(err)
		r.options.SidecarPorts, r.options.ExposePorts = model.PortRange{Min: 1, Max: 3}, model.PortRange{Min: 5, Max: 6}
		r.restart(0, config)
		test(r)
	})
}

func (r *rig) expectPorts(want string) {
	r.t.Helper()
	var got []string
	for _, s := range r.Services() {
		if parent, ok := strings.CutSuffix(s.ID, model.SidecarSuffix); ok {
			got = append(got, fmt.Sprint(parent, ":", s.Port))
		}
	}
	require.Equal(r.t, want, strings.Join(got, " "))
}

func TestASidecarsDefaultChecks(t *testing.T) {
	def := model.ServiceDefinition{
		Service: model.Service{Name: "web", Address: "::1"},
		Connect: &model.ConnectDefinition{SidecarService: &model.SidecarDefinition{Service: model.Service{Port: 7}}},
	}
	sidecar, _ := def.Sidecar()
	var got []string
	for _, c := range withDefaultChecks(sidecar).Checks {
		got = append(got, fmt.Sprint(c.ID, " ", c.Name, " ", c.TCP+c.AliasService))
	}
	require.Equal(t, []string{
		"service:web-sidecar-proxy:1 Connect Sidecar Listening [::1]:7", "service:web-sidecar-proxy:2 Connect Sidecar Aliasing web web",
	}, got)
}

func TestASidecarKeepsItsPort(t *testing.T) {
	a, b, c := withSidecar(named("a")), withSidecar(named("b")), withSidecar(named("c"))
	meshRigged(t, files(b), func(r *rig) {
		r.register(c)
		r.register(c)
		r.expectPorts("b:1 c:2")
		r.restart(0, files(a, b))
		r.expectPorts("a:3 b:1 c:2")
		r.must(r.Reload(files(a)))
		r.expectPorts("a:3 c:2")
		r.restart(0, files(a))
		r.expectPorts("a:3 c:2")

		// With the catalog's virtual IP on its records, the agent still finds nothing to write.
		writes := r.writes()
		r.Resync()
		r.pass(time.Minute)
		require.Equal(r.t, writes, r.writes())

		taker := withSidecar(named("d"))
		taker.Port = 1
		require.ErrorContains(r.t, r.RegisterService(r.t.Context(), anyone, taker, false), "no port is free from 1 to 3")
		r.expectPorts("a:3 c:2")
		_, err := Review(r.options, files(a, b, c, taker))
		require.ErrorContains(r.t, err, "ports.sidecar_min_port")
	})
}

func TestASidecarGoesWithItsService(t *testing.T) {
	const both = "web web-sidecar-proxy service:web-sidecar-proxy=critical"
	web := withSidecar(named("web"))
	meshRigged(t, files(web), func(r *rig) {
		r.expect(both)
		r.must(r.Reload(files(named("web"))))
		r.expect("web")
		r.must(r.Reload(Config{}))

		r.register(web)
		r.restart(0, Config{})
		r.register(named("web"))
		r.expect(both)
		r.must(r.DeregisterService(r.t.Context(), Caller{Rights: writerOf("web")}, "web"))
		r.expect("")

		r.register(web)
		r.register(model.ServiceDefinition{Service: model.Service{ID: "web", Name: "other"}})
		r.expect("web")

		r.register(withSidecar(named("web", model.Probe{TTL: time.Second, DeregisterCriticalServiceAfter: time.Minute})))
		r.pass(2 * time.Minute)
		r.expect("")
	})
}

func writerOf(services ...string) *acl.Rights {
	var text string
	for _, name := range services {
		text += fmt.Sprintf("service %q { policy = \"write\" }\n", name)
	}
	policy, _ := acl.Parse(text)
	return acl.NewRights("test", policy.Rules, acl.Defaults{})
}

func TestAProxyNeedsRightsOnItsDestination(t *testing.T) {
	meshRigged(t, Config{}, func(r *rig) {
		thief := withSidecar(named("web"))
		thief.Connect.SidecarService.Proxy = &model.ProxyConfig{DestinationServiceName: "db"}
		own := writerOf("web", "web-sidecar-proxy")
		require.ErrorIs(r.t, r.RegisterService(r.t.Context(), Caller{Rights: own}, thief, false), model.ErrDenied)
		web := withSidecar(named("web"))
		require.ErrorIs(r.t, r.RegisterService(r.t.Context(), Caller{Rights: writerOf("web")}, web, false), model.ErrDenied)
		r.expect("")
		r.must(r.RegisterService(r.t.Context(), Caller{Rights: writerOf("web"), SidecarRights: own}, web, false))
	})
}
