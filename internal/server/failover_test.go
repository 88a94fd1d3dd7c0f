package server

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/model"
)

func TestFailoverWaitsBrieflyForEachDatacenter(t *testing.T) {
	ask := func(ctx context.Context, datacenter string) []model.Instance {
		switch datacenter {
		case "empty":
			return nil
		case "silent":
			<-ctx.Done()
			return nil
		case "distant":
			time.Sleep(failoverHeadStart / 2)
		case "slow":
			time.Sleep(2 * failoverHeadStart)
		}
		return make([]model.Instance, 1)
	}
	for _, c := range []struct {
		order, want string
		asked       int
		after       time.Duration
	}{
		{"", "", 0, 0},
		{"full empty", "full", 1, 0},
		{"empty empty full", "full", 3, 0},
		{"distant full", "distant", 1, failoverHeadStart / 2},
		{"silent full", "full", 2, failoverHeadStart},
		{"slow empty", "slow", 2, 2 * failoverHeadStart},
		{"silent empty", "", 2, failoverTimeout},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			found, asked := firstWithInstances(t.Context(), strings.Fields(c.order), ask)
			if after := time.Since(start); found.target != c.want || asked != c.asked || after != c.after {
				t.Errorf("%s: %q after asking %d for %v; want %+v", c.order, found.target, asked, after, c)
			}
		})
	}
}
