package httpapi

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/rpc/budget"
	"muster/internal/view"
)

// serveRead answers with a read, in whatever mode and with whatever blocking the
// request asks for. Render turns the reply into what is sent as JSON, or into nil
// for a 404 with no body.
//
// Callers of one URL share one encoded body, so render must depend only on the
// reply and the request's parameters.
func serveRead[Q, R any](r *request, read *op.Read[Q, R], q Q, render func(R) (any, error)) (any, error) {
	return r.serveUntyped(read.Untyped, q, func(reply any) (any, error) { return render(reply.(R)) })
}

func (r *request) serveUntyped(read op.AnyRead, q any, render func(any) (any, error)) (any, error) {
	form, narrowed := r.form()
	encode := func(result view.Result[any]) ([]byte, error) {
		build := func() ([]byte, error) {
			body, err := render(result.Value)
			if body == nil || err != nil {
				return nil, err
			}
			return r.encode(body)
		}
		if r.flag("near") {
			return build() // coordinates change without the result
		}
		return view.Memo(result, form, build)
	}
	var same func(before, after view.Result[any]) bool
	if narrowed {
		same = func(before, after view.Result[any]) bool {
			if awaitTurn(r, after) != nil {
				return false
			}
			defer budget.EndTurn(r.Context())
			a, errA := encode(before)
			b, errB := encode(after)
			return errA == nil && errB == nil && bytes.Equal(a, b)
		}
	}
	result, err := r.fetchChanged(read, q, same)
	if err != nil {
		return nil, err
	}
	if r.onResult != nil {
		r.onResult(result)
	}
	data, err := encode(result)
	if data == nil && err == nil {
		r.status = http.StatusNotFound
		return nil, nil
	}
	if err == nil && r.wantsGzip(data) && !r.flag("near") {
		compressed, err := view.Memo(result, "gzip "+form, func() ([]byte, error) { return compress(data), nil })
		return precompressed{data, compressed}, err
	}
	return raw{jsonType, data}, err
}

// asList renders a reply that is already in its wire shape.
func asList[T any](items []T) (any, error) { return list(items), nil }

// form names the body that this request makes of a result, and says whether it
// shows only part of it.
func (r *request) form() (name string, narrowed bool) {
	if len(r.query) == 0 {
		return r.route.pattern, false
	}
	shaping := maps.Clone(r.query)
	for _, param := range [...]string{"index", "wait", "token", "stale", "max_stale", "consistent", "cached", "leader"} {
		delete(shaping, param)
	}
	narrowed = r.flag("filter") || r.flag("tag") || r.flag("passing") || r.flag("node-meta")
	return r.route.pattern + shaping.Encode(), narrowed
}

// fetch runs a read as the request asks, and sets the headers that describe the result.
func fetch[Q, R any](r *request, read *op.Read[Q, R], q Q) (view.Result[R], error) {
	result, err := r.fetchChanged(read.Untyped, q, nil)
	return view.As[R](result), err
}

func (r *request) fetchChanged(read op.AnyRead, q any, same func(a, b view.Result[any]) bool) (result view.Result[any], _ error) {
	opts, maxStale, err := r.readOptions()
	if err != nil {
		return result, err
	}
	if read.Info().IgnoresCacheControl {
		opts.MaxAge, opts.Revalidate, opts.StaleIfError = 0, false, 0
	}
	return readWithin(r, opts, maxStale, func(opts view.Options) (view.Result[any], error) {
		return view.GetChanged(r.Context(), r.api.Views, read, opts, q, same)
	})
}

// askCached runs an action that only reads, from the agent's copy if the request allows.
func askCached[Q, R any](r *request, action *op.Action[Q, R], q Q) (view.Result[R], error) {
	opts, maxStale, err := r.readOptions()
	if err != nil {
		return view.Result[R]{}, err
	}
	return readWithin(r, opts, maxStale, func(opts view.Options) (view.Result[R], error) {
		return view.Ask(r.Context(), r.api.Views, action, opts, q)
	})
}

// readWithin gets a result, from the leader if the first is staler than a maxStale
// that is not zero, and sets the headers that describe it.
func readWithin[R any](r *request, opts view.Options, maxStale time.Duration, get func(view.Options) (view.Result[R], error)) (view.Result[R], error) {
	result, err := get(opts)
	if err == nil && maxStale > 0 && result.LastContact > maxStale {
		opts.Mode, opts.Wait, opts.Revalidate, opts.StaleIfError = rpc.Default, 0, true, 0
		result, err = get(opts)
	}
	if err == nil {
		err = awaitTurn(r, result)
	}
	if err != nil {
		return result, err
	}
	describeView(r, result, opts)
	return result, nil
}

// awaitTurn waits until this agent has memory to build an answer from a result.
func awaitTurn[R any](r *request, result view.Result[R]) error {
	size, _ := view.Memo(result, "size", func() (int64, error) { return budget.SizeOf(result.Value), nil }) // it cannot fail
	return budget.AwaitTurn(r.Context(), size)
}

