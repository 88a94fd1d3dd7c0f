//go:build upgrade

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"
	"github.com/stretchr/testify/require"

	"muster/internal/lib/pace"
	"muster/internal/lib/testutil"
	"muster/internal/migrate/consul"
	"muster/internal/model"
	"muster/internal/server/snapshot"
	"muster/test/harness"
)

const levelRaised = "the format level is raised"

// A fleet of the release rolls to this build, as the manual says to, and no caller notices.
func TestUpgradeFromTheRelease(t *testing.T) {
	release := filepath.Join(t.TempDir(), "muster")
	must(t, harness.BuildRelease(release))
	cluster := newSampleCluster(t, 3, 2)
	for _, a := range cluster.Agents() {
		a.Binary = release
	}
	for _, a := range cluster.Servers {
		a.Configure(harness.Config{"connect": harness.Config{"enabled": true}, "default_intention_policy": "deny"})
		a.ServeGRPC()
	}
	cluster.Start()
	first, last := cluster.Clients[0], cluster.Clients[1]
	held := putReleasedRecords(t, first)
	last.Restart(harness.Config{"node_name": "renamed"}) // which reserves its former name
	last.WaitHealthy("renamed")
	oldArchive := filepath.Join(t.TempDir(), "old.snap")
	last.MustRun("snapshot", "save", oldArchive)

	writer := startWriter(t, last.Client())
	roll := func(a *harness.Agent, binary string) {
		require.Zero(t, a.Stop())
		a.Binary = binary
		a.Start()
		a.WaitHealthy(a.Name())
		waitAllServersHealthy(t, last)
		writer.waitForMore(t)
		writer.whilePaused(func() { wantEqualHashes(t, cluster.Servers) })
	}
	lead := func(a *harness.Agent) {
		testutil.Eventually(t, func() error {
			if cluster.Leader() == a {
				return nil
			}
			_, err := last.Client().Operator().RaftLeaderTransfer(nodeIDOf(t, a), nil)
			return errors.Join(err, fmt.Errorf("%s does not lead", a.Name()))
		})
		writer.waitForMore(t)
		writer.whilePaused(func() { wantEqualHashes(t, cluster.Servers) })
	}

	// A client without gossip says what it waits for, and joins by itself after the last server.
	attached := harness.New(t, "attached", withoutGossip(), joining(cluster.Servers[0].LANAddr())).Start()
	attached.WaitLog("this server runs Muster 0.1")
	attached.Kill()

	// While versions are mixed, either may lead, and a server can still go back.
	roll(cluster.Servers[0], "")
	lead(cluster.Servers[0])
	roll(cluster.Servers[0], release)
	roll(cluster.Servers[0], "")
	roll(cluster.Servers[1], "")
	lead(cluster.Servers[2])
	lead(cluster.Servers[1])
	for _, a := range cluster.Servers {
		require.NotContains(t, a.Log(), levelRaised)
	}
	attached.Start().WaitLog("clients must gossip while any server runs Muster 0.1: upgrade server3")
	roll(cluster.Servers[2], "")
	cluster.Servers[1].WaitLog(levelRaised)
	attached.WaitHealthy("attached")
	require.Zero(t, attached.Stop())

	// The release's client agents work with new servers.
	wantReleasedRecords(t, first, held)
	roll(first, "")
	writer.whilePaused(func() { writer.client = first.Client() })
	roll(last, "")
	writer.stop(t)
	wantReleasedRecords(t, last, held)
	expectWebPassing(t, first, "")
	putNewerRecords(t, last)
	wantEveryTableFilled(t, last)
	wantEqualHashes(t, cluster.Servers)

	putValue(t, last.Client(), "app/config", "changed")
	last.MustRun("snapshot", "restore", oldArchive)
	wantReleasedRecords(t, last, held)
	wantEqualHashes(t, cluster.Servers)

	// The way back has closed, and the release says so instead of misreading the data.
	server := cluster.Servers[0]
	server.Stop()
	server.Binary = release
	server.Launch()
	server.WaitLog("cannot go on.*upgrade this server")
}

