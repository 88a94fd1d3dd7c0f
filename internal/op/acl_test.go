package op

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"muster/internal/acl"
	"muster/internal/model"
	"muster/internal/state"
)

func TestTokenWritesThatAreRefused(t *testing.T) {
	log := &state.Direct{Store: state.NewStore(), Now: time.Now()}
	set := func(w state.TokenWrite) (*model.Token, error) {
		reply, err := SetToken.Untyped.Submit(t.Context(), log, log.Store.Snapshot(), w)
		token, _ := reply.(*model.Token)
		return token, err
	}
	old, err := set(state.TokenWrite{Create: true, TTL: time.Hour})
	if err != nil || !old.ExpirationTime.Equal(log.Now.Add(time.Hour)) {
		t.Fatal(old, err)
	}
	create := func(token model.Token) state.TokenWrite { return state.TokenWrite{Record: token, Create: true} }
	update := func(token model.Token) state.TokenWrite {
		token.AccessorID = old.AccessorID
		return state.TokenWrite{Record: token}
	}
	give := func(p model.Privileges) state.TokenWrite { return create(model.Token{Privileges: p}) }
	id, later := uuid.NewString(), log.Now.Add(2*time.Hour)
	before := log.Store.Snapshot().LastIndex()
	for _, c := range []struct {
		write state.TokenWrite
		want  string
	}{
		{create(model.Token{SecretID: "hunter2"}), "SecretID is not a valid UUID"},
		{create(model.Token{AccessorID: model.ManagementPolicyID}), "reserved"},
		{create(model.Token{AccessorID: id, SecretID: id}), "must differ"},
		{create(model.Token{AccessorID: strings.ToUpper(old.AccessorID)}), "AccessorID is already in use"},
		{create(model.Token{AccessorID: old.SecretID}), "AccessorID is already in use"},
		{create(model.Token{SecretID: old.SecretID}), "SecretID is already in use"},
		{create(model.Token{SecretID: old.AccessorID}), "SecretID is already in use"},
		{create(model.Token{ExpirationTime: log.Now.Add(-time.Second)}), "has passed"},
		{create(model.Token{ExpirationTime: time.Date(9999, 12, 31, 23, 0, 0, 0, time.FixedZone("", -7200))}), "outside the years"},
		{state.TokenWrite{Create: true, TTL: -1}, "negative"},
		{state.TokenWrite{Create: true, TTL: 1, Record: model.Token{ExpirationTime: later}}, "cannot both"},
		{create(model.Token{Roles: []model.Link{{Name: "none"}}}), `No such ACL role with name "none"`},
		{give(model.Privileges{Policies: []model.Link{{ID: id}}}), "No such ACL policy with ID"},
		{give(model.Privileges{ServiceIdentities: []model.ServiceIdentity{{}}}), "needs a name"},
		{give(model.Privileges{NodeIdentities: []model.NodeIdentity{{NodeName: "a"}}}), "missing its datacenter"},
		{give(model.Privileges{TemplatedPolicies: []model.TemplatedPolicy{{TemplateName: "mine"}}}), "Invalid templated policy"},
		{update(model.Token{SecretID: id}), "SecretID is not permitted"},
		{update(model.Token{Local: true}), "between local and global"},
		{update(model.Token{ExpirationTime: later}), "expiration time"},
		{state.TokenWrite{Record: model.Token{AccessorID: id}}, "does not exist"},
	} {
		_, err := set(c.write)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), old.SecretID) {
			t.Errorf("%+v: got %v, want %q", c.write, err, c.want)
		}
	}
	// An update that leaves out what cannot change keeps it, and so changes nothing here.
	if same, err := set(update(model.Token{})); err != nil || same.SecretID != old.SecretID || log.Store.Snapshot().LastIndex() != before {
		t.Errorf("got %+v, %v", same, err)
	}
}

func TestNoACLCanBeTouchedWhileACLsAreOff(t *testing.T) {
	// These show callers their own token, or have no handler while ACLs are off.
	harmless := map[Operation]bool{ResolveToken.Untyped: true, OwnToken.Untyped: true, BootstrapACLs.Untyped: true, ReplicationStatus.Untyped: true}
	harmless[Login.Untyped], harmless[Logout.Untyped], harmless[StartOIDCLogin.Untyped], harmless[ProbeAuthMethods.Untyped] = true, true, true, true
	for operation := range All() {
		if name := operation.Info().Name; strings.HasPrefix(name, "ACL.") && !harmless[operation] {
			request, _ := operation.Decode(nil)
			if err := operation.Authorize(acl.Unrestricted, state.NewStore().Snapshot(), request); !errors.Is(err, ErrACLsOff) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}
