package server

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"muster/internal/model"
	"muster/internal/op"
	"muster/internal/state"
)

// ACLOptions say what part a server has in the ACL system.
type ACLOptions struct {
	TokenReplication bool
	ResetFile        string // where an operator writes the index that allows another bootstrap
	Replication      func() model.ReplicationStatus

	enabled     bool        // ServeACLs has been called
	copyTrusted func() bool // see TrustCopiedTokens
}

// ServeACLs adds bootstrap, logins and the replication status. Call it only if ACLs are on.
func (s *Server) ServeACLs(opts ACLOptions) {
	s.acls = opts
	s.acls.enabled = true
	Handle(s, op.BootstrapACLs, s.bootstrapACLs)
	s.serveLogins()
	Handle(s, op.ReplicationStatus, func(context.Context, *Call, op.None) (model.ReplicationStatus, error) {
		return opts.Replication(), nil
	})
}

// Replication says how this server's copying of the primary datacenter's ACLs is going.
func (s *Server) Replication() model.ReplicationStatus {
	if s.acls.Replication == nil {
		return model.ReplicationStatus{}
	}
	return s.acls.Replication()
}

// TrustCopiedTokens gives the test of whether the copied global tokens are recent enough
// to be used without asking the primary. Call it after ServeACLs, and call ReleaseBlocked whenever trusted turns false.
func (s *Server) TrustCopiedTokens(trusted func() bool) { s.acls.copyTrusted = trusted }

// ReleaseBlocked ends every blocked query, so that its caller asks again.
func (s *Server) ReleaseBlocked() { s.role.announce() }

// borrowed reports whether a token's rights can change with no change to this server's state.
func (s *Server) borrowed(secret string) bool {
	if !s.acls.enabled {
		return false
	}
	token := s.Store.Snapshot().TokenBySecret(secret)
	return token == nil || !token.Local && s.acls.copyTrusted != nil && !s.acls.copyTrusted()
}

func (s *Server) bootstrapACLs(ctx context.Context, call *Call, secret string) (*model.Token, error) {
	if !call.State.HasBuiltinACLs() {
		return nil, model.ErrNoLeader.Errorf("%w: the leader is still setting up ACLs", model.ErrNoLeader)
	}
	ids := state.Credentials{AccessorID: uuid.NewString(), SecretID: cmp.Or(secret, uuid.NewString())}
	if err := (&model.Token{AccessorID: ids.AccessorID, SecretID: ids.SecretID}).ValidateIDs(); err != nil {
		return nil, err
	}
	bootstrap := state.Bootstrap{Credentials: ids, Reset: s.resetIndex()}
	// Anyone may ask, so a refusal must not cost a log entry. A repeated request goes to
	// the log all the same, since its first attempt may have succeeded.
	if err := call.State.MayBootstrap(bootstrap.Reset); err != nil && !call.Repeated {
		return nil, err
	}
	token, err := state.BootstrapACLs.Submit(ctx, call, bootstrap)
	if err != nil {
		return nil, err
	}
	s.Logger.Info("bootstrapped the ACL system", "accessor", token.AccessorID)
	if bootstrap.Reset != 0 {
		_ = os.Remove(s.acls.ResetFile) // its index cannot be used again, even if the file stays
	}
	return token, nil
}

func (s *Server) resetIndex() (index uint64) {
	text, err := os.ReadFile(s.acls.ResetFile)
	if err == nil {
		index, err = strconv.ParseUint(strings.Trim(string(text), "\ufeff \t\r\n"), 10, 64)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Logger.Warn("the ACL reset file does not hold an index", "file", s.acls.ResetFile, "error", err)
	}
	return index
}
