package httpapi

import (
	"cmp"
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
	use := oneKey
	if r.flag("keys") || r.flag("recurse") {
		use = readTree
	}
	key, err := r.storedKey(r.rest, use)
	if err != nil {
		return nil, err
	}
	switch {
	case r.flag("keys"):
		// Consul accepts the misspelling too, and old clients send it.
		separator := cmp.Or(r.query.Get("separator"), r.query.Get("seperator")) //nolint:misspell
		return serveRead(r, op.ListKeyNames, op.KeyNamesRequest{Prefix: key, Separator: separator},
			func(names []string) (any, error) {
				if key == "" {
					return list(names), nil // the root exists even when it is empty
				}
				return orNotFound(names)
			})
	case r.flag("recurse"):
		return serveRead(r, op.ListKeys, key, orNotFound)
	case key == "":
		return nil, errNoKey
	case r.flag("raw"):
		return getRawValue(r, key)
	}
	return serveRead(r, op.GetKey, key, func(entry *model.KVEntry) (any, error) {
		if entry == nil {
			return nil, nil
		}
		return []*model.KVEntry{entry}, nil
	})
}

var errNoKey = model.ErrInvalid.Errorf("Missing key name")

func orNotFound[T any](items []T) (any, error) {
	if len(items) == 0 {
		return nil, nil
	}
	return items, nil
}

func getRawValue(r *request, key string) (any, error) {
	result, err := fetch(r, op.GetKey, key)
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
	set := state.KVSet{Acquire: strings.ToLower(r.query.Get("acquire")), Release: strings.ToLower(r.query.Get("release"))}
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
	if set.Key, err = r.storedKey(r.rest, oneKey); err != nil {
		return nil, err
	}
	if !r.flag("ttl") {
		return call(r, op.SetKey, set)
	}
	if set.TTL, err = r.duration("ttl"); err != nil {
		return nil, err
	}
	if err := model.ValidateTTL(set.TTL); err != nil {
		return nil, err
	}
	return call(r, op.SetExpiringKey, set)
}

func deleteKV(r *request) (_ any, err error) {
	del := state.KVDelete{Recurse: r.flag("recurse"), Purge: r.flag("purge")}
	if err := r.atMostOne("recurse", "cas"); err != nil {
		return nil, err
	}
	use := oneKey
	if del.Recurse {
		use = deleteTree
	}
	if del.Key, err = r.storedKey(r.rest, use); err != nil {
		return nil, err
	}
	if del.Key == "" && !del.Recurse {
		return nil, errNoKey
	}
	if del.CAS, err = r.number("cas"); err != nil {
		return nil, err
	}
	if del.Purge {
		return call(r, op.PurgeKey, del)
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
