package model

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnErrorKeepsItsCausesAndHasOnlyItsOutermostKind(t *testing.T) {
	cause := &fs.PathError{Op: "open", Path: "a", Err: fs.ErrNotExist}
	inner := ErrUnreachable.Errorf("dial: %w", cause)
	err := fmt.Errorf("call: %w", ErrUncertain.Errorf("%w: %w", ErrNoLeader, inner))

	require.EqualError(t, err, "call: No cluster leader: dial: open a: file does not exist")
	require.ErrorIs(t, err, fs.ErrNotExist)
	found, _ := errors.AsType[*fs.PathError](err)
	require.Same(t, cause, found)

	require.Equal(t, ErrUncertain, KindOf(err))
	require.ErrorIs(t, err, ErrUncertain)
	require.NotErrorIs(t, err, ErrNoLeader)
	require.NotErrorIs(t, err, ErrUnreachable)

	flat := Flatten(err)
	require.Equal(t, &Error{Kind: ErrUncertain, Text: err.Error()}, flat)
	_, hasCause := errors.AsType[*fs.PathError](flat)
	require.False(t, hasCause)
}
