package compile

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestScenarios runs the sections of testdata/*.txt in order. The proxy is in dc1.
//
//	-- write --                 entries, with an empty line between two
//	-- instances --             replaces them all: see instanceOf
//	-- allow by default --
//	-- peering --, -- imports --    in JSON
//	-- deny token SERVICE --
//	-- register KIND NAME --    the Proxy block in JSON; its address is 10.9.9.9:2100
//	-- plan --                  the plan of the last registration
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			require.NoError(t, err)
			want := string(txtar.Format(archive))
			play(t, archive)
			if *update {
				require.NoError(t, os.WriteFile(file, txtar.Format(archive), 0o644))
				return
			}
			require.Equal(t, want, string(txtar.Format(archive)), "run with -update to accept")
		})
	}
}

func play(t *testing.T, archive *txtar.Archive) {
	world := &fakeWorld{entries: entry.Set{}}
	var registration Registration
	for i, section := range archive.Files {
		text := strings.TrimSpace(string(section.Data))
		switch words := strings.Fields(section.Name); words[0] {
		case "write":
			world.write(t, strings.Split(text, "\n\n")...)
		case "instances":
			world.instances = nil
			for line := range strings.Lines(text) {
				world.instances = append(world.instances, instanceOf(t, strings.Fields(line)))
			}
		case "allow":
			world.defaultAllow = true
		case "peering":
			require.NoError(t, json.Unmarshal(section.Data, &world.peering))
		case "imports":
			require.NoError(t, json.Unmarshal(section.Data, &world.imports))
		case "deny":
			world.denied = append(world.denied, words[2])
		case "register":
			registration = register(t, words[1], words[2], cmp.Or(text, "{}"))
		default:
			p, err := Plan(world, registration)
			require.NoError(t, err)
			requireSurvivesStream(t, p)
			archive.Files[i].Data = []byte(describe(t, p) + "\n")
		}
	}
}

func (w *fakeWorld) write(t *testing.T, texts ...string) {
	for _, text := range texts {
		e, err := entry.Parse(text)
		require.NoError(t, err, text)
		w.entries.Add(e)
	}
}

func register(t testing.TB, kind, name, proxyJSON string) Registration {
	var proxy model.ProxyConfig
	require.NoError(t, json.Unmarshal([]byte(proxyJSON), &proxy))
	if kind == model.KindConnectProxy {
		proxy.DestinationServiceName = name
	}
	service := &model.Service{Kind: kind, ID: "proxy", Name: name, Address: "10.9.9.9", Port: 2100}
	service.SetMesh(&proxy, nil)
	return Registration{Service: service, Node: "here", Datacenter: "dc1", Domains: []string{"consul"}, CheckSources: []string{"10.9.9.1"}}
}

// instanceOf reads "NAME HOST:PORT", and then any of: plain, mesh-gateway, warning, critical,
// agent-down, dc=, wan= and version=. It is a sidecar unless it says otherwise.
func instanceOf(t testing.TB, words []string) model.Instance {
	host, portText, err := net.SplitHostPort(words[1])
	require.NoError(t, err)
	port, _ := strconv.Atoi(portText)
	service := &model.Service{Kind: model.KindConnectProxy, Name: words[0] + "-proxy", Port: port, Weights: model.Weights{Passing: 3, Warning: 1}}
	service.SetMesh(&model.ProxyConfig{DestinationServiceName: words[0]}, nil)
	instance := model.Instance{Node: &model.Node{Name: host, Address: host, Meta: map[string]string{"dc": "dc1"}}, Service: service}
	for _, word := range words[2:] {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "plain", model.KindMeshGateway:
			service.Kind, service.Name, service.Mesh = strings.TrimPrefix(name, "plain"), words[0], nil
		case "agent-down":
			instance.Checks = append(instance.Checks, &model.Check{ID: model.SerfCheckID, Status: model.Critical})
		case "dc":
			instance.Node.Meta["dc"] = value
		case "wan":
			service.TaggedAddresses = map[string]model.ServiceAddress{"wan": {Address: value, Port: 443}}
		case "version":
			service.Meta = map[string]string{name: value}
		default:
			instance.Checks = append(instance.Checks, &model.Check{ID: "own", Status: model.Status(name)})
		}
	}
	return instance
}

func requireSurvivesStream(t *testing.T, p *plan.Plan) {
	sent, err := json.Marshal(plan.Diff(nil, p))
	require.NoError(t, err)
	var received plan.Update
	require.NoError(t, json.Unmarshal(sent, &received))
	require.Equal(t, describe(t, p), describe(t, received.Apply(nil)))
}

// describe shows a plan as a tree from its listeners, and fails if a name leads nowhere.
func describe(t *testing.T, p *plan.Plan) string {
	var out strings.Builder
	say := func(depth int, parts ...any) {
		line := strings.Repeat("  ", depth)
		for _, part := range parts {
			line += brief(part)
		}
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Listeners)) {
		listener := *p.Listeners[name]
		handlers := listener.Handlers
		listener.Handlers = nil
		say(0, "listen", listener)
		if name == "transparent6" {
			require.Equal(t, p.Listeners["transparent"].Handlers, handlers)
			continue
		}
		for _, handler := range handlers {
			hosts := handler.Hosts
			handler.Hosts = nil
			say(1, "handle", handler)
			for _, host := range hosts {
				for _, route := range host.Routes {
					splits := route.Splits
					route.Splits = nil
					say(2, strings.Join(host.Domains, ","), route)
					for _, split := range splits {
						describeSplit(t, p, split, say)
					}
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Policies)) {
		say(0, "policy", name, p.Policies[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Certificates)) {
		say(0, "certificate", strings.TrimPrefix(name, "\x00"), p.Certificates[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Proxy.Peers)) {
		say(0, "peer", name, p.Proxy.Peers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(p.Proxy.JWTProviders)) {
		say(0, "provider", name)
	}
	for _, warning := range p.Proxy.Warnings {
		say(0, "warning:", warning)
	}
	return out.String()
}

func describeSplit(t *testing.T, p *plan.Plan, split plan.Split, say func(int, ...any)) {
	if routes := split.Routes; len(routes) > 0 {
		split.Routes = nil
		say(3, split)
		for _, route := range routes {
			splits := route.Splits
			route.Splits = nil
			say(4, "then", route)
			for _, inner := range splits {
				describeSplit(t, p, inner, func(depth int, parts ...any) { say(depth+2, parts...) })
			}
		}
		return
	}
	require.Contains(t, p.Clusters, split.Cluster)
	cluster := *p.Clusters[split.Cluster]
	targets := cluster.Targets
	split.Cluster, cluster.Targets = "", nil
	say(3, split, cluster)
	for _, target := range targets {
		require.Contains(t, p.Endpoints, target.Endpoints)
		var addresses []string
		for _, endpoint := range p.Endpoints[target.Endpoints] {
			addresses = append(addresses, fmt.Sprintf("%s*%d", endpoint.Address, endpoint.Weight))
		}
		say(4, fmt.Sprint("to ", addresses), target.TLS)
	}
}

var punctuation = strings.NewReplacer(`"Handlers":null`, "", `"Hosts":null`, "", `"Splits":null`, "", `"Cluster":""`, "",
	`,"ConnectTimeout":5s`, "", `\u0000`, "", `"::`, "::", `":`, "=", `"`, "", ",", " ")

var seconds = regexp.MustCompile(`(\d+)0{9}\b`)

// brief shows text as it is, and anything else as JSON with little punctuation.
func brief(part any) string {
	if text, isText := part.(string); isText {
		return text + " "
	}
	data, _ := json.Marshal(part)
	data = seconds.ReplaceAll(data, []byte("${1}s"))
	text := strings.TrimSuffix(strings.TrimPrefix(punctuation.Replace(string(data)), "{"), "}")
	if fields := strings.Fields(text); text != "null" && len(fields) > 0 {
		return strings.Join(fields, " ") + " "
	}
	return ""
}

func TestRoutesThatMultiplyPastTheLimitAreRefused(t *testing.T) {
	compile := func(hosts int) (*plan.Plan, error) {
		var names []string
		for i := range hosts {
			names = append(names, fmt.Sprintf(`"h%d.example"`, i))
		}
		rule := `{ filters { headers = [{ set { x = "` + strings.Repeat("v", 64<<10) + `" } }] }, services = [{ name = "api" }] }`
		world := &fakeWorld{entries: entry.Set{}}
		world.write(t, `kind = "service-defaults" name = "api" protocol = "http"`,
			`kind = "api-gateway" name = "edge" listeners = [{ port = 80, protocol = "http" }]`,
			`kind = "http-route" name = "r" parents = [{ name = "edge" }] hostnames = [`+strings.Join(names, ",")+`] rules = [`+rule+`]`)
		return Plan(world, register(t, model.KindAPIGateway, "edge", "{}"))
	}
	p, err := compile(500)
	require.NoError(t, err)
	require.Len(t, p.Listeners["gateway:10.9.9.9:80"].Handlers[0].Hosts, 501)
	_, err = compile(520)
	require.ErrorIs(t, err, model.ErrTooLarge)
}
