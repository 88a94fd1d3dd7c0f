package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
)

var meshPagePort = regexp.MustCompile(`\b(808\d|9191|2100\d)\b`)

// TestMeshPage pastes every named block of docs/mesh.md into one shell. Only the ports are changed.
func TestMeshPage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/mesh.md")
	must(t, err)
	ports := map[string]string{}
	free := func(port string) string {
		if ports[port] == "" {
			ports[port] = strconv.Itoa(testutil.ReservePorts(t))
		}
		return ports[port]
	}
	text := strings.Replace(meshPagePort.ReplaceAllStringFunc(string(page), free), "agent -dev", fmt.Sprintf(
		"agent -dev -hcl 'ports { http = %s, server = %s, serf_lan = %s, serf_wan = -1, dns = -1, grpc = -1, grpc_tls = -1 }'",
		free("8500"), free("8300"), free("8301")), 1)
	shell := startShell(t)
	shell.paste("address", "export CONSUL_HTTP_ADDR=127.0.0.1:"+free("8500"))

	// What the page says about each block's result.
	promises := map[string]func(output string){
		"plain": func(output string) { require.Contains(t, output, "hello from v1") },
		"allow": func(output string) {
			require.Regexp(t, `(?s)^refused\n.*WRONG +intention.*muster intention create web api\n.*hello from v1\n$`, output)
		},
		"rule": func(output string) {
			require.Contains(t, output, "/hello 200\n/admin 403\n/x/../admin 403\n//admin 403\n/%61dmin 403\n")
		},
		"canary": func(output string) {
			var old, canary int
			counts := regexp.MustCompile(`(?s)\d+ hello from v1.*`).FindString(output)
			_, err := fmt.Sscanf(strings.Join(strings.Fields(counts), " "), "%d hello from v1 %d hello from v2", &old, &canary)
			if old != 100 { // which happens by chance once in 40,000 runs
				must(t, err)
			}
			require.Equal(t, 100, old+canary, output)
			require.Less(t, canary, 30, output)
		},
		"explain": func(output string) {
			require.Regexp(t, `(?s)90% .*v1.*10% .*v2.*ok +intention.*[Pp]ermission 2.*WRONG +intention.*[Pp]ermission 1`, output)
		},
		"stop": func(string) { require.NoDirExists(t, filepath.Join(shell.dir, "mesh-demo")) },
	}
	for _, block := range tutorialBlock.FindAllStringSubmatch(text, -1) {
		name := block[1]
		if name == "" {
			continue
		}
		output := shell.paste(name, block[2])
		if check, ok := promises[name]; ok {
			check(output)
			delete(promises, name)
		}
	}
	require.Empty(t, promises, "the page has lost these blocks")
}
