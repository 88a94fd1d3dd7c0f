package op

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
)

func TestRightsOnAnotherSpellingSeeNoOldEntry(t *testing.T) {
	s := storeWithEntries(t, `Kind = "service-defaults", Name = "DB", Protocol = "http"`, `Kind = "service-defaults", Name = "DB", Protocol = "grpc"`)
	lower, own := granting("service:db:write"), granting("service:DB:write")
	subject := func(name string) model.Subject {
		return model.Subject{Kind: model.EntrySubject, Name: "service-defaults/" + name}
	}

	versions, err := Versions(s, lower, VersionsRequest{Subject: subject("db"), Limit: 10})
	require.NoError(t, err)
	require.Empty(t, versions)
	plan, err := ApplyRollback(t.Context(), nil, s, lower, RollbackRequest{Subject: subject("db"), DryRun: true})
	require.ErrorIs(t, err, model.ErrDenied)
	require.Zero(t, plan)

	versions, err = Versions(s, own, VersionsRequest{Subject: subject("DB"), Limit: 10})
	require.NoError(t, err)
	require.Contains(t, string(versions[1].Value), `"http"`)
	plan, err = ApplyRollback(t.Context(), nil, s, own, RollbackRequest{Subject: subject("DB"), DryRun: true})
	require.NoError(t, err)
	require.Equal(t, versions[0].Index, plan.ModifyIndex)
}
