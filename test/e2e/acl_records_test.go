package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/consul/api"
	"github.com/miekg/dns"

	"muster/test/harness"
)

func TestTokensInTheDataKeepAClusterClosed(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 0, rootEverywhere, impatient).Start()
	server := c.Servers[0]
	putKey(t, server, "secret")
	backup := filepath.Join(t.TempDir(), "backup.snap")
	server.MustRun("snapshot", "save", backup)

	// Release 0.1.0 kept no such file.
	server.Kill()
	must(t, os.Remove(filepath.Join(server.DataDir, "acl-mode")))
	server.Restart(aclsOff)
	server.WaitLog("its data has had them on")
	expectNothingWithoutAToken(t, server)

	for _, downgrade := range []bool{true, false} {
		server.Restart(aclSettings(harness.Config{"allow_downgrade": downgrade}))
		awaitAs(t, server, "", "GET /v1/kv/secret", "200")
	}
	server.MustRun("snapshot", "restore", backup)
	later := harness.New(t, "later", c.Join(), harness.Config{"server": true}).Start()
	server.WaitVoters(2)
	awaitAs(t, later, "", "GET /v1/kv/secret?stale", "200")
	server.Kill()
	awaitAs(t, later, "", "GET /v1/kv/secret?stale", "200")

	open := harness.StartServer(t)
	expectRun(t, open, 1, "nothing was restored.*allow_downgrade", "snapshot", "restore", backup)
	_, err := open.Client().Raw().Write("/v1/operator/import", harness.Config{"Put": []harness.Config{
		{"Digest": "d", "Token": harness.Config{"AccessorID": rootToken, "SecretID": rootToken}},
	}}, nil, nil)
	waitRefusal(t, "ACL support disabled", func() error { return err })
	expectAs(t, open, "", "GET /v1/kv/secret", "404")
}

func TestASecondaryThatCannotCheckRightsDeniesNoName(t *testing.T) {
	t.Parallel()
	primary := closedCluster(t, 1, 0, rootEverywhere).Start().Servers[0]
	anonymous := &api.ACLToken{AccessorID: "00000000-0000-0000-0000-000000000002", Policies: grant(t, primary, readEverything).Policies}
	_, _, err := primary.Client().ACL().TokenUpdate(anonymous, nil)
	must(t, err)
	server := closedCluster(t, 1, 0, joinWAN(primary), impatient,
		harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "retry_interval_wan": "250ms"},
		withTokens(harness.Config{"replication": rootToken, "agent": rootToken}),
	).Start().Servers[0]
	awaitRcode(t, server, "consul.service.consul", dns.RcodeSuccess)

	primary.Kill()
	server.Restart()
	awaitAs(t, server, "", "GET /v1/catalog/service/consul", "500 the anonymous token cannot be checked")
	awaitRcode(t, server, "consul.service.consul", dns.RcodeServerFailure)
	awaitAs(t, server, "", "GET /v1/status/leader", "200")

	primary.Restart()
	awaitRcode(t, server, "consul.service.consul", dns.RcodeSuccess)
}

func TestACopyOfAnotherDatacenterEndsWithItsToken(t *testing.T) {
	t.Parallel()
	c := closedCluster(t, 1, 1, rootEverywhere, impatient).Start()
	primary, client := c.Servers[0], c.Clients[0]
	far := closedCluster(t, 1, 0, joinWAN(primary),
		harness.Config{"datacenter": "dc2", "primary_datacenter": "dc1", "retry_interval_wan": "250ms"},
		withTokens(harness.Config{"replication": rootToken, "agent": rootToken}),
	).Start().Servers[0]
	kept, doomed := grant(t, primary, readEverything), grant(t, primary, readEverything)
	const read = "GET /v1/catalog/nodes?cached&dc=dc2"
	awaitAs(t, client, kept.SecretID, read, "200")
	awaitAs(t, client, doomed.SecretID, read, "200")

	far.Kill()
	revoke(t, primary, doomed)
	awaitAs(t, client, doomed.SecretID, read, "500")
	expectAs(t, client, kept.SecretID, read, "200")
}
