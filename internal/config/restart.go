package config

import (
	"errors"
	"maps"
	"reflect"
	"slices"
)

// awaitingRestart names the changed keys that a reload does not apply. It tries
// each change alone on what the agent started with, so that every spelling of a
// key is judged by its effect, and writing out a default is no change.
func (s *Sources) awaitingRestart(now *draft) (names []string) {
	resolve := func(values keyValues) (Config, error) {
		d := s.newDraft()
		d.values = values
		err := errors.Join(d.assign(), d.derive(), d.resolveAddresses(privateAddress))
		return d.Config, err
	}
	started, _ := resolve(s.started) // it has loaded before
	for _, key := range now.keys() {
		if reflect.DeepEqual(s.started[key.name], now.values[key.name]) {
			continue
		}
		trial := maps.Clone(s.started)
		trial[key.name] = now.values[key.name]
		if changed, err := resolve(trial); err != nil || needsRestart(started, changed) {
			names = append(names, key.name)
		}
	}
	return names
}

func needsRestart(started, changed Config) bool {
	return differs("", reflect.ValueOf(started), reflect.ValueOf(changed)) ||
		!slices.Equal(started.DNS.Listeners, changed.DNS.Listeners)
}

// reloaded are the fields of Config that a running agent takes up.
var reloaded = map[string]bool{
	"Services": true, "Checks": true, "Watches": true, "TranslateWANAddrs": true,
	"Node.Meta": true, "Log.Level": true, "Checking.DiscardOutput": true, "Raft.ReadReplica": true,
	"Telemetry.AllowedPrefixes": true, "Telemetry.BlockedPrefixes": true,
	"RPC.DefaultQueryTime": true, "RPC.MaxQueryTime": true,
	"HTTP.ResponseHeaders": true, "HTTP.BlockEndpoints": true, "HTTP.AllowWriteFrom": true,
	"HTTP.UseCache": true, "HTTP.DiscoveryMaxStale": true, "HTTP.AllowUnprintableKeys": true,
	"HTTP.AllowedOrigins": true, "HTTP.AllowedHosts": true,
	"Raft.SnapshotThreshold": true, "Raft.SnapshotInterval": true, "Raft.TrailingLogs": true,
	"DNS": true, "ACL.Tokens": true,
	"TLS.RPC": true, "TLS.HTTPS": true, "TLS.GRPC": true, "TLS.GRPCAutoCert": true, "TLS.VerifyServerHostname": true, "TLS.ServerName": true,
	"Limits.HTTPMaxConnsPerClient": true, "Limits.RPCMaxConnsPerClient": true, "Limits.RPCRate": true,
	"Limits.RPCMaxBurst": true, "Limits.KVMaxValueBytes": true, "Limits.TxnMaxRequestBytes": true,
	"Limits.RequestMode": true, "Limits.ReadRate": true, "Limits.WriteRate": true, "Limits.RPCConnsPerNode": true,
}

// differs compares two values of the field at path, apart from what is reloaded.
func differs(path string, a, b reflect.Value) bool {
	if reloaded[path] {
		return false
	}
	if a.Kind() != reflect.Struct || a.Type().PkgPath() != reflect.TypeFor[Config]().PkgPath() {
		return !reflect.DeepEqual(a.Interface(), b.Interface())
	}
	if path != "" {
		path += "."
	}
	for i := range a.NumField() {
		if differs(path+a.Type().Field(i).Name, a.Field(i), b.Field(i)) {
			return true
		}
	}
	return false
}
