package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"muster/internal/model"
	"muster/internal/security/audit"
)

// raw is a response body that is sent as it is.
type raw struct {
	contentType string
	data        []byte
}

// streamed is the body of a handler that has written its own response.
type streamed struct{}

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

// statuses maps kinds of failure to HTTP. All others are a 500, which is what
// Consul's clients retry.
var statuses = map[model.Kind]int{
	model.ErrInvalid:     http.StatusBadRequest,
	model.ErrUnsupported: http.StatusBadRequest,
	model.ErrDenied:      http.StatusForbidden,
	model.ErrNotFound:    http.StatusNotFound,
	model.ErrConflict:    http.StatusConflict,
	model.ErrTooLarge:    http.StatusRequestEntityTooLarge,
	model.ErrRateLimited: http.StatusTooManyRequests,
}

func (r *request) respond(body any, err error) {
	var out raw
	pack := compress
	switch body := body.(type) {
	case nil:
	case streamed:
		return
	case raw:
		out = body
	case precompressed:
		out = raw{jsonType, body.plain}
		pack = func([]byte) []byte { return body.compressed }
	default:
		if err == nil {
			out.contentType = jsonType
			out.data, err = r.encode(body)
		}
	}
	if err != nil {
		out, pack = raw{textType, []byte(err.Error())}, compress
		r.status = cmp.Or(r.status, statuses[model.KindOf(err)], http.StatusInternalServerError)
		r.logFailure(err)
	}

	header := r.commonHeaders()
	if out.contentType != "" {
		header["Content-Type"] = []string{out.contentType}
	}
	if out.contentType != "" && out.contentType != jsonType {
		header["X-Content-Type-Options"] = []string{"nosniff"} // it may be users' text
	}
	if len(out.data) >= minGzipSize {
		header.Add("Vary", "Accept-Encoding")
	}
	if r.wantsGzip(out.data) {
		if compressed := pack(out.data); compressed != nil {
			out.data, header["Content-Encoding"] = compressed, []string{"gzip"}
		}
	}
	header["Content-Length"] = []string{strconv.Itoa(len(out.data))}
	r.w.WriteHeader(cmp.Or(r.status, http.StatusOK))
	_, _ = r.w.Write(out.data) // a caller that hung up is not our failure
}

// commonHeaders sets what every response carries. A handler that streams calls it itself.
func (r *request) commonHeaders() http.Header {
	header := r.w.Header()
	for name, value := range r.settings.ResponseHeaders {
		header.Set(name, value)
	}
	header["X-Consul-Default-Acl-Policy"] = []string{r.settings.ACLDefaultPolicy}
	if r.settings.TranslateWAN {
		header["X-Consul-Translate-Addresses"] = []string{"true"}
	}
	return header
}

func (r *request) encode(body any) ([]byte, error) {
	if !r.flag("pretty") {
		return json.Marshal(body)
	}
	data, err := json.MarshalIndent(body, "", "    ")
	return append(data, '\n'), err
}

// logFailure leaves out the query, which may hold a token, and the end of a path that may be a secret.
func (r *request) logFailure(err error) {
	if r.route == nil && r.status != http.StatusForbidden || r.Context().Err() != nil {
		return
	}
	log := r.api.Logger.Debug
	if r.status >= http.StatusInternalServerError || r.status == http.StatusForbidden {
		log = r.api.Logger.Warn
	}
	path := "(no route)"
	if r.route != nil {
		path = r.URL.Path
	}
	if strings.HasPrefix(path, "/v1/acl/") || strings.HasPrefix(path, "/v1/query/") || strings.HasPrefix(path, "/v1/agent/token/") {
		path = strings.TrimSuffix(path, r.rest)
	}
	log("request failed", "method", r.Method, "url", audit.Clip(path), "from", r.RemoteAddr, "status", r.status, "error", err)
}

// list returns items, never nil, since clients expect [] and not null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}
