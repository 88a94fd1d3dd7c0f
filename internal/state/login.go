package state

import (
	"time"

	"muster/internal/model"
)

// One identity's tokens may take this much room, so that one credential cannot fill the state.
// It is ample for a fleet that shares a service account or an IAM role.
const (
	maxIdentityBytes = 16 << 20
	tokenBytes       = 512 // besides its texts
	privilegeBytes   = 64  // besides its name
)

// A loginCharge is the room that one token takes of its identity's.
type loginCharge struct {
	Account string // the method and the identity
	Bytes   int
}

var (
	loginCharges = newTable[loginCharge]("acl.logins")    // by accessor ID
	loginTotals  = newTable[int]("acl.logins.identities") // bytes by Account
)

// LoginToken is the token of a login that a method has accepted.
type LoginToken struct {
	Token       model.Token
	Identity    string        // the same for all the logins of one workload or person
	TTL         time.Duration // zero if it does not expire
	MethodIndex uint64        // the method's ModifyIndex when it accepted the login
}

func (l LoginToken) charge() loginCharge {
	t := l.Token
	size := tokenBytes + len(t.Name) + len(t.Description) + privilegeBytes*(len(t.Policies)+len(t.Roles))
	for _, service := range t.ServiceIdentities {
		size += privilegeBytes + len(service.ServiceName)
	}
	for _, node := range t.NodeIdentities {
		size += privilegeBytes + len(node.NodeName)
	}
	for _, templated := range t.TemplatedPolicies {
		size += privilegeBytes + len(templated.TemplateVariables.Name)
	}
	return loginCharge{join(fold(t.AuthMethod), l.Identity), size}
}

// RoomForLogin returns model.ErrRateLimited if a login's identity has too many tokens for another.
func (s *Snapshot) RoomForLogin(login LoginToken) error {
	if charge := login.charge(); loginTotals.get(s, charge.Account)+charge.Bytes > maxIdentityBytes {
		return model.ErrRateLimited.Errorf("rate limit exceeded: this identity's tokens take the %d MiB that they may: "+
			"log out of some, or have an operator delete them and give the auth method a MaxTokenTTL", maxIdentityBytes>>20)
	}
	return nil
}

// Login stores a login's token, and returns it as it is shown.
var Login = commandAt(2, "acl.login", func(tx *Mutation, login LoginToken) (*model.Token, error) {
	token := login.Token
	// The provider may have taken a while, and a deleted method must leave no token behind.
	changed := AuthMethods.Indexes(tx.Snapshot, token.AuthMethod).ModifyIndex != login.MethodIndex
	if changed || tx.checkLinks(token.Policies, token.Roles) != nil {
		return nil, model.ErrConflict.Errorf("the auth method, or a role or policy, changed during the login: try again")
	}
	if err := tx.RoomForLogin(login); err != nil {
		return nil, err
	}
	if login.TTL > 0 {
		token.ExpirationTime = tx.now.Add(login.TTL)
	}
	shown, err := tx.createToken(token)
	if err != nil {
		return nil, err
	}
	charge := login.charge()
	loginCharges.put(tx, shown.AccessorID, charge)
	loginTotals.put(tx, charge.Account, loginTotals.get(tx.Snapshot, charge.Account)+charge.Bytes)
	return shown, nil
})

// refundLogin gives back the room of a token that is dropped, if a login here made it.
func (tx *Mutation) refundLogin(accessor string) {
	charge := loginCharges.get(tx.Snapshot, accessor)
	if !loginCharges.delete(tx, accessor) {
		return
	}
	if rest := loginTotals.get(tx.Snapshot, charge.Account) - charge.Bytes; rest > 0 {
		loginTotals.put(tx, charge.Account, rest)
	} else {
		loginTotals.delete(tx, charge.Account)
	}
}
