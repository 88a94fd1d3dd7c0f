//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/test/harness"
)

// Requests that are cheap to send leave each agent within a gigabyte, and the leader in place.
func TestWithinAGigabyte(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "800MiB") // what an agent chooses in a cgroup of 1,000 MiB
	cluster := closedCluster(t, 3, 1, harness.Config{"log_level": "info"},
		withTokens(harness.Config{"initial_management": rootToken, "agent": rootToken}))
	pidFiles := map[*harness.Agent]string{}
	for _, a := range cluster.Agents() {
		pidFiles[a] = filepath.Join(t.TempDir(), "pid")
		a.Configure(harness.Config{"pid_file": pidFiles[a]})
	}
	cluster.Start()
	client := cluster.Clients[0]
	for i := range 40 {
		expectExchange(t, client, "PUT", fmt.Sprint("/v1/kv/large/", i), strings.Repeat("v", 500_000), http.StatusOK, "true")
	}
	fillKeys(t, client, "many/", 300_000)

	for _, row := range []struct {
		name string
		run  func(t *testing.T, leader, client *harness.Agent)
	}{
		{"eight tokens read 300,000 keys", readManyKeys},
		{"eight tokens watch them", watchManyKeys},
		{"200 callers without rights read them", readDeniedKeys},
		{"60 sockets never read", neverRead},
		{"200 writers of 500 kB", writeLargeValues},
		{"input that expands", sendWhatExpands},
	} {
		t.Run(row.name, func(t *testing.T) {
			leader := cluster.Leader()
			row.run(t, leader, client)
			if now := cluster.Leader(); now != leader {
				t.Errorf("%s lost the lead to %s", leader.Name(), now.Name())
			}
			for _, a := range []*harness.Agent{leader, client} {
				peak := takePeakMemory(t, pidFiles[a])
				t.Logf("%s peaked at %d MB", a.Name(), peak/1e6)
				if peak > 1e9 {
					t.Errorf("%s took over a gigabyte", a.Name())
				}
			}
		})
	}
}

// takePeakMemory returns the most bytes that a process has had resident, and starts afresh.
func takePeakMemory(t *testing.T, pidFile string) int64 {
	pid, err := os.ReadFile(pidFile)
	must(t, err)
	dir := filepath.Join("/proc", string(pid))
	status, err := os.ReadFile(filepath.Join(dir, "status"))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kilobytes, err := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "clear_refs"), []byte("5"), 0))
	return kilobytes << 10
}

func fillKeys(t *testing.T, a *harness.Agent, prefix string, count int) {
	const batch, writers = 100, 8
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			txn := a.Client().Txn()
			for first := w * batch; first < count; first += writers * batch {
				var ops api.TxnOps
				for i := range batch {
					ops = append(ops, &api.TxnOp{KV: &api.KVTxnOp{Verb: api.KVSet, Key: fmt.Sprint(prefix, first+i), Value: make([]byte, 100)}})
				}
				if ok, _, _, err := txn.Txn(ops, nil); !ok {
					t.Errorf("filling the keys: %v", err)
					return
				}
			}
		})
	}
	writing.Wait()
}

func readManyKeys(t *testing.T, _, client *harness.Agent) {
	var reading sync.WaitGroup
	for range 8 {
		token := grant(t, client, `key_prefix "" { policy = "read" }`)
		reading.Go(func() {
			if status, size, start := exchange(client, token.SecretID, "GET", "/v1/kv/many/?recurse", nil); status != http.StatusOK || size < 300_000*200 {
				t.Errorf("got %d and %d bytes: %s", status, size, start)
			}
		})
	}
	reading.Wait()
}

func watchManyKeys(t *testing.T, _, client *harness.Agent) {
	_, meta, err := client.Client().KV().Keys("many/", "0", nil)
	must(t, err)
	path := fmt.Sprintf("/v1/kv/many/?recurse&wait=30s&index=%d", meta.LastIndex)
	statuses := make(chan int, 8)
	for range cap(statuses) {
		token := grant(t, client, `key_prefix "" { policy = "read" }`)
		go func() {
			status, _, _ := exchange(client, token.SecretID, "GET", path, nil)
			statuses <- status
		}()
	}
	counts := map[int]int{<-statuses: 1} // by now the agent is as full as it gets
	putKey(t, client, "many/new")
	for range cap(statuses) - 1 {
		counts[<-statuses]++
	}
	if counts[http.StatusOK] == 0 || counts[http.StatusOK]+counts[http.StatusTooManyRequests] != cap(statuses) {
		t.Errorf("the statuses were %v", counts)
	}
}

func readDeniedKeys(t *testing.T, leader, _ *harness.Agent) {
	var reading sync.WaitGroup
	for i := range 200 { // each with a separator of its own, so that they share no result
		reading.Go(func() {
			if status, _, start := exchange(leader, "", "GET", fmt.Sprint("/v1/kv/many/?keys&separator=", i), nil); status != http.StatusNotFound {
				t.Errorf("got %d: %s", status, start)
			}
		})
	}
	reading.Wait()
}

