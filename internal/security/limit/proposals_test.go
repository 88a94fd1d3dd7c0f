package limit

import (
	"context"
	"errors"
	"testing"
)

func TestSmallWritesPassTheLargeOnesThatWaitForTheLog(t *testing.T) {
	full, err := AwaitLog(t.Context(), proposalsCapacity)
	if err != nil {
		t.Fatal(err)
	}
	defer full.Release()
	if _, err := AwaitLog(t.Context(), smallProposal); err != nil {
		t.Errorf("a small write got %v", err)
	}
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := AwaitLog(gone, smallProposal+1); !errors.Is(err, context.Canceled) {
		t.Errorf("a large write got %v, and did not wait", err)
	}
}
