//go:build consul

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/security/authmethod/authtest"
	"muster/test/harness"
)

// Consul 1.7 has only the type kubernetes.
func TestLoginsMoveFromConsul(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	pod := issuer.Sign(jsonObject{"sub": "pod"})
	config := authtest.Kubernetes{
		Reviewer: issuer.Sign(nil), Users: map[string]string{pod: "system:serviceaccount:shop:web"}, ServiceNames: map[string]string{"web": "billing"},
	}.Start(t)
	old := startOldAgent(t, "old", harness.Config{"server": true, "bootstrap": true})
	must(t, errorOf2(old.Client().ACL().AuthMethodCreate(&api.ACLAuthMethod{Name: "K8s", Type: "kubernetes", Config: config}, nil)))
	rule := &api.ACLBindingRule{AuthMethod: "K8s", BindType: "service", BindName: "${serviceaccount.name}", Selector: "serviceaccount.namespace==shop"}
	must(t, errorOf2(old.Client().ACL().BindingRuleCreate(rule, nil)))
	theirs := logIn(t, old.Agent, "K8s", pod)
	backup := filepath.Join(t.TempDir(), "consul.snap")
	old.consul("snapshot", "save", backup)

	server := newSampleCluster(t, 1, 0).Start().Servers[0]
	for _, move := range [][]string{{"migrate", "-from", old.URL()}, {"snapshot", "restore", backup}} {
		server.MustRun(move...)
		expectRun(t, server, 0, `auth-methods +1 +0 +0 +0\nbinding-rules +1 +0 +0 +0\n`, "migrate", "-from", old.URL(), "-dry-run")
		ours := logIn(t, server, "K8s", pod)
		require.Equal(t, []any{theirs.ServiceIdentities, theirs.Description, theirs.Local, theirs.AuthMethod},
			[]any{ours.ServiceIdentities, ours.Description, ours.Local, ours.AuthMethod})
		awaitAs(t, server, theirs.SecretID, "POST /v1/acl/logout", "200")
	}
	must(t, errorOf(old.Client().ACL().AuthMethodDelete("K8s", nil)))
	expectRun(t, server, 0, "Both sides agree", "migrate", "-from", old.URL())
	expectAs(t, server, sampleRoot, "GET /v1/acl/auth-methods", `200 \[\]`)
}