func neverRead(t *testing.T, leader, client *harness.Agent) {
	for _, a := range []*harness.Agent{leader, client} {
		for i := range 60 { // each with a parameter of its own, so that they share no body
			_, err := fmt.Fprintf(dialPort(t, "tcp", a.Ports.HTTP),
				"GET /v1/kv/large/?recurse&n=%d HTTP/1.1\r\nHost: localhost\r\nX-Consul-Token: %s\r\n\r\n", i, rootToken)
			must(t, err)
		}
	}
	var reading sync.WaitGroup
	for _, a := range []*harness.Agent{leader, client} {
		reading.Go(func() {
			expectExchange(t, a, "GET", "/v1/kv/large/1", "", http.StatusOK, "large/1")
			status, size, start := http.StatusTooManyRequests, int64(0), ""
			for attempt := 0; attempt < 3 && status == http.StatusTooManyRequests; attempt++ {
				status, size, start = exchange(a, rootToken, "GET", "/v1/kv/large/?recurse", nil)
			}
			if status != http.StatusOK || size < 20e6 {
				t.Errorf("a caller that reads got %d and %d bytes from %s: %s", status, size, a.Name(), start)
			}
		})
	}
	reading.Wait()
}

func writeLargeValues(t *testing.T, _, client *harness.Agent) {
	session, _, err := client.Client().Session().Create(&api.SessionEntry{TTL: "60s"}, nil)
	must(t, err)
	var writing sync.WaitGroup
	for w := range 200 {
		writing.Go(func() {
			for i := range 2 {
				value := strings.NewReader(fmt.Sprint(w, i, strings.Repeat("v", 500_000)))
				if status, _, start := exchange(client, rootToken, "PUT", "/v1/kv/hot", value); status != http.StatusOK && status != http.StatusTooManyRequests {
					t.Errorf("a large write got %d: %s", status, start)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() {
		writing.Wait()
		close(done)
	}()
	var slowest time.Duration
	for i := 0; ; i++ {
		began := time.Now()
		expectExchange(t, client, "PUT", "/v1/kv/small", fmt.Sprint(i), http.StatusOK, "true")
		slowest = max(slowest, time.Since(began))
		expectExchange(t, client, "PUT", "/v1/session/renew/"+session, "", http.StatusOK, session)
		select {
		case <-done:
			t.Logf("the slowest of %d small writes took %v", i+1, slowest)
			return
		default:
		}
	}
}

func sendWhatExpands(t *testing.T, leader, _ *harness.Agent) {
	expectExchange(t, leader, "PUT", "/v1/snapshot", emptyRecords(t), http.StatusBadRequest, "no real archive")
	header := "muster-snapshot\n{\"Format\":1}\nmuster-state\x01\xff\xff\xff\xff"
	archive := compress(t, io.MultiReader(strings.NewReader(header), bytes.NewReader(make([]byte, 100<<20))))
	expectExchange(t, leader, "PUT", "/v1/snapshot", archive, http.StatusBadRequest, "nothing was restored")

	template := `{"Template": {"Type": "name_prefix_match"}, "Service": {"Service": "` + strings.Repeat("${name.full}", 5000) + `"}}`
	expectExchange(t, leader, "POST", "/v1/query", template, http.StatusOK, "ID")
	for _, size := range []int{200, 900_000} {
		expectExchange(t, leader, "GET", "/v1/query/"+strings.Repeat("n", size)+"/execute", "", http.StatusBadRequest, "bytes")
	}

	rules := `{"a":"${","b":` + strings.Repeat("[", 260_000) + strings.Repeat("]", 260_000) + "}"
	policy, err := json.Marshal(api.ACLPolicy{Name: "deep", Rules: rules})
	must(t, err)
	expectExchange(t, leader, "PUT", "/v1/acl/policy", string(policy), http.StatusBadRequest, "nested")

	batch := `{"Put":[` + strings.Repeat("{},", 5_000_000) + "{}]}"
	expectExchange(t, leader, "PUT", "/v1/operator/import", batch, http.StatusRequestEntityTooLarge, "items")
}

// emptyRecords returns an archive in Consul's layout, of 60 million empty keys.
func emptyRecords(t *testing.T) string {
	state := "\x80" + strings.Repeat("\x02\x80", 60_000_000)
	var header bytes.Buffer
	must(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "state.bin", Size: int64(len(state))}))
	return compress(t, io.MultiReader(&header, strings.NewReader(state)))
}

func compress(t *testing.T, plain io.Reader) string {
	var data strings.Builder
	out := gzip.NewWriter(&data)
	_, err := io.Copy(out, plain)
	must(t, errors.Join(err, out.Close()))
	return data.String()
}
