package heap

import "testing"

func TestTrimsOnceAfterABurstAndNeverDuringOne(t *testing.T) {
	var watch burst
	for i, look := range []struct {
		allocatedMB, liveMB uint64
		want                bool
	}{
		{1, 1, false}, {100, 20, false}, {200, 20, false}, {201, 20, true}, {202, 20, false},
		{300, 500, false}, {300, 500, false}, // too little garbage for so large a heap
		{800, 500, false}, {800, 500, true},
	} {
		if got := watch.over(look.allocatedMB<<20, look.liveMB<<20); got != look.want {
			t.Errorf("look %d: got %v", i, got)
		}
	}
}