func waitAllServersHealthy(t *testing.T, a *harness.Agent) {
	t.Helper()
	a.WaitVoters(3)
	testutil.Eventually(t, func() error {
		health, err := a.Client().Operator().AutopilotServerHealth(nil)
		if err == nil && (!health.Healthy || health.FailureTolerance < 1) {
			return fmt.Errorf("autopilot says %+v", health)
		}
		return err
	})
}

func wantEqualHashes(t *testing.T, servers []*harness.Agent) {
	t.Helper()
	testutil.Eventually(t, func() error {
		digests := make([]model.StateDigest, len(servers))
		for i, a := range servers {
			if _, err := a.Client().Raw().Query("/v1/operator/raft/state-hash", &digests[i], nil); err != nil {
				return err
			}
			if digests[i].RaftIndex == 0 || digests[i].RaftIndex != digests[0].RaftIndex {
				return fmt.Errorf("the servers are not at one entry: %+v", digests)
			}
			require.Equal(t, digests[0], digests[i], a.Name())
		}
		return nil
	})
}

// putReleasedRecords stores every kind of record that the release has, and returns a
// session that holds a lock.
func putReleasedRecords(t *testing.T, a *harness.Agent) (session string) {
	client := a.Client()
	putSample(t, a)
	putJSON(t, client, "/v1/operator/import", harness.Config{"Put": []harness.Config{{"Key": harness.Config{"Key": "imported"}, "Digest": "1"}}})
	putJSON(t, client, "/v1/agent/service/register", harness.Config{"Name": "web", "Check": harness.Config{"TTL": "1h", "Status": "passing"}})
	putJSON(t, client, "/v1/acl/token", harness.Config{
		"ExpirationTTL": "1h", "Local": true, "ServiceIdentities": []harness.Config{{"ServiceName": "web"}},
		"NodeIdentities":    []harness.Config{{"NodeName": "db1", "Datacenter": "dc1"}},
		"TemplatedPolicies": []harness.Config{{"TemplateName": "builtin/dns"}},
	})
	putJSON(t, client, "/v1/coordinate/update", harness.Config{"Node": "db1", "Coord": harness.Config{"Vec": make([]float64, 8), "Error": 1, "Height": 1}})
	putValue(t, client, "gone/key", "x")
	a.MustRun("kv", "delete", "-recurse", "gone/")
	session, _, err := client.Session().Create(&api.SessionEntry{Node: "db1", NodeChecks: []string{"ping"}, TTL: "1h"}, nil)
	must(t, err)
	_, _, err = client.KV().Acquire(&api.KVPair{Key: "lock", Session: session}, nil)
	must(t, err)
	_, _, err = client.PreparedQuery().Create(&api.PreparedQueryDefinition{Session: session, Service: api.ServiceQuery{Service: "db"}}, nil)
	must(t, err)
	return session
}

func wantReleasedRecords(t *testing.T, a *harness.Agent, session string) {
	t.Helper()
	wantSample(t, a)
	lock, _, err := a.Client().KV().Get("lock", nil)
	must(t, err)
	require.Equal(t, session, lock.Session)
}

// putNewerRecords stores what only this build can.
func putNewerRecords(t *testing.T, a *harness.Agent) {
	putLoginRecords(t, a)
	a.MustRun("acl", "role", "update", "-name", "reader", "-description", "with check-and-set")
	wantSessionCheckFollows(t, a)
	putConfigEntries(t, a)
	putIntentions(t, a)
	putMirror(t, a)
	putMeshServices(t, a)
	putRevisions(t, a)
	putPeering(t, a)
	awaitLeaf(t, a, "web", 0)
}

