//go:build consul

package sidebyside

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"muster/internal/lib/testutil"
	"muster/test/harness"
)

// A side is one server of either program.
type side struct {
	*harness.Agent
	t         *testing.T
	program   string
	dir       string // where commands run
	variables map[string]string
	ports     *regexp.Regexp
}

func launch(t *testing.T, program string, settings harness.Config) *side {
	a := harness.New(t, "one", settings, harness.Config{
		"server": true, "bootstrap": true, "disable_update_check": true, "log_level": "err",
		"node_id": "11111111-1111-1111-1111-111111111111", "performance": harness.Config{"raft_multiplier": 1},
	})
	if program != harness.Binary() {
		a.Configure(harness.Config{"ports": harness.Config{"grpc_tls": nil}}) // Consul 1.7.3 refuses the key
	}
	a.Token = "root" // of no effect while ACLs are off
	cmd := harness.Program(t, program, "agent", "-config-dir", a.ConfigDir)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has ended it
	p := a.Ports
	return &side{
		Agent: a, t: t, program: program, dir: t.TempDir(),
		ports: regexp.MustCompile(fmt.Sprintf(`\b(%d|%d|%d|%d|%d)\b`, p.HTTP, p.DNS, p.LAN, p.WAN, p.Server)),
		variables: map[string]string{
			"URL": a.URL(), "HTTP": strings.TrimPrefix(a.URL(), "http://"), "LAN": a.LANAddr(),
			"NOBODY": "99999999-9999-9999-9999-999999999999",
			"512KB":  strings.Repeat("x", 512<<10),
		},
	}
}

// waitReady waits for the agent's first sync, which adds the node's tagged addresses.
func (s *side) waitReady() {
	s.WaitHealthy(s.Name())
	s.ask(&step{request: "GET /v1/catalog/node/one", headers: []string{"X-Consul-Token: root"}, until: "lan_ipv4"})
}

var variable = regexp.MustCompile(`\$\w+`)

func (s *side) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string {
		value, known := s.variables[name[1:]]
		if !known {
			s.t.Fatalf("%s is not set", name)
		}
		return value
	})
}

func (s *side) ask(step *step) (r reply) {
	testutil.Eventually(s.t, func() error {
		switch verb, rest, _ := strings.Cut(s.expand(step.request), " "); verb {
		case "dig":
			r = s.dig(strings.Fields(rest))
		case "consul":
			r = s.run(rest)
		default:
			r = s.send(verb, rest, step.headers)
		}
		if !strings.Contains(r.text, step.until) {
			return fmt.Errorf("%s: %s does not say %q: %.300s", step.place, s.program, step.until, r.text)
		}
		return nil
	})
	for _, keep := range step.keep {
		name, aspect, _ := strings.Cut(keep, " ")
		s.variables[name] = strings.Trim(r.value(aspect), `"`)
	}
	for aspect, value := range r.aspects {
		r.aspects[aspect] = steady(aspect, s.ports.ReplaceAllString(value, "PORT"))
	}
	if step.shapeOnly {
		r.reduceToShape()
	}
	return r
}

var client = &http.Client{
	Timeout:       testutil.Patience,
	Transport:     &http.Transport{DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (s *side) send(method, rest string, headers []string) reply {
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequest(method, s.URL()+path, strings.NewReader(body))
	must(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(s.expand(header), ": ")
		request.Header.Set(name, value)
	}
	response, err := client.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(s.t, err)
	return httpReply(response, data)
}

func (s *side) dig(words []string) reply {
	question := new(dns.Msg).SetQuestion(dns.Fqdn(words[0]), dns.StringToType[words[1]])
	var client dns.Client
	client.Timeout = testutil.Patience
	if slices.Contains(words, "+tcp") {
		client.Net = "tcp"
	}
	if slices.Contains(words, "+edns") {
		question.SetEdns0(4096, false)
	}
	answer, _, err := client.Exchange(question, s.DNSAddr())
	must(s.t, err)
	return dnsReply(answer)
}

// run runs a command line through the shell, for its quoting and redirections.
func (s *side) run(arguments string) reply {
	program, err := exec.LookPath(s.program)
	must(s.t, err)
	cmd := harness.Program(s.t, "sh", "-c", `exec "$0" `+arguments, program)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.Env()...)
	result := harness.Run(s.t, cmd)
	r := reply{text: result.Stdout + result.Stderr, aspects: map[string]string{"status": strconv.Itoa(result.Code)}}
	if result.Code == 0 {
		r.addText("stdout", result.Stdout)
	}
	return r
}
