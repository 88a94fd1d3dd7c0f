package limit

import (
	"net/http"
	"strings"
	"time"

	"muster/internal/lib/heap"
	"muster/internal/rpc/budget"
)

const (
	// requestSize is about what an open HTTP request takes beside its headers: its
	// goroutines' stacks, and its connection's buffers.
	requestSize = 24 << 10

	bodiesCapacity  = 32 << 20
	bodiesTimeout   = 5 * time.Second
	headersCapacity = 16 << 20
)

// HTTP bounds the memory and the time that HTTP requests take, across listeners.
type HTTP struct {
	readTimeout, writeTimeout time.Duration

	open    budget.Open
	headers *budget.Quota
	bodies  *budget.Budget
	answers budget.Answers
	// watchRoom is the budget.Turn.HeapRoom of blocking queries. They need this second
	// bound because their results stay in memory while they hold no share.
	watchRoom int64
}

// NewHTTP returns limits with these timeouts, where zero is none. Both start again
// whenever data moves, so neither ends a blocking query, a monitor or a large snapshot.
func NewHTTP(readTimeout, writeTimeout time.Duration) *HTTP {
	return &HTTP{
		readTimeout: readTimeout, writeTimeout: writeTimeout,
		open:      budget.NewOpen(),
		headers:   budget.NewQuota("requests with large URLs or headers", headersCapacity),
		bodies:    budget.New("large requests", bodiesCapacity, bodiesTimeout),
		answers:   budget.NewAnswers(),
		watchRoom: heap.Limit() / 3, // a change brings a new copy beside each old one, and its answers
	}
}

// Wrap applies the limits to a handler.
func (h *HTTP) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := newResponse(w, r, h)
		defer out.finish()
		blocking := mayBlock(r)
		if blocking {
			out.turn.HeapRoom = h.watchRoom
		}
		r = r.WithContext(budget.WithTurn(r.Context(), &out.turn))
		if err := h.serve(out, r, next, blocking); err != nil {
			out.Header().Set("Retry-After", "1")
			http.Error(out, err.Error(), http.StatusTooManyRequests)
		}
	})
}

// serve reserves memory for a request and runs next. It returns an error if it refuses the request.
func (h *HTTP) serve(w *response, r *http.Request, next http.Handler, blocking bool) error {
	var in *body
	if r.ContentLength != 0 {
		in = newBody(w, r, h.readTimeout)
		defer in.release()
		r.Body = in
	}
	quota, size := h.quotaOf(r, blocking)
	if err := quota.Take(size); err != nil {
		return err
	}
	defer quota.Release(size)
	if in != nil {
		if err := in.awaitShare(r.Context(), h.bodies, r.ContentLength); err != nil {
			in.discard()
			return err
		}
	}
	next.ServeHTTP(w, r)
	return nil
}

// quotaOf returns where a request counts, and for how many bytes.
func (h *HTTP) quotaOf(r *http.Request, blocking bool) (*budget.Quota, int64) {
	// Parsed, a parameter or a header takes far more than its text.
	const itemSize = 64
	size := len(r.RequestURI) + itemSize*strings.Count(r.URL.RawQuery, "&")
	for name, values := range r.Header {
		for _, value := range values {
			size += itemSize + len(name) + len(value)
		}
	}
	quota := h.open.For(blocking)
	if size > budget.Small {
		quota = h.headers
	}
	return quota, requestSize + int64(size)
}

// mayBlock reports whether a request may be a blocking query. A name can be escaped,
// so a query with any escape in it has to be parsed.
func mayBlock(r *http.Request) bool {
	query := r.URL.RawQuery
	return strings.Contains(query, "index=") || strings.Contains(query, "%") && r.URL.Query().Has("index")
}
