package httpapi

import (
	"cmp"
	"slices"
	"time"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

var _ = register(
	route{"GET /v1/history/kv/", byServers, listVersions(model.KeySubject)},
	route{"GET /v1/history/config/", byServers, listVersions(model.EntrySubject)},
	route{"GET /v1/history/policy/", byServers, listVersions(model.PolicySubject)},
	route{"GET /v1/history/health", byServers, listHealthHistory},
	route{"PUT /v1/rollback/kv/", byServers, rollBack(model.KeySubject)},
	route{"PUT /v1/rollback/config/", byServers, rollBack(model.EntrySubject)},
	route{"PUT /v1/rollback/policy/", byServers, rollBack(model.PolicySubject)},
	route{"PUT /v1/undelete/kv/", byServers, undeleteKeys},
	route{"GET /v1/operator/retention", byServers, getRetention},
	route{"PUT /v1/operator/retention", byServers, setRetention},
)

const defaultHistoryLimit = 1000

// historySubject returns what the rest of the path names.
func (r *request) historySubject(kind model.SubjectKind) (subject model.Subject, err error) {
	subject.Kind = kind
	switch {
	case kind != model.KeySubject:
		subject.Name, err = r.subject("name")
	case r.flag("recurse"):
		subject.Name, err = r.storedKey(r.rest, readTree)
	case r.rest == "":
		err = errNoKey
	default:
		subject.Name, err = r.storedKey(r.rest, oneKey)
	}
	return subject, err
}

// historyWindow reads ?since, which is a time or how long ago, and ?limit.
func (r *request) historyWindow() (since time.Time, limit int, _ error) {
	if text := r.query.Get("since"); text != "" {
		if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
			since = time.Now().Add(-ago)
		} else if since, err = time.Parse(time.RFC3339, text); err != nil {
			return since, 0, model.ErrInvalid.Errorf("Invalid value for ?since: %.100q is neither a duration such as 2h nor a time such as 2026-03-01T03:00:00Z", text)
		}
	}
	given, err := r.number("limit")
	switch {
	case err != nil || given == nil:
		return since, defaultHistoryLimit, err
	case *given == 0 || *given > model.MaxHistoryLines:
		return since, 0, model.ErrInvalid.Errorf("Invalid value for ?limit: it must be from 1 to %d", model.MaxHistoryLines)
	}
	return since, int(*given), nil
}

func listVersions(kind model.SubjectKind) handler {
	return func(r *request) (_ any, err error) {
		q := op.VersionsRequest{Recurse: r.flag("recurse")}
		if q.Since, q.Limit, err = r.historyWindow(); err != nil {
			return nil, err
		}
		if q.Subject, err = r.historySubject(kind); err != nil {
			return nil, err
		}
		versions, err := call(r, op.ListVersions, q)
		return list(versions), err
	}
}

func listHealthHistory(r *request) (_ any, err error) {
	q := op.HealthHistoryRequest{Service: r.query.Get("service"), Node: r.query.Get("node")}
	if q.Since, q.Limit, err = r.historyWindow(); err != nil {
		return nil, err
	}
	periods, err := call(r, op.ListHealthHistory, q)
	return list(periods), err
}

// onlyParams refuses any other parameter, so that a mistyped ?dry-run or ?cas writes nothing.
func (r *request) onlyParams(known ...string) error {
	for name := range r.query {
		if !slices.Contains(known, name) && !slices.Contains([]string{"dc", "token", "pretty"}, name) {
			return model.ErrInvalid.Errorf("Unknown parameter %.100q: this route takes %q", name, known)
		}
	}
	return nil
}

func rollBack(kind model.SubjectKind) handler {
	return func(r *request) (_ any, err error) {
		q := op.RollbackRequest{DryRun: r.flag("dry-run")}
		to, badTo := r.number("to")
		if q.CAS, err = r.number("cas"); cmp.Or(err, badTo) != nil {
			return nil, cmp.Or(err, badTo)
		}
		if err := r.onlyParams("to", "cas", "dry-run"); err != nil {
			return nil, err
		}
		if q.Subject, err = r.historySubject(kind); err != nil {
			return nil, err
		}
		q.To = orZero(to)
		return call(r, op.RollBack, q)
	}
}

func undeleteKeys(r *request) (any, error) {
	if err := r.onlyParams("recurse", "deleted", "force", "partial", "dry-run"); err != nil {
		return nil, err
	}
	index, err := r.number("deleted")
	if err != nil {
		return nil, err
	}
	subject, err := r.historySubject(model.KeySubject)
	if err != nil {
		return nil, err
	}
	u := state.KVUndelete{Key: subject.Name, Recurse: r.flag("recurse"), Index: orZero(index), Force: r.flag("force"), Partial: r.flag("partial")}
	if r.flag("dry-run") {
		return call(r, op.PlanUndelete, u)
	}
	return call(r, op.UndeleteKeys, u)
}

type retentionBody struct {
	MaxAge  string
	MaxSize *int64
	Skip    []string
	Size    int64 // what is kept now; a PUT ignores it
}

func getRetention(r *request) (any, error) {
	status, err := call(r, op.GetRetention, op.None{})
	return retentionBody{MaxAge: status.MaxAge.String(), MaxSize: &status.MaxSize, Skip: list(status.Skip), Size: status.Size}, err
}

// setRetention needs both bounds, since a zero in place of a missing one would erase the history.
func setRetention(r *request) (any, error) {
	var body retentionBody
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	age, err := time.ParseDuration(body.MaxAge)
	if err != nil || body.MaxSize == nil {
		return nil, model.ErrInvalid.Errorf("Give both MaxAge, as a duration such as \"168h\", and MaxSize, in bytes")
	}
	for i, prefix := range body.Skip {
		if body.Skip[i], err = r.storedKey(prefix, readTree); err != nil {
			return nil, err
		}
	}
	_, err = call(r, op.SetRetention, model.Retention{MaxAge: age, MaxSize: *body.MaxSize, Skip: body.Skip})
	return true, err
}
