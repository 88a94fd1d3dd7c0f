package state

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/mesh/entry"
	"muster/internal/model"
)

type entryLog struct {
	testing.TB
	*Direct
}

func newEntryLog(t testing.TB) entryLog { return entryLog{t, &Direct{Store: NewStore()}} }

func (l entryLog) record(kind entry.Kind, name, body string) entry.Record {
	parsed, err := entry.Parse(fmt.Sprintf("Kind = %q\nName = %q\n%s", kind, name, body))
	require.NoError(l, err)
	record, err := entry.NewRecord(parsed)
	require.NoError(l, err)
	return *record
}

func (l entryLog) try(kind entry.Kind, name, body string) error {
	_, err := SetEntry.Submit(l.Context(), l.Direct, EntryWrite{Record: l.record(kind, name, body)})
	return err
}

func (l entryLog) set(kind entry.Kind, name, body string) {
	l.Helper()
	require.NoError(l, l.try(kind, name, body))
}

func (l entryLog) delete(kind entry.Kind, name string) error {
	_, err := DeleteEntry.Submit(l.Context(), l.Direct, EntryDelete{Key: entry.Key{Kind: kind, Name: name}})
	return err
}

func TestAChangeThatWouldBreakAnotherEntryIsRefusedWithBothNames(t *testing.T) {
	l := newEntryLog(t)
	require.ErrorContains(t, l.try(entry.KindServiceSplitter, "web", `Splits { Weight = 100 }`), `Invalid service-splitter "web"`)
	l.set(entry.KindProxyDefaults, "global", `Config { protocol = "http" }`)
	l.set(entry.KindServiceResolver, "v", `Subsets "one" {}`)
	l.set(entry.KindServiceResolver, "middle", `Redirect { Service = "v" }`)
	l.set(entry.KindServiceRouter, "web", `Routes { Destination { Service = "middle" } }`)
	l.set(entry.KindServiceSplitter, "canary", `Splits { Weight = 100, Service = "V", ServiceSubset = "one" }`)
	l.set(entry.KindIngressGateway, "in", `Listeners { Port = 1, Protocol = "http", Services { Name = "shop" } }`)
	l.set(entry.KindJWTProvider, "okta", `JSONWebKeySet { Local { Filename = "k" } }`)
	l.set(entry.KindServiceIntentions, "db", `Sources { Name = "web", Action = "allow" } JWT { Providers { Name = "okta" } }`)
	before := l.Store.Snapshot().LastIndex()

	for want, err := range map[string]error{
		`Deleting service-resolver "v" would break service-splitter "canary"`: l.delete(entry.KindServiceResolver, "v"),
		`Deleting proxy-defaults "global" would break`:                        l.delete(entry.KindProxyDefaults, "global"),
		`Deleting jwt-provider "okta" would break service-intentions "db"`:    l.delete(entry.KindJWTProvider, "okta"),
		`Writing service-defaults "shop" would break ingress-gateway "in"`:    l.try(entry.KindServiceDefaults, "shop", `Protocol = "tcp"`),
		`Writing service-defaults "db" would break service-intentions "db"`:   l.try(entry.KindServiceDefaults, "db", `Protocol = "tcp"`),
		`service-splitter "canary" needs http`:                                l.try(entry.KindServiceDefaults, "canary", `Protocol = "tcp"`),
		`Writing service-defaults "v" would break`:                            l.try(entry.KindServiceDefaults, "v", `Protocol = "grpc"`),
		`-> middle`: l.try(entry.KindServiceResolver, "v", `Redirect { Service = "middle" }`),
	} {
		require.ErrorIs(t, err, model.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
	require.Equal(t, before, l.Store.Snapshot().LastIndex())

	require.NoError(t, l.delete(entry.KindServiceSplitter, "canary"))
	require.NoError(t, l.delete(entry.KindServiceResolver, "v"))
	require.NoError(t, l.delete(entry.KindServiceResolver, "v"), "a missing entry")
}

func TestAGatewayMayComeBeforeItsCertificateButCannotLoseIt(t *testing.T) {
	l := newEntryLog(t)
	gateway := l.record(entry.KindAPIGateway, "gw", `Listeners { Port = 1, TLS { Certificates { Kind = "file-system-certificate", Name = "site" } } }`)
	outcome, err := SetEntry.Submit(t.Context(), l.Direct, EntryWrite{Record: gateway})
	require.NoError(t, err)
	require.Equal(t, []string{`it does not work yet: a listener needs file-system-certificate "site", which does not exist`}, outcome.Warnings(gateway.Entry()))
	l.set(entry.KindFileSystemCertificate, "site", `Certificate = "c", PrivateKey = "k"`)
	require.ErrorContains(t, l.delete(entry.KindFileSystemCertificate, "site"), `would break api-gateway "gw"`)
}

func TestPermissiveMutualTLSNeedsTheMeshToAllowIt(t *testing.T) {
	l := newEntryLog(t)
	const permissive = `MutualTLSMode = "permissive"`
	require.ErrorContains(t, l.try(entry.KindServiceDefaults, "web", permissive), "AllowEnablingPermissiveMutualTLS")
	l.set(entry.KindMesh, "mesh", `AllowEnablingPermissiveMutualTLS = true`)
	l.set(entry.KindServiceDefaults, "web", permissive)
	l.set(entry.KindMesh, "mesh", "")
	l.set(entry.KindServiceDefaults, "web", permissive+`, Protocol = "http"`)
	require.Error(t, l.try(entry.KindProxyDefaults, "global", permissive))
}

func TestAChangeMovesOnlyTheTopicsThatItConcerns(t *testing.T) {
	l := newEntryLog(t)
	topics := map[string]Topic{
		"entry":   EntryTopic(entry.Key{Kind: entry.KindTerminatingGateway, Name: "GW"}),
		"sibling": EntryTopic(entry.Key{Kind: entry.KindTerminatingGateway, Name: "other"}),
		"kind":    EntryKindTopic(entry.KindTerminatingGateway),
		"mesh":    EntryKindTopic(entry.KindMesh),
		"a":       referrersTopic(entry.ServiceKey("a"), entry.KindTerminatingGateway),
		"b":       referrersTopic(entry.ServiceKey("b"), entry.KindTerminatingGateway),
	}
	moved := func(change func()) (names []string) {
		before := l.Store.Snapshot()
		change()
		for name, topic := range topics {
			if l.Store.Snapshot().Index(topic) > before.Index(topic) {
				names = append(names, name)
			}
		}
		return names
	}
	link := func(service string) func() {
		return func() { l.set(entry.KindTerminatingGateway, "gw", fmt.Sprintf("Services { Name = %q }", service)) }
	}
	l.set(entry.KindMesh, "mesh", "")
	require.ElementsMatch(t, []string{"entry", "kind", "a"}, moved(link("a")))
	require.Empty(t, moved(link("a")))
	index := l.Store.Snapshot().LastIndex()
	require.ElementsMatch(t, []string{"entry", "kind", "a", "b"}, moved(link("b")))
	require.Empty(t, l.Store.Snapshot().Entries().Referrers(entry.ServiceKey("a"), entry.KindTerminatingGateway))

	changes, complete := ConfigEntries.Since(l.Store.Snapshot(), index)
	require.True(t, complete)
	require.Equal(t, l.Store.Snapshot().Entries().Referrers(entry.ServiceKey("B"), entry.KindTerminatingGateway), changes.Records)

	require.ElementsMatch(t, []string{"entry", "kind", "b"}, moved(func() { require.NoError(t, l.delete(entry.KindTerminatingGateway, "gw")) }))
	require.Zero(t, entryReferences.len(l.Store.Snapshot()))
}

// The two sizes should cost the same. Each change is also read as a secondary datacenter would.
func BenchmarkChangeOneEntry(b *testing.B) {
	for _, services := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(services), func(b *testing.B) {
			l := newEntryLog(b)
			for i := range services {
				name := fmt.Sprint("s", i)
				l.set(entry.KindServiceDefaults, name, `Protocol = "http"`)
				l.set(entry.KindServiceSplitter, name, `Splits { Weight = 100 }`)
				l.set(entry.KindServiceIntentions, name, `Sources { Name = "web", Action = "allow" }`)
			}
			versions := []entry.Record{
				l.record(entry.KindServiceDefaults, "s7", `Protocol = "grpc"`), l.record(entry.KindServiceDefaults, "s7", `Protocol = "http"`),
			}
			for i := 0; b.Loop(); i++ {
				index := l.Store.Snapshot().LastIndex()
				_, err := SetEntry.Submit(b.Context(), l.Direct, EntryWrite{Record: versions[i%2]})
				if changes, _ := ConfigEntries.Since(l.Store.Snapshot(), index); err != nil || len(changes.Records) != 1 {
					b.Fatal(err, changes)
				}
			}
		})
	}
}
