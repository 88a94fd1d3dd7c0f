package view

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
)

// twoDatacenters has a key in dc2, and tokens in dc1.
type twoDatacenters struct{ home, abroad *oneKey }

func (twoDatacenters) Datacenter() string { return "dc1" }

func (d twoDatacenters) Do(ctx context.Context, info op.Info, request rpc.Request) (rpc.Reply, error) {
	if request.Datacenter != "" {
		return d.abroad.Do(ctx, info, request)
	}
	reply, err := d.home.Do(ctx, info, request)
	reply.Body = &acl.Grant{}
	return reply, err
}

func TestACopyOfAnotherDatacenterEndsWithItsTokenAtHome(t *testing.T) {
	for atHome, ends := range map[error]bool{
		model.Flatten(model.ErrUnknownToken):                  true,
		model.ErrDenied.Errorf("the token cannot be checked"): false,
		model.ErrUnreachable:                                  false,
	} {
		synctest.Test(t, func(t *testing.T) {
			_, home := newViews(t)
			_, abroad := newViews(t)
			cache := New(twoDatacenters{home, abroad})
			defer cache.Close()
			opts := Options{Options: rpc.Options{Datacenter: "dc2", Token: "secret"}, Cached: true}
			expectValue(t, cache, opts, "first")
			abroad.fail(model.ErrUnreachable)
			time.Sleep(time.Minute)
			expectValue(t, cache, opts, "first")

			home.fail(atHome)
			time.Sleep(2 * retryEvery)
			if ends {
				expectUnreachable(t, cache, opts)
			} else {
				expectValue(t, cache, opts, "first")
			}
		})
	}
}
