package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"muster/internal/lib/testutil"
	"muster/internal/mesh/plan"
	"muster/internal/model"
)

// A script is what one stream does: it refuses, or gives its updates and then falls silent.
type script struct {
	refusal error
	updates []plan.Update
	ctx     context.Context
}

func (s *script) Close() error { return nil }

func (s *script) Recv() (plan.Update, error) {
	if len(s.updates) == 0 {
		<-s.ctx.Done()
		return plan.Update{}, context.Cause(s.ctx)
	}
	next := s.updates[0]
	s.updates = s.updates[1:]
	return next, nil
}

func followScripts(t *testing.T, scripts ...script) (plans []*plan.Plan, err error) {
	synctest.Test(t, func(t *testing.T) {
		open := func(ctx context.Context) (Stream, error) {
			next := scripts[0]
			scripts, next.ctx = scripts[1:], ctx
			return &next, next.refusal
		}
		err = Follow(t.Context(), testutil.Logger(t), open, func(p *plan.Plan) { plans = append(plans, p) })
	})
	return plans, err
}

func wholePlan(id string) plan.Update {
	return plan.Diff(nil, &plan.Plan{Proxy: plan.Proxy{ID: id}, Listeners: map[string]*plan.Listener{"inbound": {Address: ":1"}}})
}

func TestAProxyOutlastsItsAgentButNotItsToken(t *testing.T) {
	plans, err := followScripts(t,
		script{refusal: errors.New("connection refused")},
		script{updates: []plan.Update{wholePlan("a"), {}}},
		script{refusal: model.ErrNotFound},
		script{updates: []plan.Update{wholePlan("a")}},
		script{updates: []plan.Update{wholePlan("b")}},
		script{refusal: model.ErrDenied},
	)
	require.ErrorIs(t, err, ErrRevoked)
	require.Len(t, plans, 2, "neither a heartbeat nor the same plan again is a change")
	require.Equal(t, "b", plans[1].Proxy.ID)
	require.Same(t, plans[0].Listeners["inbound"], plans[1].Listeners["inbound"])
}

func TestAProxyWhoseRegistrationStaysAwayGivesUp(t *testing.T) {
	attempts := func(refusal error) []script {
		return slices.Concat([]script{{updates: []plan.Update{wholePlan("a")}}}, slices.Repeat([]script{{refusal: refusal}}, 100), []script{{refusal: model.ErrDenied}})
	}
	_, err := followScripts(t, attempts(model.ErrNotFound)...)
	require.Equal(t, model.ErrNotFound, err)
	_, err = followScripts(t, attempts(model.ErrNoLeader)...)
	require.ErrorIs(t, err, ErrRevoked, "an outage of any length is not a reason")
}

func TestARefusalBeforeAnyPlanIsReturned(t *testing.T) {
	for _, kind := range []model.Kind{model.ErrNotFound, model.ErrDenied, model.ErrInvalid} {
		_, err := followScripts(t, script{refusal: model.ErrNoLeader}, script{refusal: kind})
		require.Equal(t, kind, err)
	}
}

func TestStatusesBecomeKindsOfError(t *testing.T) {
	for status, want := range map[int]model.Kind{400: model.ErrInvalid, 403: model.ErrDenied, 404: model.ErrNotFound, 429: model.ErrFailed} {
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, r.Header.Get("X-Consul-Token")+" for "+r.FormValue("proxy-id"))
		}))
		_, err := HTTP(agent.Client(), agent.URL, func() (string, error) { return "secret", nil }, plan.Request{ProxyID: "web"})(t.Context())
		agent.Close()
		require.ErrorIs(t, err, want)
		require.ErrorContains(t, err, "secret for web")
	}
}