// describeView is describe for a result that may have come from the agent's copy.
func describeView[R any](r *request, result view.Result[R], opts view.Options) {
	r.describe(result.Meta, opts.Mode)
	if header := r.w.Header(); opts.Cached && result.Hit {
		header["X-Cache"] = []string{"HIT"}
		header["Age"] = []string{strconv.Itoa(int(result.Age.Seconds()))}
	} else if opts.Cached {
		header["X-Cache"] = []string{"MISS"}
	}
}

// describe sets the headers of a read. Clients need them on a 404 too.
func (r *request) describe(meta rpc.Meta, mode rpc.Mode) {
	header := r.w.Header()
	header["X-Consul-Index"] = []string{strconv.FormatUint(max(meta.Version.Index, 1), 10)}
	header["X-Consul-Knownleader"] = []string{strconv.FormatBool(meta.KnownLeader)}
	header["X-Consul-Lastcontact"] = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
	header["X-Consul-Effective-Consistency"] = []string{[...]string{"leader", "stale", "consistent"}[mode]}
	r.noteFiltered(meta.Filtered)
}

// noteFiltered says that ACLs hid part of the result. An anonymous caller is not
// told, since that would reveal what exists.
func (r *request) noteFiltered(filtered bool) {
	if filtered && r.token() != "" {
		r.w.Header().Set("X-Consul-Results-Filtered-By-ACLs", "true")
	}
}

// readOptions also returns how far behind its leader a stale server may be, or 0 for any distance.
func (r *request) readOptions() (opts view.Options, maxStale time.Duration, err error) {
	if opts.Options, err = r.options(); err != nil {
		return opts, 0, err
	}
	if opts.MinIndex, opts.Wait, err = r.blocking(); err != nil {
		return opts, 0, err
	}
	if maxStale, err = r.duration("max_stale"); err != nil {
		return opts, 0, err
	}
	if most := r.settings.DiscoveryMaxStale; most > 0 && opts.Mode == rpc.Default && !r.flag("leader") && !r.flag("cached") &&
		(strings.HasPrefix(r.URL.Path, "/v1/catalog/") || strings.HasPrefix(r.URL.Path, "/v1/health/")) {
		opts.Mode, maxStale = rpc.Stale, most
	}
	if r.flag("cached") {
		if opts.Mode == rpc.Consistent {
			return opts, 0, model.ErrInvalid.Errorf("Cannot specify ?cached with ?consistent, conflicting semantics.")
		}
		opts.Cached = !r.settings.DisableCache
		err = applyCacheControl(r.Header.Get("Cache-Control"), &opts)
	}
	return opts, maxStale, err
}

// blocking returns the index to wait beyond, and for how long.
func (r *request) blocking() (index uint64, wait time.Duration, err error) {
	if text := r.query.Get("index"); text != "" {
		if index, err = strconv.ParseUint(text, 10, 64); err != nil {
			return 0, 0, model.ErrInvalid.Errorf("Invalid index: %q is not an unsigned integer", text)
		}
	}
	if wait, err = r.duration("wait"); err != nil {
		return 0, 0, err
	}
	if wait == 0 {
		wait = r.settings.DefaultWait
	}
	wait = min(wait, r.settings.MaxWait)
	// Clients allow for a sixteenth more, which spreads out their return.
	return index, wait + rand.N(wait/16+1), nil
}

// duration returns a parameter that is a length of time, or 0 if it is absent.
func (r *request) duration(name string) (time.Duration, error) {
	text := r.query.Get(name)
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, model.ErrInvalid.Errorf("Invalid %s time: %q is not a duration such as 30s", name, text)
	}
	return d, nil
}

func applyCacheControl(header string, opts *view.Options) error {
	// Consul's manual separates directives with a space as well as with a comma.
	for _, directive := range strings.Fields(strings.ReplaceAll(strings.ToLower(header), ",", " ")) {
		name, value, _ := strings.Cut(directive, "=")
		switch name {
		case "no-cache", "must-revalidate":
			opts.Revalidate = true
		case "max-age", "stale-if-error":
			seconds, err := strconv.ParseUint(strings.Trim(value, `"`), 10, 31)
			if err != nil {
				return model.ErrInvalid.Errorf("Invalid Cache-Control header: %s=%q is not a number of seconds", name, value)
			}
			switch age := time.Duration(seconds) * time.Second; {
			case name == "stale-if-error":
				opts.StaleIfError = age
			case age == 0:
				opts.Revalidate = true
			default:
				opts.MaxAge = age
			}
		}
	}
	return nil
}

// call runs a write or an action under the request's token, in its datacenter.
func call[Q, R any](r *request, operation op.Typed[Q, R], q Q) (reply R, _ error) {
	opts, err := r.options()
	if err != nil {
		return reply, err
	}
	opts.PrimaryCAS = r.flag("primary")
	reply, meta, err := rpc.Call(r.Context(), r.api.Router, operation, opts, q)
	if err == nil && operation.Info().ReadOnly {
		r.describe(meta, opts.Mode)
	}
	return reply, err
}
