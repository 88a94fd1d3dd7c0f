package op

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

// Few words, so that requests meet each other's records.
var awkwardWords = []string{
	"a", "a", "a", "A", "b", "a\x00b", "\xff", "passing", "critical", "set", "get-tree", "delete", "keys", "nodes", "tokens",
	"8d1e0c5a-0000-4000-8000-00000000000a", "8d1e0c5a-0000-4000-8000-00000000000b",
}

var awkwardTimes = []time.Time{
	time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
	time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200)),
	time.Date(0, 1, 1, 0, 0, 0, 0, time.FixedZone("", 7200)),
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// fill sets a value, and each of its parts with the given chance.
func fill(r *rand.Rand, v reflect.Value, chance float64) {
	part := func(v reflect.Value) {
		if v.CanSet() && r.Float64() < chance {
			fill(r, v, chance)
		}
	}
	switch {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(pick(r, awkwardTimes...)))
	case v.Kind() == reflect.Struct:
		for name, field := range v.Fields() {
			if slices.Contains([]string{"ID", "Name", "Key", "Node", "Digest", "Record", "Verb"}, name.Name) && r.IntN(8) > 0 {
				fill(r, field, chance)
			} else {
				part(field)
			}
		}
		if record, ok := v.Addr().Interface().(interface{ SetDefaults() }); ok && r.IntN(8) > 0 {
			record.SetDefaults()
		}
		if service, ok := v.Addr().Interface().(*model.Service); ok && r.IntN(8) > 0 {
			service.Kind = pick(r, "", "", model.KindConnectProxy, model.KindIngressGateway)
			if service.Kind == model.KindConnectProxy {
				service.SetMesh(&model.ProxyConfig{DestinationServiceName: pick(r, awkwardWords...)}, nil)
			}
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(r, v.Elem(), chance)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1+r.IntN(2), 2))
		for _, item := range v.Seq2() {
			if r.IntN(8) > 0 {
				fill(r, item, chance)
			}
		}
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(r, key, chance)
		part(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.String:
		v.SetString(pick(r, awkwardWords...))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(pick[int64](r, 1, -1, math.MaxInt64, math.MinInt64))
	case v.CanUint():
		v.SetUint(pick[uint64](r, 1, math.MaxUint64))
	}
}

// Whatever a caller with every right sends, what reaches the log applies without a panic,
// and leaves a state that can be read, saved and loaded.
func TestEveryAcceptedWriteCanBeAppliedSavedAndLoaded(t *testing.T) {
	var changes []Change
	for operation := range All() {
		if change, ok := operation.(Change); ok {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Info().Name, b.Info().Name) })
	// Few random requests of these kinds are valid, so they get more turns.
	for _, change := range slices.Clone(changes) {
		if name := change.Info().Name; name == Register.Name || name == CreateQuery.Name {
			changes = append(changes, slices.Repeat([]Change{change}, 15)...)
		}
	}

	stored := map[string]int{}
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		log := &state.Direct{Store: state.NewStore(), Now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)}
		_, err := state.RaiseLevel.Submit(t.Context(), log, state.Level)
		require.NoError(t, err)
		for range 400 {
			change := pick(r, changes...)
			zero, _ := change.Decode(nil)
			request := reflect.New(reflect.TypeOf(zero)).Elem()
			fill(r, request, pick(r, 0.1, 0.3, 0.6))
			_, _ = change.Submit(t.Context(), log, log.Store.Snapshot(), request.Interface()) // most are refused

			var ops []model.TxnOp
			fill(r, reflect.ValueOf(&ops).Elem(), 0.1)
			if VetTxn(acl.Unrestricted, log.Store.Snapshot(), ops) == nil {
				_, _ = state.Transact.Submit(t.Context(), log, ops)
			}
		}

		applied := log.Store.Snapshot()
		for instance := range applied.AllInstances() {
			require.True(t, instance.Node != nil && instance.Service != nil, "seed %d", seed)
		}
		var saved bytes.Buffer
		require.NoError(t, applied.Save(&saved), "seed %d", seed)
		loaded, err := state.LoadArchived(&saved)
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, applied.Counts(), loaded.Counts(), "seed %d", seed)
		maps.Copy(stored, loaded.Counts())
	}
	for _, table := range []string{"kv", "nodes", "services", "checks", "queries", "acl.policies", "acl.roles", "acl.tokens", "imports"} {
		require.NotZero(t, stored[table], "no request got as far as %s", table)
	}
}
