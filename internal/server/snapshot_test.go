package server

import (
	"testing"

	"github.com/stretchr/testify/require"

	"muster/internal/model"
	"muster/internal/op"
)

type replacingLog struct {
	Restorer
	old []string
}

func (l *replacingLog) Replacing() []string { return l.old }

func TestAClusterThatReplacesAnotherServesNoDataUntilItIsReady(t *testing.T) {
	log := &replacingLog{old: []string{"old"}}
	admit := refuseWhileReplacing(log, nil)
	require.ErrorIs(t, admit(op.HoldsNode.Info()), model.ErrNoLeader)
	require.ErrorIs(t, admit(op.BootstrapACLs.Info()), model.ErrNoLeader)
	require.NoError(t, admit(op.StartFromSnapshot.Info()))
	require.NoError(t, admit(op.TakeOver.Info()))
	log.old = nil
	require.NoError(t, admit(op.HoldsNode.Info()))
}
