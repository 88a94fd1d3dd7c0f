// Package watch runs a handler whenever the result of a query changes. The
// queries are those of the official client's watch package.
package watch

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/consul/api"
	apiwatch "github.com/hashicorp/consul/api/watch"
	"github.com/hashicorp/go-hclog"

	"muster/internal/lib/pace"
)

// lastRetry is the longest wait between two reads that fail.
const lastRetry = 5 * time.Second

// An Update is a new result.
type Update struct {
	Index  uint64 // zero for a result that has none
	Result any
}

// A Query is something to watch. It can be followed once.
type Query struct {
	plan *apiwatch.Plan
}

// ParseQuery reads a watch's type and that type's parameters.
func ParseQuery(params map[string]any) (Query, error) { return parseQuery(params) }

func parseQuery(params map[string]any, others ...string) (Query, error) {
	plan, err := apiwatch.ParseExempt(maps.Clone(params), others) // it consumes the map
	if err != nil {
		return Query{}, err
	}
	return Query{plan}, nil
}

// Follow calls handle with the first result and each one that differs, until ctx
// ends or either function returns an error. It tells failed of every failed read,
// and tries again if that returns nil.
func (q Query) Follow(ctx context.Context, client *api.Client, handle func(Update) error, failed func(error) error) error {
	var outcome error
	stopOn := func(err error) {
		if err != nil {
			outcome = err
			q.plan.Stop()
		}
	}
	var last *Update
	q.plan.HybridHandler = func(at apiwatch.BlockingParamVal, result any) {
		index, _ := at.(apiwatch.WaitIndexVal)
		last = &Update{uint64(index), result}
		stopOn(handle(*last))
	}

	// Failed reads are retried here, so that the library's plan never sees one. It
	// would pause for up to three minutes, then forget its index and deliver old
	// results and events again.
	read := q.plan.Watcher
	backoff := pace.Backoff{First: 125 * time.Millisecond, Max: lastRetry / 2, Jitter: 1}
	q.plan.Watcher = func(plan *apiwatch.Plan) (apiwatch.BlockingParamVal, any, error) {
		for {
			at, result, err := read(plan)
			if err == nil || plan.IsStopped() {
				backoff.Reset()
				return at, result, err
			}
			stopOn(failed(err))
			if outcome != nil {
				return nil, nil, err
			}
			if !pace.Sleep(ctx, backoff.Next()) {
				plan.Stop()
				return nil, nil, err
			}
			// The index may be from a cluster that is gone, and a read that waits for
			// it could block. Returning the last result with index zero makes the plan
			// read afresh, and call the handler only if the result differs. An event
			// watch keeps its index, which marks the last event delivered.
			if last != nil && plan.Type != "event" {
				return apiwatch.WaitIndexVal(0), last.Result, nil
			}
		}
	}

	defer context.AfterFunc(ctx, q.plan.Stop)()
	if err := q.plan.RunWithClientAndHclog(client, hclog.NewNullLogger()); err != nil {
		return fmt.Errorf("run the watch: %w", err)
	}
	return outcome
}
