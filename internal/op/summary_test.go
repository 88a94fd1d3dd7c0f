package op

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/state"
)

func TestSummariesCountOnlyWhatTheCallerMayRead(t *testing.T) {
	direct := smallCatalog(t)
	for _, key := range []string{"open", "secret"} {
		_, err := state.SetKey.Submit(t.Context(), direct, state.KVSet{Key: key, Acquire: "s"})
		require.NoError(t, err)
	}
	rights := granting("node:a:read service:web:read key:open:read")
	for read, want := range map[AnyRead]string{
		SummarizeServices.Untyped: "[{Name:web Tags:[] Instances:{Passing:1 Warning:0 Critical:0}}]",
		SummarizeNodes.Untyped: "[{Name:a ID:" + testNodeID + " Address: Server:false External:true Failed:false Services:1 " +
			"Checks:{Passing:0 Warning:0 Critical:2}}]",
		ListLocks.Untyped: "[{Key:open Session:s}]",
	} {
		answer, err := read.Answer(direct.Store.Snapshot(), rights, None{}, 0)
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprintf("%+v", answer.Reply))
		require.True(t, answer.Filtered, read.Info().Name)
	}
}