// wantEveryTableFilled fails when a table is added to the format and not to this test.
func wantEveryTableFilled(t *testing.T, a *harness.Agent) {
	path := filepath.Join(t.TempDir(), "new.snap")
	a.MustRun("snapshot", "save", path)
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	archive, err := snapshot.Load(file, consul.ReadArchive)
	must(t, err)
	format, err := os.ReadFile("../../internal/state/testdata/format.golden")
	must(t, err)
	counts := archive.State.Counts()
	counts["callers.outcomes"]++ // archives are read without it
	counts["ca.keys"]++          // it is emptied when the mesh's authority is set up
	for _, table := range regexp.MustCompile(`(?m)^table (\S+)`).FindAllSubmatch(format, -1) {
		if counts[string(table[1])] == 0 {
			t.Errorf("no record is in the table %s", table[1])
		}
	}
}

// A writer makes and removes records of each kind, round after round, and stops at the first failure.
type writer struct {
	mu     sync.Mutex // held for a round
	client *api.Client
	rounds int
	err    error
}

func startWriter(t *testing.T, client *api.Client) *writer {
	w := &writer{client: client}
	go func() {
		for stopped := false; !stopped && pace.Sleep(t.Context(), 20*time.Millisecond); {
			w.whilePaused(func() {
				if w.err == nil {
					w.err = w.round()
				}
				stopped = w.err != nil
			})
		}
	}()
	return w
}

func (w *writer) whilePaused(work func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	work()
}

func (w *writer) round() error {
	name := "round-" + strconv.Itoa(w.rounds)
	// Creating a key fails if the write is applied twice.
	if created, _, err := w.client.KV().CAS(&api.KVPair{Key: "rounds/" + name}, nil); err != nil || !created {
		return fmt.Errorf("%s: created its key: %t: %w", name, created, err)
	}
	w.rounds++
	return errors.Join(churnACLs(w.client, name), churnCatalog(w.client, name))
}

func churnACLs(client *api.Client, name string) error {
	policy, _, err := client.ACL().PolicyCreate(&api.ACLPolicy{Name: name, Rules: `operator = "read"`}, nil)
	if err != nil {
		return err
	}
	role, _, err := client.ACL().RoleCreate(&api.ACLRole{Name: name, Policies: []*api.ACLLink{{ID: policy.ID}}}, nil)
	if err != nil {
		return err
	}
	token, _, err := client.ACL().TokenCreate(&api.ACLToken{Roles: []*api.ACLLink{{ID: role.ID}}}, nil)
	if err != nil {
		return err
	}
	_, errToken := client.ACL().TokenDelete(token.AccessorID, nil)
	_, errRole := client.ACL().RoleDelete(role.ID, nil)
	_, errPolicy := client.ACL().PolicyDelete(policy.ID, nil)
	return errors.Join(errToken, errRole, errPolicy)
}

// churnCatalog ends by removing a node whose session holds a lock.
func churnCatalog(client *api.Client, name string) error {
	if _, err := client.Catalog().Register(&api.CatalogRegistration{
		Node: name, Address: "192.0.2.9", Service: &api.AgentService{Service: "web"},
	}, nil); err != nil {
		return err
	}
	session, _, err := client.Session().CreateNoChecks(&api.SessionEntry{Node: name}, nil)
	if err != nil {
		return err
	}
	locked, _, _, err := client.Txn().Txn(api.TxnOps{{KV: &api.KVTxnOp{Verb: api.KVLock, Key: "locks/" + name, Session: session}}}, nil)
	if err != nil || !locked {
		return fmt.Errorf("%s: got its lock: %t: %w", name, locked, err)
	}
	_, err = client.Catalog().Deregister(&api.CatalogDeregistration{Node: name}, nil)
	return err
}

func (w *writer) progress(t *testing.T) int {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	must(t, w.err)
	return w.rounds
}

func (w *writer) waitForMore(t *testing.T) {
	t.Helper()
	want := w.progress(t) + 3
	testutil.Eventually(t, func() error {
		if got := w.progress(t); got < want {
			return fmt.Errorf("%d rounds of writes, want %d", got, want)
		}
		return nil
	})
}

// stop ends the writes, and fails the test unless each one was accepted and is there.
func (w *writer) stop(t *testing.T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	must(t, w.err)
	w.err = errors.New("stopped")
	keys, _, err := w.client.KV().Keys("rounds/", "", nil)
	must(t, err)
	require.Len(t, keys, w.rounds)
}
