package httpapi

import (
	"errors"
	"net/http"
	"strings"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/rpc"
	"muster/internal/view"
)

// A keyUse is what a request does with the key that it names.
type keyUse int

const (
	oneKey keyUse = iota
	readTree
	deleteTree
)

// storedKey returns the key or prefix that a request means. Every route that takes a
// key calls it, so that a read finds what a write of the same spelling stored.
//
// That is the tidy spelling, unless keys are stored under the given one, as earlier
// releases and Consul's transactions allowed. Only an untidy key costs a look-up.
func (r *request) storedKey(given string, use keyUse) (string, error) {
	tidy := model.TidyKeyPrefix
	if use == oneKey {
		tidy = model.TidyKey
	}
	tidied, refusal := tidy(given)
	if tidied == given && refusal == nil {
		return given, nil
	}
	if use == deleteTree && refusal == nil && lacksLastName(given) {
		refusal = model.ErrInvalid.Errorf("prefix %.200q ends in a folder with no name, and would delete all of %.200q: if that is meant, say so", given, tidied)
	}
	switch asGiven, err := r.isStoredAs(given, tidied, use); {
	case err != nil:
		return "", err
	case asGiven:
		return given, nil
	}
	return tidied, refusal
}

// lacksLastName recognises what a script makes of "app/$NAME/" when NAME is empty.
func lacksLastName(prefix string) bool {
	return strings.HasSuffix("/"+prefix, "//") || strings.HasSuffix("/"+prefix, "/./")
}

// isStoredAs reports whether an untidy key belongs with keys that are stored that way.
func (r *request) isStoredAs(given, tidied string, use keyUse) (bool, error) {
	folder := model.UntidyFolder(given)
	folderInUse, err := r.keyExists(folder, readTree)
	// A token may be allowed to read a key and not to list its folder.
	if !folderInUse && !errors.Is(err, model.ErrDenied) {
		return false, err
	}
	if found, err := r.keyExists(given, use); found || unlessDenied(err) != nil {
		return found, err
	}
	if !folderInUse || !strings.HasSuffix(folder, "/") {
		return false, nil
	}
	// A new key joins the others in its folder, so that a list of it stays whole.
	found, err := r.keyExists(tidied, use)
	return !found, unlessDenied(err)
}

// unlessDenied ignores a denial of the look-up. The request itself is checked afterwards.
func unlessDenied(err error) error {
	if errors.Is(err, model.ErrDenied) {
		return nil
	}
	return err
}

// keyExists reports whether a key is stored, or for a tree, any key under it.
func (r *request) keyExists(key string, use keyUse) (bool, error) {
	if use == oneKey {
		entry, err := lookUp(r, op.GetKey, key)
		return entry.Value != nil, err
	}
	names, err := lookUp(r, op.ListKeyNames, op.KeyNamesRequest{Prefix: key, Separator: "/"})
	return len(names.Value) > 0, err
}

// lookUp runs a read on behalf of a request, as fresh as that asks for but without blocking.
func lookUp[Q, R any](r *request, read *op.Read[Q, R], q Q) (view.Result[R], error) {
	opts, _, err := r.readOptions()
	if err != nil {
		return view.Result[R]{}, err
	}
	opts.MinIndex, opts.Wait = 0, 0
	if r.Method != http.MethodGet {
		opts = view.Options{Options: rpc.Options{Datacenter: opts.Datacenter, Token: opts.Token}}
	}
	return view.Get(r.Context(), r.api.Views, read, opts, q)
}
