package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"GET /v1/kv/", byServers, getKV},
	route{"PUT /v1/kv/", byServers, putKV},
	route{"DELETE /v1/kv/", byServers, deleteKV},
)

func getKV(r *request) (any, error) {
	if meant, err := r.tidierKey(); err != nil {
		return nil, err
	} else if meant != "" {
		return r.redirect(meant)
	}
	switch {
	case r.flag("keys"):
		// Consul accepts the misspelling too, and old clients send it.
		separator := cmp.Or(r.query.Get("separator"), r.query.Get("seperator")) //nolint:misspell
		return serveRead(r, op.ListKeyNames, op.KeyNamesRequest{Prefix: r.rest, Separator: separator},
			func(names []string) (any, error) {
				if r.rest == "" {
					return list(names), nil // the root exists even when it is empty
				}
				return orNotFound(names)
			})
	case r.flag("recurse"):
		return serveRead(r, op.ListKeys, r.rest, orNotFound)
	case r.rest == "":
		return nil, errNoKey
	case r.flag("raw"):
		return getRawValue(r)
	}
	return serveRead(r, op.GetKey, r.rest, func(entry *model.KVEntry) (any, error) {
		if entry == nil {
			return nil, nil
		}
		return []*model.KVEntry{entry}, nil
	})
}

// tidierKey returns the path to read instead, if any. In Consul a read of app//x finds
// app/x. So it does here, unless such a key was written or the caller escaped the slashes.
func (r *request) tidierKey() (string, error) {
	tidied := tidy(r.URL.Path)
	if tidied == r.URL.Path || !strings.HasPrefix(tidied, "/v1/kv/") {
		return "", nil
	}
	if spelt := r.URL.EscapedPath(); tidy(spelt) == spelt {
		return "", nil
	}
	names, err := call(r, op.ListKeyNames, op.KeyNamesRequest{Prefix: r.rest, Separator: "/"})
	if len(names) > 0 || err != nil && !errors.Is(err, model.ErrDenied) {
		return "", err
	}
	return tidied, nil
}

var errNoKey = model.ErrInvalid.Errorf("Missing key name")

func orNotFound[T any](items []T) (any, error) {
	if len(items) == 0 {
		return nil, nil
	}
	return items, nil
}

func getRawValue(r *request) (any, error) {
	result, err := fetch(r, op.GetKey, r.rest)
	if err != nil {
		return nil, err
	}
	if result.Value == nil {
		r.status = http.StatusNotFound
		return nil, nil
	}
	// A stored page must not run with the API's origin.
	r.w.Header().Set("Content-Security-Policy", "sandbox")
	return raw{"text/plain", result.Value.Value}, nil
}

func putKV(r *request) (_ any, err error) {
	set := state.KVSet{
		Key: r.rest, Acquire: strings.ToLower(r.query.Get("acquire")), Release: strings.ToLower(r.query.Get("release")),
	}
	if err := r.atMostOne("cas", "acquire", "release"); err != nil {
		return nil, err
	}
	if (r.flag("acquire") || r.flag("release")) && set.Acquire+set.Release == "" {
		return nil, model.ErrInvalid.Errorf("missing session: acquire and release take a session's ID")
	}
	if set.CAS, err = r.number("cas"); err != nil {
		return nil, err
	}
	flags, err := r.number("flags")
	if err != nil {
		return nil, err
	}
	if flags != nil {
		set.Flags = *flags
	}
	if set.Value, err = r.readBody(r.settings.MaxValueSize); err != nil {
		return nil, err
	}
	return call(r, op.SetKey, set)
}

func deleteKV(r *request) (_ any, err error) {
	del := state.KVDelete{Key: r.rest, Recurse: r.flag("recurse")}
	if err := r.atMostOne("recurse", "cas"); err != nil {
		return nil, err
	}
	if del.Key == "" && !del.Recurse {
		return nil, errNoKey
	}
	if del.CAS, err = r.number("cas"); err != nil {
		return nil, err
	}
	return call(r, op.DeleteKey, del)
}

// atMostOne refuses a request with more than one of the parameters.
func (r *request) atMostOne(names ...string) error {
	seen := ""
	for _, name := range names {
		if !r.flag(name) {
			continue
		}
		if seen != "" {
			return model.ErrInvalid.Errorf("Conflicting flags: %s and %s", seen, name)
		}
		seen = name
	}
	return nil
}
