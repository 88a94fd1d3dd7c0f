package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"muster/internal/model"
)

// consulArchive was saved by Consul 1.7.3, in TestMovingFromConsul with -write-consul-fixture.
func consulArchive(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/consul-1.7.3.snap")
	check(t, err)
	return data
}

func TestConsulsArchiveIsAccountedFor(t *testing.T) {
	archive, err := load(bytes.NewReader(consulArchive(t)))
	check(t, err)
	counts := archive.State.Counts()
	got := fmt.Sprintln(archive.Program, archive.Datacenter, archive.Omitted.Locks, archive.Omitted.Refused,
		counts["kv"], counts["nodes"], counts["services"], counts["queries"], counts["acl.policies"], counts["acl.roles"], counts["acl.tokens"])
	if want := "Consul 1.7.3 dc1 [{service/leader patroni old}] [] 2 3 2 1 4 1 3\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if skipped := archive.Omitted.Skipped; archive.State.Counts()["config.entries"] != 1 || skipped["sessions"] != 1 {
		t.Errorf("skipped %v", skipped)
	}
}

func TestDamagedArchiveOfConsulsIsRefused(t *testing.T) {
	data := consulArchive(t)
	for size := 1; size < len(data); size += 7 {
		if _, err := load(bytes.NewReader(data[:size])); !errors.Is(err, model.ErrInvalid) {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
	}
	plain := unzip(t, data)
	for want, damaged := range map[string][]byte{
		"state.bin: its checksum does not match": bytes.Replace(plain, []byte("hello"), []byte("jello"), 1),
		"Consul's format 2":                      bytes.Replace(plain, []byte(`"Version":1`), []byte(`"Version":2`), 1),
		"it has no SHA256SUMS":                   bytes.Split(plain, []byte("SHA256SUMS"))[0],
		"neither Muster's":                       bytes.Repeat([]byte("some other file\n"), 100),
	} {
		if _, err := load(bytes.NewReader(zip(t, damaged))); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
