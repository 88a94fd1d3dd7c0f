package server_test

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/security/audit"
	"muster/internal/server/servertest"
	"muster/internal/state"
)

// Each would otherwise keep every value that was overwritten while it waited.
func TestABlockedQueryKeepsNoOldState(t *testing.T) {
	for _, request := range []rpc.Request{
		{Op: op.GetKey.Name, Body: "quiet"},
		{Op: op.ExecuteQuery.Name, Body: op.QueryCall{NameOrID: "web"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := servertest.New(t, "dc1", nil)
			s.ServeQueries()
			s.Audit, request.From = &audit.Log{}, "127.0.0.1:1"
			servertest.Apply(t, s, state.CreateQuery, model.PreparedQuery{ID: "q", Name: "web", Service: model.ServiceQuery{Service: "web"}})
			held, err := s.Serve(t.Context(), request)
			require.NoError(t, err)

			old := weak.Make(s.Store.Snapshot())
			ctx, cancel := context.WithCancel(t.Context())
			var blocked sync.WaitGroup
			request.Have, request.Wait = held.Version, time.Minute
			blocked.Go(func() { _, err = s.Serve(ctx, request) })
			synctest.Wait()
			servertest.Apply(t, s, state.SetKey, state.KVSet{Key: "busy"})
			runtime.GC()
			kept := old.Value() != nil
			cancel()
			blocked.Wait()
			require.ErrorIs(t, err, context.Canceled, request.Op)
			require.False(t, kept, request.Op)
		})
	}
}
