package httpapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"muster/internal/model"
	"muster/internal/security/audit"
)

// serveAudited is ServeHTTP with a record of writes and denials.
func (r *request) serveAudited() {
	write := r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodOptions
	r.query = r.URL.Query() // a request may be refused before its parameters are read
	var accessor string
	if write { // beforehand, since it may delete its own token
		accessor = r.accessor()
	}
	body, err := r.serve()
	r.respond(body, err)
	denied := errors.Is(err, model.ErrDenied)
	if !write && !denied {
		return
	}
	if !write {
		accessor = r.accessor()
	}

	event := audit.Event{
		Type: audit.HTTP,
		Auth: audit.Auth{AccessorID: accessor},
		Request: audit.Request{
			Operation: audit.Clip(r.Method), Endpoint: audit.Clip(r.URL.Path), Params: r.auditedParams(),
			RemoteAddr: r.RemoteAddr, UserAgent: audit.Clip(r.UserAgent()),
			Writes: audit.WritesOf(r.sent, r.status < http.StatusBadRequest),
		},
		Response: audit.Response{Status: strconv.Itoa(cmp.Or(r.status, http.StatusOK))},
	}
	if err != nil && strings.HasPrefix(r.URL.Path, "/v1/acl/") {
		// What failed as an accessor ID may have been a secret, pasted by mistake.
		event.Request.Endpoint = "/v1/acl/"
		if r.route != nil {
			event.Request.Endpoint = strings.TrimSuffix(r.URL.Path, r.rest)
		}
	}
	if denied {
		event.Response.Error = audit.Clip(err.Error())
	}
	r.api.Audit.Record(event)
}

// accessor returns the accessor ID of the request's token. While the servers are away it returns
// "" rather than delay the request.
func (r *request) accessor() string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Second)
	defer cancel()
	rights, err := r.api.Rights(ctx, r.token())
	if err != nil {
		return ""
	}
	return rights.Accessor()
}

// auditedParams returns the parameters that change what a write does. Only known names are
// recorded, so a token in a misspelt parameter never reaches the audit log.
func (r *request) auditedParams() map[string]string {
	params := map[string]string{}
	for _, name := range [...]string{"dc", "recurse", "cas", "acquire", "release", "enable", "prune", "wan", "id", "address"} {
		if r.flag(name) {
			params[name] = audit.Clip(r.query.Get(name))
		}
	}
	return params
}
