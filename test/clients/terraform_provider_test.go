//go:build clients

package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/test/harness"
)

// providerMirror returns a directory from which Terraform installs the provider on PATH.
func providerMirror(t *testing.T) string {
	provider, err := exec.LookPath("terraform-provider-consul")
	must(t, err)
	mirror := t.TempDir()
	dir := filepath.Join(mirror, "registry.terraform.io/hashicorp/consul/2.23.0", runtime.GOOS+"_"+runtime.GOARCH)
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.Symlink(provider, filepath.Join(dir, "terraform-provider-consul_v2.23.0")))
	return mirror
}

func TestTerraformManagesTheMeshAndLogins(t *testing.T) {
	t.Parallel()
	const root = "8d1e0c5a-0000-4000-8000-00000000000a"
	agent := harness.New(t, "server", harness.Config{"server": true, "bootstrap": true, "acl": harness.Config{
		"enabled": true, "default_policy": "deny", "tokens": harness.Config{"initial_management": root, "agent": root},
	}})
	agent.Token = root
	agent.Start().WaitHealthy("server")

	dir := t.TempDir()
	resources, err := os.ReadFile("testdata/mesh.tf")
	must(t, err)
	writeFile(t, dir, "mesh.tf", "%s", resources)
	site := harness.NewAuthority(t).Issue("-client")
	writeFile(t, dir, "main.tf", `
		provider "consul" {
			address = %q
			token   = %q
		}
		locals {
			certificate = file(%q)
			private_key = file(%q)
		}`, agent.URL(), root, site.CertFile, site.KeyFile)
	terraform := func(args ...string) {
		t.Helper()
		if result := harness.Run(t, command(t, dir, "terraform", append(args, "-no-color")...)); result.Code != 0 {
			t.Fatalf("terraform %q exited %d: %s%s", args, result.Code, result.Stdout, result.Stderr)
		}
	}

	terraform("init", "-plugin-dir", providerMirror(t))
	terraform("apply", "-auto-approve")
	require.Equal(t, "admin\ndb\n", agent.MustRun("config", "list", "-kind", "service-intentions", "-filter", `Name != "cache"`))
	require.Contains(t, agent.MustRun("intention", "check", "web", "cache"), "Allowed")
	require.Contains(t, agent.MustRun("config", "read", "-kind", "service-intentions", "-name", "admin"), `"/status"`)
	terraform("plan", "-detailed-exitcode") // 2 if anything would change

	terraform("destroy", "-auto-approve")
	for _, kind := range []string{"service-defaults", "service-intentions", "api-gateway"} {
		require.Empty(t, agent.MustRun("config", "list", "-kind", kind))
	}
	methods, _, err := agent.Client().ACL().AuthMethodList(nil)
	must(t, err)
	require.Empty(t, methods)
}
